# R's contenders in the fits suite, each in its fastest form that gives the right answer.

# `fit` returns a matrix with the estimates and their errors in its first two columns.
fit_trial <- function(job, fit) {
  list(run = fit, read = function(table) list(estimates = table[job$numeric, 1], errors = table[job$numeric, 2]))
}

# NULL for the negative binomial, which has a function of its own in each package.
family_of <- function(job) switch(job$workload$response, poisson = poisson(), binomial = binomial())

adapters <- list(
  glm = function(frame, job) {
    family <- family_of(job)
    fit_trial(job, function() {
      fit <- if (is.null(family)) MASS::glm.nb(job$formula, frame) else glm(job$formula, family, frame)
      coef(summary(fit))
    })
  },
  fastglm = function(frame, job) {
    family <- family_of(job)
    cholesky <- 2L
    fit_trial(job, function() {
      x <- model.matrix(job$formula, model.frame(job$formula, frame, na.action = NULL))
      fit <- if (is.null(family)) {
        fastglm::fastglm_nb(x, frame$y, method = cholesky)
      } else {
        fastglm::fastglmPure(x, frame$y, family, method = cholesky)
      }
      matrix(c(fit$coefficients, fit$se), ncol = 2, dimnames = list(colnames(x), NULL))
    })
  },
  fixest_clustered = function(frame, job) adapters$fixest(frame, job, vcov = ~f1),
  fixest = function(frame, job, vcov = "iid") {
    family <- family_of(job)
    parts <- vapply(Filter(length, list(job$numeric, job$factors)), paste, "", collapse = " + ")
    absorbing <- as.formula(paste("y ~", paste(parts, collapse = " | ")))
    unadjusted <- fixest::ssc(K.adj = FALSE)
    fixest::setFixest_nthreads(parallel::detectCores())
    fit_trial(job, function() {
      fit <- if (job$workload$response == "gaussian") {
        fixest::feols(absorbing, frame, vcov = vcov, ssc = unadjusted, fixef.rm = "none")
      } else if (is.null(family)) {
        fixest::fenegbin(absorbing, frame, vcov = vcov, ssc = unadjusted)
      } else {
        fixest::feglm(absorbing, frame, family, vcov = vcov, ssc = unadjusted, fixef.rm = "none")
      }
      fit$coeftable
    })
  }
)
