# The log-likelihood that glmmTMB reaches for each model; NA where it fails, or says that it did not converge on a
# zero-inflated model. There it has run up a spike of the Laplace approximation.
arguments <- commandArgs(trailingOnly = TRUE)
source(file.path(arguments[1], "common.R"))
suppressWarnings(library(glmmTMB))

loglik_of <- function(model) {
  d <- read_frame(model$frame)
  fit <- tryCatch(suppressWarnings(eval(parse(text = model$call))), error = function(e) NULL)
  if (is.null(fit) || (grepl("= poisson, zi", model$call) && fit$fit$convergence != 0)) NA else -fit$fit$objective
}

models <- jsonlite::read_json(arguments[2])
jsonlite::write_json(list(logliks = sapply(models, loglik_of)), arguments[3], digits = NA, na = "null")
