"""One random model's results in poisreg and in R, and where they differ."""

import copy
import re
import warnings
from functools import cached_property

import numpy as np
from scipy import special

import poisreg
from tests.r.case import comparable
from tests.studies import limits
from tests.studies.evidence import Evidence

NUMBERS = ("coefficients", "errors", "deviances", "df", "loglik", "theta", "iterations")
HIGHER_AT_INFINITY = "higher still at infinity"
_TOLERANCE = 1e-6
_ZERO_LINKS = {
    "logit": special.logit,
    "probit": special.ndtri,
    "cloglog": lambda p: np.log(-np.log1p(-p)),
    "cauchit": lambda p: -1 / np.tan(np.pi * p),
}


def agree(ours, theirs, rtol=_TOLERANCE, atol=1e-10):
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, rtol, atol, equal_nan=True)


def _numbers(value):
    items = value if isinstance(value, list) else [] if value is None else [value]
    return np.array([np.nan if item in ("NA", None) else item for item in items], dtype=float)


def _figures(call, fit):
    is_glm = call.function in ("glm", "glm_nb")
    return {
        "names": fit.coef.index.tolist(),
        "coefficients": fit.coef.tolist(),
        "errors": fit.std_errors.tolist(),
        "deviances": [fit.deviance, fit.null_deviance] if is_glm else getattr(fit, "deviance", None),
        "df": [fit.df_residual, fit.df_null] if is_glm else fit.df_residual,
        "loglik": fit.loglik,
        "theta": fit.theta if call.function == "glm_nb" or call.options.get("dist") == "negbin" else None,
        "iterations": fit.iterations if call.function == "glm" else None,
        "summary": str(fit.summary()),
        "converged": fit.converged,
    }


def _tidied(figures):
    if "failure" in figures:
        return figures
    text = re.sub(r"\n  \(\d+ observations? with zero weight left out\)", "", comparable(figures["summary"]))
    text = re.sub(r"\n\nNote: This fit is the highest finite maximum(.|\n(?!\n))*", "", text)  # checked on its own
    theta_error = _numbers(re.findall(r"Log\(theta\) +\S+ +(\S+)", text))
    return figures | {name: _numbers(figures[name]) for name in NUMBERS} | {"summary": text, "theta error": theta_error}


class Comparison:
    def __init__(self, call, frame, answer):
        self.call, self.evidence, self.theirs = call, Evidence(call, answer["design"]), _tidied(answer["fit"])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("error")
            warnings.simplefilter("always", poisreg.PoisregWarning)
            try:
                self.fit = eval(call.python, vars(poisreg) | {"d": frame})
                self.ours = _tidied(_figures(call, self.fit))
            except poisreg.PoisregError as error:
                self.fit, self.ours = None, {"failure": str(error)}
        self.warnings = " ".join(str(warning.message) for warning in caught)

    @cached_property
    def differences(self):
        ours, theirs = self.ours, self.theirs
        if "failure" in ours or "failure" in theirs:
            return {"failure"}
        different = {name for name in NUMBERS if not agree(ours[name], theirs[name])}
        different |= {name for name in ("names", "summary") if ours[name] != theirs[name]}
        # Agreeing with R on an estimate that does not exist is a fault too.
        is_missed = (limits.unbounded(self.evidence, limits.forced_pins(self.evidence)) & self.is_finite).any()
        if is_missed:
            different.add("missed separation")
        if HIGHER_AT_INFINITY in self.warnings and not self.evidence.objective(self.higher_point) < self.height:
            different.add("unfounded note")
        return different

    @property
    def higher_point(self):
        """The point far out at which poisreg says that the likelihood is higher, with log(theta) last."""
        model = self.fit._model
        beta = model.maxima.higher_limit.beta.astype(float)
        return np.append(beta[model.parameters.coefficients], np.delete(beta, model.parameters.coefficients))

    @property
    def is_finite(self):
        return np.isfinite(self.ours["coefficients"])

    @property
    def height(self):
        """poisreg's deviance, or -2 log-likelihood, as reported."""
        return self.ours["deviances"][0] if self.call.function in ("glm", "lm") else -2 * self.ours["loglik"][0]

    @cached_property
    def their_height(self):
        """Recomputed from R's estimates."""
        return np.inf if "failure" in self.theirs else self.evidence.objective(self.their_parameters)

    @property
    def their_parameters(self):
        return np.append(np.nan_to_num(self.theirs["coefficients"]), np.log(self.theirs["theta"]))

    @property
    def is_at_limit(self):
        return np.isinf(self.ours["coefficients"]).any()

    @cached_property
    def point(self):
        """poisreg's fit in the evidence's terms: (the evidence with rows at their limits, parameters, free ones)."""
        evidence, beta, log_theta = copy.copy(self.evidence), self.ours["coefficients"], np.log(self.ours["theta"])
        if self.is_at_limit:
            targets = self._predictors()
            evidence.pins = limits.reachable(evidence, [np.sign(eta) * np.isinf(eta) for eta in targets])
            beta = limits.coefficients_for(evidence, targets)
        free = np.append(limits.estimable(evidence), np.isfinite(log_theta))
        return evidence, np.append(np.nan_to_num(beta), log_theta), free

    def _predictors(self):
        found = [self.fit.linear_predictor.to_numpy() - self.evidence.offset]
        if len(self.evidence.matrices) == 2:
            is_hurdle = self.call.function == "hurdle"
            chance = 1 - self.fit.predict(type="prob", at=[0])[0] if is_hurdle else self.fit.predict(type="zero")
            ends = [chance < 1e-15, chance > 1 - 1e-15]
            found.append(np.select(ends, [-np.inf, np.inf], _ZERO_LINKS[self.evidence.link](chance)))
        return found
