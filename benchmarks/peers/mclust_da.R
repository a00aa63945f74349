# Rscript mclust_da.R D FILE: FILE holds rows of D values, a label and a fold, as raw doubles.
# Prints the label that MclustDA, fitted to the other folds, gives each row; -1 where it fails.
suppressMessages(library(mclust))
given <- commandArgs(trailingOnly = TRUE)
d <- as.integer(given[1])
values <- matrix(readBin(given[2], "double", file.size(given[2]) / 8), ncol = d + 2, byrow = TRUE)
found <- rep(-1, nrow(values))
set.seed(0)
for (fold in unique(values[, d + 2])) {
  held <- values[, d + 2] == fold
  try(silent = TRUE, {
    fit <- MclustDA(values[!held, 1:d], values[!held, d + 1], verbose = FALSE)
    found[held] <- as.numeric(as.character(predict(fit, values[held, 1:d])$classification))
  })
}
cat(found, "\n")
