# Rscript mclust.R TYPE STEPS K D FILE: FILE holds k starting means, then the rows, as raw doubles.
# Prints the best time of so many EM steps; with STEPS = 0, that of Mclust() and its log-likelihood.
suppressMessages(library(mclust))
given <- commandArgs(trailingOnly = TRUE)
steps <- as.integer(given[2])
k <- as.integer(given[3])
d <- as.integer(given[4])
values <- matrix(readBin(given[5], "double", file.size(given[5]) / 8), ncol = d, byrow = TRUE)
means <- values[1:k, , drop = FALSE]
rows <- values[-(1:k), , drop = FALSE]
name <- c(full = "VVV", tied = "EEE", diag = "VVI", spherical = "VII")[[given[1]]]
if (d == 1) name <- substr(name, 1, 1)

joint <- exp(rows %*% t(means) - rep(rowSums(means^2) / 2, each = nrow(rows)))
control <- emControl(tol = 0, itmax = max(steps, 1))
job <- function() {
  if (steps) me(rows, name, joint / rowSums(joint), control = control)
  else Mclust(rows, k, name, verbose = FALSE)
}
set.seed(0)
times <- c()
while (length(times) < 5 && sum(times) < 1) {
  began <- Sys.time()
  fit <- job()
  times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
}
if (isTRUE(is.finite(fit$loglik))) cat(sprintf("%.6f %.6f\n", min(times), fit$loglik))
