# Rscript mclust_default.R D FILE: FILE holds rows of D raw doubles. Prints the time of Mclust().
suppressMessages(library(mclust))
given <- commandArgs(trailingOnly = TRUE)
d <- as.integer(given[1])
rows <- matrix(readBin(given[2], "double", file.size(given[2]) / 8), ncol = d, byrow = TRUE)
set.seed(0)
cat(system.time(Mclust(rows, verbose = FALSE))[["elapsed"]], "\n")
