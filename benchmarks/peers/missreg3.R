# Rscript missreg3.R FOLDER: fits each sample that benchmarks/topics/stratified.py wrote there.
suppressMessages(library(missreg3))
folder <- commandArgs(TRUE)[1]
read <- function(name) read.csv(file.path(folder, paste0(name, ".csv")))

timed <- function(fit) {
  seconds <- Inf
  for (attempt in 1:3) {
    spent <- system.time(capture.output(result <- fit()))
    seconds <- min(seconds, spent[["user.self"]] + spent[["sys.self"]])
  }
  list(seconds = seconds, estimate = unname(drop(result$coefficients)), se = unname(sqrt(diag(result$cov))))
}

people <- function(name, model, crossed = NULL) {
  data <- read(name)
  timed(function() bin2stg(model, weights = count, xstrata = crossed, data = data, xs.includes = TRUE))
}

families <- function(...) {
  data <- transform(read("glioma"), stratum = 2 - case_family)
  timed(function() rclusbin(bt ~ ep + ca, ClusInd = "id", IntraClus = "relid", data = data, ...))
}

linear <- function() {
  data <- read("linear")
  timed(function() locsc2stg(y ~ x + z, ~1, yCuts = c(-2, 2), weights = count, data = data, xs.includes = TRUE,
                             method = "ycutmeth", errdistrn = "normal"))
}

sizes <- matrix(c(463, 1942490))
by_gamma <- function(...) families(retrosamp = "gamma", gamma = c(1, 2) / 70, ystrata = "stratum", ...)
cat(jsonlite::toJSON(auto_unbox = TRUE, digits = NA, list(
  wilms_case_control = people("wilms_case_control", rel ~ uh * stage34 + age),
  wilms_stratified = people("wilms_stratified", rel ~ uh * stage34 + age, "inst_uh"),
  leprosy = people("leprosy", leprosy ~ transformed + scar, "age"),
  linear = linear(),
  # From its default start this fit fails, so it starts beside the solution.
  proband_sizes = families(NMat = sizes, start = c(-10.5, 1.6, 0.1, 0.7)),
  proband = families(),
  gamma_sizes = by_gamma(NMat = sizes),
  # This one has no default start.
  gamma = by_gamma(Qstart = sizes / sum(sizes), start = c(-6.2, 1.9, 0.2, 0))
)), "\n")
