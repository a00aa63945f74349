# Rscript mclust_models.R K D FILE: FILE holds rows of D values and a label from 0, as raw doubles.
# For each of mclust's 14 models, prints its covariance parameters, the log-likelihood that EM
# reaches from the labels, and that of Mclust()'s default fit.
suppressMessages(library(mclust))
given <- commandArgs(trailingOnly = TRUE)
k <- as.integer(given[1])
d <- as.integer(given[2])
values <- matrix(readBin(given[3], "double", file.size(given[3]) / 8), ncol = d + 1, byrow = TRUE)
rows <- values[, 1:d]
control <- emControl(tol = c(1e-11, 1e-11), itmax = c(5000, 5000))
shown <- function(fit) if (isTRUE(is.finite(fit$loglik))) sprintf("%.4f", fit$loglik) else "nan"
set.seed(0)
for (name in mclust.options("emModelNames")) {
  climbed <- me(rows, name, unmap(values[, d + 1]), control = control)
  default <- Mclust(rows, k, name, verbose = FALSE)
  cat(nVarParams(name, d, k), shown(climbed), shown(default), "\n")
}
