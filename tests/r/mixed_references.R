# The answers for mixed models. Default glmer() is no reference for digits: it stops short of the maximum, and has
# expected weights in its determinant.

tight_lmer <- function() lme4::lmerControl("bobyqa", optCtrl = list(rhobeg = 0.02, rhoend = 1e-11))
tight_glmer <- function() lme4::glmerControl("bobyqa", tolPwrss = 1e-13, optCtrl = list(rhoend = 1e-9))

# Newton's steps, for a function with an exact gradient.
sharpened <- function(x, gradient) {
  for (pass in 1:3) {
    hessian <- numDeriv::jacobian(gradient, x, method.args = list(r = 2))
    x <- x - solve(hessian, drop(gradient(x)))
  }
  stopifnot(abs(gradient(x)) < 1e-5)
  list(x = x, covariance = solve(hessian))
}

# glmmTMB's fit, at the true maximum of the Laplace approximation. Several cases share each fit.
laplace <- function(...) {
  call <- sys.call()
  key <- deparse1(call)
  if (is.null(laplace_fits[[key]])) {
    call[[1]] <- quote(glmmTMB::glmmTMB)
    rough <- eval(call, parent.frame())
    best <- sharpened(rough$fit$par, rough$obj$gr)
    call$start <- rough$obj$env$parList(best$x)[unique(c(names(best$x), names(call$map)))]
    call$control <- glmmTMB::glmmTMBControl(optimizer = function(start, objective, gradient, ...) {
      list(par = best$x, objective = objective(best$x), convergence = 0)
    })
    laplace_fits[[key]] <- modifyList(eval(call, parent.frame()), list(best = best))
  }
  laplace_fits[[key]]
}
laplace_fits <- new.env()

# The coefficients, their errors, the log-likelihood and the count of parameters. glmmTMB's zero part always models the
# chance of a zero, where a hurdle's is here for the chance of a positive count.
fixed_figures <- function(fit) {
  x <- fit$best$x
  is_fixed <- names(x) %in% c("beta", "betazi")
  if (startsWith(family(fit)$family, "truncated")) x[names(x) == "betazi"] <- -x[names(x) == "betazi"]
  list(x[is_fixed], sqrt(diag(fit$best$covariance))[is_fixed], logLik(fit), length(x))
}

# In lme4's order, which has the groupings with the most levels first. Each has its standard deviations, and then any
# correlations.
variance_figures <- function(fit) {
  lapply(c("cond", "zi"), function(part) {
    structures <- fit$modelInfo$reStruc[[paste0(part, "ReStruc")]]
    sizes <- vapply(structures, function(term) term$blockReps, 0)
    lapply(order(-sizes), function(index) {
      block <- glmmTMB::VarCorr(fit)[[part]][[index]]
      is_correlated <- names(structures[[index]]$blockCode) == "us"
      c(attr(block, "stddev"), if (is_correlated) attr(block, "correlation")[lower.tri(block)])
    })
  })
}

theta_figures <- function(fit) {
  place <- which(names(fit$best$x) == "betadisp")
  exp(fit$best$x[place]) * c(1, sqrt(fit$best$covariance[place, place]))
}

# Where -2 log-likelihood, with one of glmmTMB's parameters held and all others free, has risen by the chi-square
# quantile. `name` is "beta", "betadisp" or "theta", which has the logs of the standard deviations.
held_limits <- function(fit, name, index, level = 0.95) {
  x <- fit$best$x; place <- which(names(x) == name)[index]
  excess <- function(value) {
    whole <- function(others) append(others, value, place - 1)
    held <- nlminb(x[-place], function(others) fit$obj$fn(whole(others)),
                   function(others) fit$obj$gr(whole(others))[-place], control = list(rel.tol = 1e-13))
    2 * (held$objective + as.numeric(logLik(fit))) - qchisq(level, 1)
  }
  error <- min(sqrt(fit$best$covariance[place, place]), 1)
  sapply(c(-1, 1), function(side) {
    if (name == "theta" && side < 0 && excess(-12) < 0) return(-Inf)
    along <- function(distance) excess(x[place] + side * distance * error)
    x[place] + side * error * uniroot(along, c(1.2, 2.4), extendInt = "upX", tol = 1e-8)$root
  })
}

# glmmTMB's parameter for the correlation of two effects.
as_correlation <- function(parameter) parameter / sqrt(1 + parameter^2)

# The maximum of the likelihood itself, for one random intercept: each group's integral is a sum over a fine grid.
# `log_density(eta, shape)` gives the rows' log-probabilities, and `start` has the coefficients, the standard
# deviation and any shape.
integrated <- function(X, group, log_density, start) {
  nodes <- seq(-7, 7, by = 0.05); own <- seq_len(ncol(X))
  loglik <- function(x) {
    eta <- outer(drop(X %*% x[own]), x[ncol(X) + 1] * nodes, "+")
    by_group <- rowsum(matrix(log_density(eta, x[ncol(X) + 2]), nrow(X)), group)
    sum(log(exp(by_group) %*% (0.05 * dnorm(nodes))))
  }
  x <- nlminb(start, function(x) -loglik(x))$par
  for (pass in 1:2) {
    shifted <- function(shift) loglik(x + shift)
    covariance <- solve(-numDeriv::hessian(shifted, 0 * x, method.args = list(eps = 0.005, r = 2)))
    x <- x + drop(covariance %*% numDeriv::grad(shifted, 0 * x, method.args = list(r = 2)))
  }
  list(x[own], sqrt(diag(covariance))[own], loglik(x), abs(x[-own]))
}

# The errors of predictions for the rows' own groups, from Henderson's equations for the fixed effects and the
# standardised random ones. lme4's own are wrong once there are two random terms.
joint_errors <- function(fit, rows) {
  both <- cbind(lme4::getME(fit, "X"), as.matrix(lme4::getME(fit, "Z") %*% lme4::getME(fit, "Lambda")))
  is_random <- seq_len(ncol(both)) > length(lme4::fixef(fit))
  covariance <- sigma(fit)^2 * solve(crossprod(both, weights(fit) * both) + diag(as.numeric(is_random)))
  sqrt(rowSums(both[rows, ] %*% covariance * both[rows, ]))
}

# lme4's printout, without the names of its class, data and settings.
lme4_text <- function(printing) {
  lines <- capture.output(invisible(printing))
  lines <- sub(" +\\['(lmerMod|lmerModLmerTest|glmerMod)'\\]$", "", lines)
  writeLines(lines[!grepl("^ *(Data|Control): ", lines)])
}

# The p-value of a variance that the larger model adds, with its correlations: half each of two chi-squares.
boundary_p <- function(statistic, df) mean(pchisq(statistic, c(df - 1, df), lower.tail = FALSE))
