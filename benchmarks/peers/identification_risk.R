# Usage: identification_risk.R OBSERVED RELEASED KNOWN SYNTHESISED
# The last two are the kept and the synthesised keys, joined by commas. Prints the CPU seconds and the risk.
suppressMessages(library(IdentificationRiskCalculation))
arguments <- commandArgs(trailingOnly = TRUE)
tables <- lapply(arguments[1:2], read.csv, na.strings = "", stringsAsFactors = TRUE)
keys <- strsplit(arguments[3:4], ",")

matching <- system.time(risk <- IdentificationRiskCategorical(tables[[1]], tables[2], keys[[1]], keys[[2]]))
cat(jsonlite::toJSON(
  list(seconds = matching[["user.self"]] + matching[["sys.self"]], expected = risk$exp.risk_vector),
  auto_unbox = TRUE, digits = NA
), "\n")
