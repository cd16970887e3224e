# R's side of the verbs; contenders/verbs.py has poisreg's.

FIRST_ROWS <- 20
CLUSTERS <- 40

side_by_side <- function(columns) {
  first <- do.call(cbind, columns)[seq_len(FIRST_ROWS), ]
  sweep(first, 2, apply(abs(first), 2, max), "/")
}

standard_errors <- function(covariance) sqrt(diag(covariance))

# A verb on a Poisson fit, and the numbers to check in its result.
method <- function(call, numbers) {
  function(frame, job) {
    frame$cluster <- seq_len(nrow(frame)) %% CLUSTERS
    # step() evaluates the fit's call again, in the formula's environment.
    formula <- job$formula
    environment(formula) <- environment()
    fit <- glm(formula, poisson, frame)
    list(run = function() call(fit, frame), read = function(result) list(values = numbers(result)))
  }
}

model <- function(fit) {
  function(frame, job) {
    run <- function() {
      fitted <- fit(job$formula, frame)
      list(values = coef(fitted), errors = standard_errors(vcov(fitted)))
    }
    list(run = run, read = identity)
  }
}

with_zero_part <- function(formula) as.formula(paste(deparse1(formula), "| x1 + x2"))

influence_measures <- function(fit, frame) {
  shared <- influence(fit)
  list(hatvalues(fit, shared), cooks.distance(fit, shared), rstudent(fit, shared), dfbetas(fit, shared))
}

adapters <- list(
  anova = method(function(fit, frame) anova(fit, test = "Chisq"), function(table) table$Deviance[-1]),
  drop1 = method(function(fit, frame) drop1(fit, test = "Chisq"), function(table) table$LRT[-1]),
  confint = method(function(fit, frame) suppressMessages(confint(fit)), t),
  step = method(function(fit, frame) step(fit, trace = 0), coef),
  robust = method(function(fit, frame) sandwich::vcovHC(fit, "HC3"), standard_errors),
  cluster = method(function(fit, frame) sandwich::vcovCL(fit, frame$cluster), standard_errors),
  influence = method(influence_measures, side_by_side),
  predict = method(
    function(fit, frame) predict(fit, frame, type = "response", se.fit = TRUE),
    function(result) side_by_side(result[c("fit", "se.fit")])
  ),
  glm_nb = model(function(formula, frame) MASS::glm.nb(formula, frame)),
  zeroinfl = model(function(formula, frame) pscl::zeroinfl(with_zero_part(formula), frame)),
  hurdle = model(function(formula, frame) pscl::hurdle(with_zero_part(formula), frame))
)
