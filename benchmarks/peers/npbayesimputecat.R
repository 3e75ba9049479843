# Arguments: a CSV of categories, classes, warm-up iterations, kept iterations, and the number of chains.
# Prints each chain's CPU seconds per iteration, and its mean fitted margins.
suppressMessages(library(NPBayesImputeCat))
arguments <- commandArgs(trailingOnly = TRUE)
answers <- read.csv(arguments[1], colClasses = "factor")
sizes <- as.integer(arguments[-1])
classes <- sizes[1]; warm_up <- sizes[2]; kept <- sizes[3]; thin <- 5

run_chain <- function(seed) {
  model <- CreateModel(answers, NULL, classes, 0, 0.25, 0.25, seed)
  model$Run(0, 1, 1, TRUE)  # The first call also sets the chain up, so it is not timed.
  seconds <- system.time(model$Run(0, warm_up, 1, TRUE))[["user.self"]] / warm_up
  draws <- replicate(kept / thin, {
    model$Run(0, thin, 1, TRUE)
    state <- model$snapshot
    margins <- lapply(seq_along(answers), function(j) state$psi[seq_len(nlevels(answers[[j]])), , j] %*% state$nu)
    unlist(margins)
  })
  list(seconds = seconds, margins = rowMeans(draws))
}
cat("\n", jsonlite::toJSON(lapply(seq_len(sizes[4]), run_chain), digits = NA, auto_unbox = TRUE), "\n", sep = "")
