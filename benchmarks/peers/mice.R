# Usage: mice.R FILE METHOD CHAINS ITERATIONS [OUT]
# METHOD is "default", "pmm" (matching for every column) or "quickpred". Prints mice's CPU seconds.
# With OUT, the completed tables are written there, one below the other.
suppressMessages(library(mice))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1], na.strings = "", stringsAsFactors = TRUE, check.names = FALSE)
data <- data[tolower(names(data)) != "id"]
method <- arguments[2]

predictors <- if (method == "quickpred") quickpred(data) else make.predictorMatrix(data)
imputing <- system.time(result <- mice(
  data,
  m = as.integer(arguments[3]), maxit = as.integer(arguments[4]), method = if (method == "pmm") "pmm",
  predictorMatrix = predictors, printFlag = FALSE, seed = 1
))
if (length(arguments) > 4) {
  write.csv(complete(result, "long")[names(data)], arguments[5], row.names = FALSE, na = "")
}
cat(jsonlite::toJSON(
  list(seconds = imputing[["user.self"]] + imputing[["sys.self"]], version = as.character(packageVersion("mice"))),
  auto_unbox = TRUE
), "\n")
