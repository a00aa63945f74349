# Rscript mixsqp.R FAMILY CONSTANT FILE
# FILE holds four runs of raw doubles: the rows, their scales (or exposures or trials), their
# weights and their estimates of the parameter.
# Prints the best time of fitting a 300-point grid, matrix included, and the log-likelihood.
library(mixsqp)
given <- commandArgs(trailingOnly = TRUE)
family <- given[1]
constant <- as.numeric(given[2])
values <- matrix(readBin(given[3], "double", file.size(given[3]) / 8), ncol = 4)

density <- switch(family,
  "normal" = function(x, theta, known) dnorm((x - theta) / known) / known,
  "t" = function(x, theta, known) dt((x - theta) / known, constant) / known,
  "poisson" = function(x, theta, known) dpois(x, theta * known),
  "binomial" = function(x, theta, known) dbinom(x, known, theta),
  "noncentral-chi2" = function(x, theta, known) dchisq(x, constant, theta),
  "gamma" = function(x, theta, known) dgamma(x, constant, scale = theta),
  "exponential" = function(x, theta, known) dexp(x, 1 / theta),
  "normal-scale" = function(x, theta, known) dnorm(x, 0, theta)
)

fit <- function(rows) {
  ends <- range(rows[, 4])
  grid <- if (family %in% c("gamma", "exponential", "normal-scale")) {
    exp(seq(log(ends[1]), log(ends[2]), length.out = 300))
  } else {
    seq(ends[1], ends[2], length.out = 300)
  }
  likelihood <- matrix(density(rows[, 1], rep(grid, each = nrow(rows)), rows[, 2]), ncol = 300)
  weights <- mixsqp(likelihood, rows[, 3], control = list(verbose = FALSE))$x
  sum(rows[, 3] * log(likelihood %*% (weights / sum(weights))))
}

invisible(fit(head(values, 100)))
times <- c()
while (length(times) < 5 && sum(times) < 0.5) {
  start <- Sys.time()
  value <- fit(values)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(sprintf("%.6f %.6f\n", min(times), value))
