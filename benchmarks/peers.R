# Runs one R peer with its defaults, and prints the seconds that the call alone took.
# Usage: Rscript peers.R PEER INPUT.csv OUTPUT.csv     (columns of words are read as factors)

arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
data <- read.csv(arguments[2], na.strings = "", stringsAsFactors = TRUE, check.names = FALSE)
data[] <- lapply(data, function(column) if (is.integer(column)) as.numeric(column) else column)
suppressPackageStartupMessages(library(peer, character.only = TRUE))
set.seed(1)

seconds <- system.time(
  filled <- switch(peer,
    VIM = kNN(data, imp_var = FALSE),
    missForest = missForest(data)$ximp,
    mice = complete(mice(data, printFlag = FALSE)),
    Amelia = amelia(data, m = 1, boot.type = "none", p2s = 0)$imputations[[1]],
    softImpute = complete(as.matrix(data), softImpute(as.matrix(data), rank.max = 6))
  )
)[["elapsed"]]

write.csv(filled, arguments[3], row.names = FALSE)
cat("\n", seconds, "\n")
