# Rscript mixsqp.R FILE: FILE holds n estimates, then n scales, as raw doubles.
# Prints the best time of fitting a 300-point grid, matrix included, and the log-likelihood.
library(mixsqp)
path <- commandArgs(trailingOnly = TRUE)[1]
values <- matrix(readBin(path, "double", file.size(path) / 8), ncol = 2)

fit <- function(x, scale) {
  grid <- seq(min(x), max(x), length.out = 300)
  likelihood <- dnorm(outer(x, grid, "-") / scale) / scale
  weights <- mixsqp(likelihood, control = list(verbose = FALSE))$x
  sum(log(likelihood %*% (weights / sum(weights))))
}

invisible(fit(values[1:500, 1], values[1:500, 2]))
times <- c()
while (length(times) < 5 && sum(times) < 3) {
  times <- c(times, system.time(value <- fit(values[, 1], values[, 2]))[["elapsed"]])
}
cat(sprintf("%.4f %.6f\n", min(times), value))
