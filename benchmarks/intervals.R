# Imputes each replicate in INPUT several times with the peer's defaults, and stacks the tables.
# Usage: Rscript coverage.R PEER INPUT.csv OUTPUT.csv IMPUTATIONS

arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
m <- as.integer(arguments[4])
suppressPackageStartupMessages(library(peer, character.only = TRUE))
set.seed(1)

impute <- function(data) {
  switch(peer,
    mice = complete(mice(data, m = m, printFlag = FALSE), "all"),
    Amelia = amelia(data, m = m, p2s = 0)$imputations
  )
}
replicates <- read.csv(arguments[2])
tables <- lapply(split(replicates, replicates$replicate), function(rows) {
  imputed <- impute(rows[c("x", "y", "z")])
  do.call(rbind, Map(function(each, i) cbind(replicate = rows$replicate, imputation = i, each), imputed, 1:m))
})
write.csv(do.call(rbind, tables), arguments[3], row.names = FALSE)
