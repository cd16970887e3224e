"""Maxima that Fisher scoring alone does not reach."""

import numpy as np
import pytest
from scipy import optimize, special

from poisreg import FitError, PoisregWarning, binomial, glm, inverse_gaussian
from poisreg.engine import separation


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_an_inverse_gaussian_mean_that_runs_to_infinity(unit):
    x = np.arange(8)
    y = unit * np.array([0.41, 0.14, 0.15, 0.57, 0.17, 1.81, 17.71, 0.22])
    with pytest.warns(PoisregWarning, match="boundary.*means run to infinity"):
        fit = glm("y ~ x", {"x": x, "y": y}, inverse_gaussian("inverse"))
    # The deviance is the sum of y (eta - 1 / y)^2, and on the boundary eta = slope * (x - 7).
    slope = np.sum(x - 7) / np.sum(y * (x - 7) ** 2)
    np.testing.assert_allclose(fit.coef, [-7 * slope, slope], rtol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_a_logistic_fit_with_a_large_offset(seed):
    random = np.random.default_rng(seed)
    y = np.arange(20) % 2
    offset = random.normal(0, 15, 20)
    intercept = optimize.brentq(lambda at: np.sum(y - special.expit(at + offset)), -50, 50)
    assert glm("y ~ 1", {"y": y}, "binomial", offset=offset).coef.iloc[0] == pytest.approx(intercept, abs=1e-3)


def test_a_failed_linear_program_is_no_proof_of_a_maximum(monkeypatch):
    monkeypatch.setattr(separation, "_range_of_moves", lambda *_: (0.0, 1.0))  # leaves the decision to the program
    failure = optimize.OptimizeResult(success=False, message="numerical difficulties")
    monkeypatch.setattr(optimize, "linprog", lambda *_, **__: failure)
    with pytest.raises(FitError, match="linear program"):
        glm("y ~ x", {"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]}, "binomial")


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("link", ["probit", "cloglog"])
@pytest.mark.parametrize("seed", [*range(20), 25, 44, 45, 59, 101, 114, 125, 147, 173])
def test_a_fit_that_passes_far_out_in_a_tail_still_reaches_the_maximum(link, seed):
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, 30))
    g = np.arange(30) % 3
    y = (random.random(30) < special.expit(4 * x + 3 * z)) * (g > 0)
    fit = glm("y ~ z + factor(g)", {"y": y, "z": z, "g": g}, binomial(link), offset=6 * x)

    def deviance(beta):
        eta = 6 * x + beta[g - 1] + beta[2] * z
        if link == "probit":
            log_probabilities = special.log_ndtr(np.where(y, eta, -eta))
        else:
            log_probabilities = np.where(y, np.log(-np.expm1(-np.exp(eta))), -np.exp(eta))
        return -2 * log_probabilities[g > 0].sum()

    with np.errstate(all="ignore"):
        best = optimize.minimize(deviance, np.zeros(3), method="Nelder-Mead", options={"fatol": 1e-9, "maxiter": 5000})
    assert fit.converged
    assert fit.deviance <= best.fun + 1e-5
