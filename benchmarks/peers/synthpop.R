# Rscript synthpop.R DATA.csv CATEGORIES VARIABLES METHOD COPIES SEED OUT.csv
# Names are separated by commas. Every kept column predicts every synthesised one, which is not synthpop's default.
suppressMessages(library(synthpop))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1], check.names = FALSE)
categories <- strsplit(arguments[2], ",")[[1]]
data[categories] <- lapply(data[categories], factor)
drawn <- strsplit(arguments[3], ",")[[1]]
kept <- setdiff(names(data), drawn)
data <- data[c(kept, drawn)]
parametric <- function(x) if (!is.factor(x)) "normrank" else if (nlevels(x) == 2) "logreg" else "polyreg"
methods <- if (arguments[4] == "cart") rep("cart", length(drawn)) else sapply(data[drawn], parametric)
copies <- as.integer(arguments[5])
time <- system.time(invisible(capture.output(
  result <- syn(data, method = unname(c(rep("", length(kept)), methods)), m = copies,
                seed = as.integer(arguments[6]), print.flag = FALSE)
)))
files <- if (copies == 1) list(result$syn) else result$syn
write.csv(do.call(rbind, files)[drawn], arguments[7], row.names = FALSE, na = "")
cat(sprintf('{"seconds": %f}\n', time[["user.self"]] + time[["sys.self"]]))
