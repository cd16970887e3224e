# Fits the models that differential.py sends, and gives each one's design for the independent checks.
source(file.path(commandArgs(TRUE)[1], "common.R"))

# R also finds aliased columns by this epsilon, and a smaller one would miss them.
tight$epsilon <- 1e-10

design <- function(call) {
  parts <- call[[2]][[3]]
  parts <- if (is.call(parts) && identical(parts[[1]], quote(`|`))) as.list(parts)[-1] else list(parts)
  with_terms <- function(terms) as.formula(call("~", call[[2]][[2]], terms))
  given <- as.list(call)[intersect(names(call), c("data", "weights", "offset"))]
  all_terms <- with_terms(Reduce(function(a, b) call("+", a, b), parts))
  frame <- eval(as.call(c(quote(model.frame), all_terms, given, drop.unused.levels = TRUE)))
  y <- model.response(frame); w <- model.weights(frame); offset <- model.offset(frame)
  if (is.null(w)) w <- rep(1, nrow(frame))
  trials <- if (is.matrix(y) && any(rowSums(y) > 1)) rowSums(y) else w
  if (is.matrix(y)) { w <- w * rowSums(y); y <- y[, 1] / rowSums(y) }
  list(matrices = lapply(parts, function(terms) unname(model.matrix(with_terms(terms), frame)[, , drop = FALSE])),
       y = as.numeric(y), w = as.numeric(w), trials = as.numeric(trials),
       offset = if (is.null(offset)) 0 else as.numeric(offset))
}

figures <- function(call) {
  fit <- eval(call, globalenv())
  is_glm <- inherits(fit, "glm")
  list(names = I(names(coef(fit))), coefficients = I(unname(coef(fit))),
       errors = I(unname(sqrt(diag(vcov(fit)))[names(coef(fit))])),
       deviances = if (is_glm) c(fit$deviance, fit$null.deviance) else if (inherits(fit, "lm")) deviance(fit),
       df = c(fit$df.residual, if (is_glm) fit$df.null), loglik = c(logLik(fit)), theta = unname(fit$theta),
       iterations = if (is_glm && is.null(fit$theta)) fit$iter, summary = printed(print(summary(fit))),
       converged = !isFALSE(fit$converged) && is.null(fit$th.warn))
}

reply(lapply(request, function(model) {
  d <<- read_frame(model$frame)
  call <- str2lang(model$call)
  list(design = design(call), fit = tryCatch(figures(call), error = function(e) list(failure = conditionMessage(e))))
}))
