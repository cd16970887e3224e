# Answers for which R has no function, or only a rough one, worked out from their definitions.

narrow <- function(fit) {
  old <- options(width = 80)
  on.exit(options(old))
  print(fit)
  invisible()
}

# poisreg shows a saturated fit's deviance as 0, where R shows its rounding error.
noiseless <- function(fit) {
  if (inherits(fit, "glm") && fit$df.residual == 0) {
    fit$deviance <- 0
    if (fit$family$family == "Gamma") fit$aic <- -Inf
  }
  fit
}

chi_square <- function(statistic, df) c(statistic, df, pchisq(statistic, df, lower.tail = FALSE))

last_columns <- function(table, from_end) as.data.frame(table)[ncol(table) + 1 - from_end]

prior <- function(fit) {
  given <- if (inherits(fit, "glm")) fit$prior.weights else fit$weights
  if (is.null(given)) rep(1, NROW(fit$residuals)) else given
}

# The large model's score and information, at the small fit's means.
rao <- function(small, large) {
  X <- model.matrix(large); mu <- fitted(small); slope <- small$family$mu.eta(small$linear.predictors)
  precision <- prior(small) / small$family$variance(mu)
  score <- crossprod(X, precision * slope * (small$y - mu))
  sum(score * solve(crossprod(X, precision * slope^2 * X), score)) / summary(large)$dispersion
}

# MASS takes this curvature one step before its last theta.
theta_error <- function(fit) {
  loglik <- function(theta) sum(prior(fit) * dnbinom(fit$y, theta, mu = fit$fitted.values, log = TRUE))
  1 / sqrt(-numDeriv::hessian(loglik, fit$theta))
}

# Likelihood ratios with theta estimated anew.
refitted_drops <- function(fit) {
  sapply(drop.scope(fit), function(term) fit$twologlik - update(fit, paste(". ~ . -", term))$twologlik)
}

# Where the deviance, with coefficient j held, has risen by the chi-square quantile.
profile_limits <- function(fit, j, level) {
  X <- model.matrix(fit); others <- X[, -j, drop = FALSE]; y <- fit$y; w <- prior(fit)
  rise <- function(value) {
    shift <- value * X[, j] + if (is.null(fit$offset)) 0 else fit$offset
    if (inherits(fit, "negbin"))
      return(fit$twologlik - glm.nb(y ~ others + offset(shift) - 1, weights = w, control = tight)$twologlik)
    held <- glm.fit(others, y, w, mustart = fit$fitted.values, offset = shift, family = fit$family, control = tight)
    (held$deviance - fit$deviance) / summary(fit)$dispersion
  }
  error <- sqrt(vcov(fit)[j, j])
  sapply(c(-1, 1), function(side) {
    excess <- function(distance) rise(coef(fit)[j] + side * distance * error) - qchisq(level, 1)
    coef(fit)[j] + side * error * uniroot(excess, c(1, 2.5), extendInt = "upX", tol = 1e-10)$root
  })
}

# The mean change in the prediction as one column goes from `low` to `high`, and its delta-method error.
average_change <- function(fit, d, column, low, high) {
  change <- function(beta) {
    if (is.list(fit$coefficients)) fit$coefficients <- relist(beta, fit$coefficients) else fit$coefficients <- beta
    at <- function(value) {
      d[[column]][] <- value
      weighted.mean(predict(fit, d, type = "response"), prior(fit))
    }
    at(high) - at(low)
  }
  gradient <- numDeriv::grad(change, coef(fit), method.args = list(d = 0.01))
  c(change(coef(fit)), sqrt(sum(gradient * vcov(fit) %*% gradient)))
}

# update() cannot read a formula of two parts.
with_formula <- function(fit, formula) {
  fit$call$formula <- formula
  eval(fit$call)
}

# A pscl fit at other parameters, log(theta) last.
moved <- function(fit, parameters) {
  fit$coefficients <- relist(parameters[seq_along(coef(fit))], fit$coefficients)
  if (length(parameters) > length(coef(fit))) fit$theta[] <- exp(parameters[length(parameters)])
  fit
}

parameters_of <- function(fit) unname(c(coef(fit), if (fit$dist[[1]] == "negbin") log(fit$theta)))

# Each row's weighted log-likelihood, from pscl's own probabilities.
row_logliks <- function(parameters, fit) {
  prior(fit) * log(predict(moved(fit, parameters), type = "prob")[cbind(seq_along(fit$y), fit$y + 1)])
}

# pscl's maximum and information come from optim. Newton steps on Richardson differences sharpen both.
polished <- function(fit) {
  key <- paste(deparse(fit$call), fit$loglik, collapse = "")
  if (!is.null(polishings[[key]])) return(polishings[[key]])
  best <- parameters_of(fit); own <- seq_along(coef(fit))
  stopifnot(abs(sum(row_logliks(best, fit)) - fit$loglik) < 1e-8)
  for (pass in 1:3) {
    total <- function(shift) sum(row_logliks(best + shift, fit))
    covariance <- solve(-numDeriv::hessian(total, 0 * best, method.args = list(eps = 0.02)))
    best <- best + drop(covariance %*% numDeriv::grad(total, 0 * best))
  }
  stopifnot(abs(numDeriv::grad(function(p) sum(row_logliks(p, fit)), best)) < 1e-5)
  fit$loglik <- sum(row_logliks(best, fit))
  fit <- moved(fit, best)
  fit$whole_vcov <- covariance
  fit$vcov[] <- covariance[own, own]
  if (length(best) > length(own)) fit$SE.logtheta[] <- sqrt(covariance[-own, -own])
  fit$fitted.values[] <- predict(fit, type = "prob", at = 0:500) %*% 0:500
  fit$residuals[] <- sqrt(prior(fit)) * (fit$y - fit$fitted.values)
  polishings[[key]] <- fit
}
polishings <- new.env()

# With log(theta) among the parameters, which the sandwich package leaves out.
exact_sandwich <- function(fit) {
  influence <- numDeriv::jacobian(row_logliks, parameters_of(fit), fit = fit) %*% fit$whole_vcov
  crossprod(influence[, seq_along(coef(fit))])
}
