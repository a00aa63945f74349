# Rscript ashr.R FILE N: FILE holds samples of six vectors of N doubles (x, scale and true value, of
# fitted rows and of new ones). It is replaced by whether each 95% interval covers, and each mean.
suppressMessages(library(ashr))
arguments <- commandArgs(trailingOnly = TRUE)
n <- as.integer(arguments[2])
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)

answers <- function(prior, x, scale, theta) {
  data <- set_data(x, scale)
  below <- pcdf_post(prior, theta, data)
  c(below >= 0.025 & below <= 0.975, postmean(prior, data))
}
results <- apply(array(values, c(n, 6, length(values) / n / 6)), 3, function(rows) {
  # Without its bias towards zero, and centred on the median, as suits effects that are not sparse.
  prior <- get_fitted_g(ash(rows[, 1], rows[, 2], mixcompdist = "normal", method = "shrink",
                            mode = median(rows[, 1]), outputlevel = "fitted_g"))
  c(answers(prior, rows[, 1], rows[, 2], rows[, 3]), answers(prior, rows[, 4], rows[, 5], rows[, 6]))
})
writeBin(as.double(results), arguments[1])
