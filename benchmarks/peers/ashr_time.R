# Rscript ashr_time.R FILE
# FILE holds two runs of raw doubles: the rows and their scales. Prints the time of a default ash.
suppressMessages(library(ashr))
path <- commandArgs(trailingOnly = TRUE)[1]
rows <- matrix(readBin(path, "double", file.size(path) / 8), ncol = 2)
invisible(ash(rows[1:100, 1], rows[1:100, 2]))
cat(system.time(ash(rows[, 1], rows[, 2]))[["elapsed"]], "\n")
