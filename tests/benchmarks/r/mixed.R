# R's contenders for mixed models, at their default settings; contenders/mixed.py has Python's.

FIRST_ROWS <- 20

# drop1() evaluates the call again, so do.call() puts the data itself into it.
fitters <- list(
  glmer = function(frame, job) {
    if (job$workload$response == "negbin") return(lme4::glmer.nb(job$formula, frame))
    # The few rows of the warm-up have more random slopes than glmer would accept.
    control <- lme4::glmerControl(check.nobs.vs.nRE = "ignore")
    do.call(lme4::glmer, list(job$formula, frame, poisson, control = control))
  },
  glmmTMB = function(frame, job) {
    family <- if (job$workload$response == "negbin") glmmTMB::nbinom2 else poisson
    do.call(glmmTMB::glmmTMB, list(job$formula, frame, family))
  }
)

fixed_effects <- function(fit) {
  if (inherits(fit, "glmmTMB")) return(list(estimates = lme4::fixef(fit)$cond, errors = sqrt(diag(vcov(fit)$cond))))
  list(estimates = lme4::fixef(fit), errors = sqrt(diag(as.matrix(vcov(fit)))))
}

# Each verb, and the numbers to check in its result.
verbs <- list(
  confint = list(call = function(fit, frame) confint(fit, "beta_", method = "profile"), numbers = t),
  drop1 = list(call = function(fit, frame) drop1(fit, test = "Chisq"), numbers = function(table) table$LRT[-1]),
  predict = list(
    call = function(fit, frame) predict(fit, frame, se.fit = TRUE),
    numbers = function(result) c(head(result$fit, FIRST_ROWS), head(result$se.fit, FIRST_ROWS))
  )
)

adapters <- lapply(fitters, function(fitter) {
  function(frame, job) {
    if (is.null(job$verb)) return(list(run = function() fixed_effects(fitter(frame, job)), read = identity))
    fit <- fitter(frame, job)
    verb <- verbs[[job$verb]]
    list(run = function() verb$call(fit, frame), read = function(result) list(values = verb$numbers(result)))
  }
})
