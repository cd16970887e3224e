"""A new distribution of counts takes one class and one entry in the registry, and then every verb works."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import poisreg as pr
from poisreg.families.distribution import Boundary, CountDistribution, ShapeParameter
from poisreg.families.poisson import Poisson
from poisreg.families.registry import COUNT_DISTRIBUTIONS
from poisreg.predictors import Derivatives


def sum_below(y, term):
    """Each row's sum of term(j) for j < y. Differences of gamma functions would lose their digits near the boundary."""
    j = np.arange(np.max(y))[:, None]
    return np.where(j < y, term(j), 0).sum(axis=0)


@dataclass(frozen=True)
class NB1(CountDistribution):
    """The negative binomial of size mu / alpha, whose variance is mu (1 + alpha). At alpha = 0 it is the Poisson."""

    name = "nb1"
    full_name = "NB1"
    shape = ShapeParameter(
        name="alpha",
        start_range=(-4.0, 4.0),
        boundary=Boundary(log_shape=-np.inf, note="The counts show no overdispersion, so alpha is 0."),
    )

    def starting_log_shape(self, excess_variance):
        return np.log(excess_variance)

    def log_shape_giving(self, simpler):
        return -np.inf if isinstance(simpler, Poisson) else None

    def variance(self, mu, eta):
        return mu * (1 + np.exp(eta["dispersion"]))

    def log_probability(self, y, eta):
        alpha = np.exp(eta["dispersion"])
        if not alpha.any():
            return Poisson().log_probability(y, eta)
        size = self.mean(eta) / alpha
        log_rising_factorial = sum_below(y, lambda j: np.log(size + j))
        return log_rising_factorial - special.gammaln(y + 1) + y * np.log(alpha) - (size + y) * np.log1p(alpha)

    def exceeds(self, y, eta):
        alpha = np.exp(eta["dispersion"])
        if not alpha.any():
            return Poisson().exceeds(y, eta)
        return special.betainc(y + 1, self.mean(eta) / alpha, alpha / (1 + alpha))

    def derivatives_by_log_mean(self, y, eta):
        alpha = np.exp(eta["dispersion"])
        if not alpha.any():  # on the boundary the likelihood is flat in log(alpha)
            loglik, scores, information = Poisson().derivatives_by_log_mean(y, eta)
            flat = np.zeros_like(loglik)
            information |= {("dispersion", "mean"): flat, ("dispersion", "dispersion"): flat}
            return Derivatives(loglik, scores | {"dispersion": flat}, information)
        size = self.mean(eta) / alpha
        share = alpha / (1 + alpha)
        # The derivatives by log(size), which rises with log(mu) and falls with log(alpha).
        first = sum_below(y, lambda j: size / (size + j)) - size * np.log1p(alpha)
        second = first - sum_below(y, lambda j: (size / (size + j)) ** 2)
        return Derivatives(
            self.log_probability(y, eta),
            scores={"mean": first, "dispersion": y - (size + y) * share - first},
            information={
                ("mean", "mean"): -second,
                ("dispersion", "mean"): second + size * share,
                ("dispersion", "dispersion"): (size + y) * share * (1 - share) - 2 * size * share - second,
            },
        )


@pytest.fixture(autouse=True)
def register(monkeypatch):
    monkeypatch.setitem(COUNT_DISTRIBUTIONS, "nb1", NB1())


def simulated(rows=400, alpha=1.5):
    random = np.random.default_rng(3)
    x = random.normal(size=rows)
    is_b = np.arange(rows) % 2 == 1
    mu = np.exp(1.4 + 0.4 * x + 0.3 * is_b)
    y = random.negative_binomial(mu / alpha, 1 / (1 + alpha)) * (random.random(rows) > 0.25)
    return pd.DataFrame({"y": y, "x": x, "g": np.where(is_b, "b", "a"), "site": np.arange(rows) % 25})


DATA = simulated()
MODELS = ["zeroinfl", "hurdle", "zerotrunc"]


def rows_of(model):
    return DATA[DATA.y > 0] if model == "zerotrunc" else DATA


def fit_of(model, dist="nb1", count_terms="x + g"):
    zero_part = "" if model == "zerotrunc" else " | 1"
    return getattr(pr, model)(f"y ~ {count_terms}{zero_part}", rows_of(model), dist=dist)


def probabilities(model, parameters, y, data):
    """From SciPy's negative binomial. The parameters are the coefficients of the fit, and then log(alpha)."""
    mu = np.exp(parameters[0] + parameters[1] * data.x + parameters[2] * (data.g == "b")).to_numpy()
    alpha = np.exp(parameters[-1])
    count = stats.nbinom(mu / alpha, 1 / (1 + alpha))
    truncated = np.where(y > 0, count.pmf(y) / count.sf(0), 0)
    if model == "zerotrunc":
        return truncated
    chance = special.expit(parameters[3])
    if model == "hurdle":
        return np.where(y == 0, 1 - chance, chance * truncated)
    return np.where(y == 0, chance, 0) + (1 - chance) * count.pmf(y)


def row_logliks(model, parameters):
    data = rows_of(model)
    return np.log(probabilities(model, parameters, data.y.to_numpy(), data))


def parameters_of(fit):
    return np.append(fit.coef, np.log(fit.glance()["alpha"]))


def jacobian(function, point, step=1e-4):
    """By central differences, with one row for each parameter."""
    return np.array([(function(point + h) - function(point - h)) / (2 * step) for h in step * np.eye(len(point))])


def covariance_of(model, parameters):
    def gradient(point):
        return jacobian(lambda inner: row_logliks(model, inner).sum(), point)

    return np.linalg.inv(-jacobian(gradient, parameters))


def maximum(function, start):
    with np.errstate(all="ignore"):  # a line search may overshoot
        result = optimize.minimize(lambda point: -function(point), start, method="BFGS", jac="3-point")
    return result.x, -result.fun


@pytest.mark.parametrize("model", MODELS)
class TestEveryVerb:
    def test_the_fit_is_the_maximum_of_the_plain_likelihood(self, model):
        fit = fit_of(model)
        best, loglik = maximum(lambda point: row_logliks(model, point).sum(), np.ones(len(fit.coef) + 1) / 2)
        assert fit.loglik == pytest.approx(loglik, abs=1e-6)
        assert_allclose(parameters_of(fit), best, atol=1e-4)

    def test_errors_come_from_the_curvature_and_robust_ones_from_the_scores(self, model):
        fit = fit_of(model)
        bread = covariance_of(model, parameters_of(fit))
        assert_allclose(fit.std_errors, np.sqrt(np.diag(bread))[:-1], rtol=1e-4)
        scores = jacobian(lambda point: row_logliks(model, point), parameters_of(fit))
        sandwich = bread @ scores @ scores.T @ bread
        assert_allclose(fit.tidy(vcov="HC0").std_error, np.sqrt(np.diag(sandwich))[:-1], rtol=1e-4)
        assert (fit.tidy(cluster="site").std_error > 0).all()

    def test_printouts_use_the_names_of_the_distribution_and_its_shape(self, model):
        fit = fit_of(model)
        summary = str(fit.summary())
        assert "nb1 with log link" in summary
        assert "Log(alpha)" in summary
        assert "Alpha = " in str(fit)
        assert "\nalpha " in str(pr.compare(fit, fit_of(model, "poisson")))
        test = pr.lr_test(fit_of(model, "poisson"), fit)
        for printout in (fit, summary, fit.anova(), test, fit.dispersion_test()):
            assert "theta" not in str(printout).lower()
        assert fit.family.variance(2) == pytest.approx(2 * (1 + fit.glance()["alpha"].item()))

    def test_a_profile_interval_ends_where_the_likelihood_has_fallen_enough(self, model):
        fit = fit_of(model)
        others = np.delete(parameters_of(fit), 1)
        for limit in fit.confint().iloc[1]:
            _, loglik = maximum(lambda point, slope=limit: row_logliks(model, np.insert(point, 1, slope)).sum(), others)
            assert 2 * (fit.loglik - loglik) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)

    def test_predictions_and_marginal_means_have_the_errors_of_the_delta_method(self, model):
        fit = fit_of(model)
        new = pd.DataFrame({"x": rows_of(model).x.mean(), "g": ["a", "b"]})

        def means(point):
            y = np.arange(200)[:, None]
            return (y * probabilities(model, point, y, new)).sum(axis=0)

        gradients = jacobian(means, parameters_of(fit))
        errors = np.sqrt(np.diag(gradients.T @ covariance_of(model, parameters_of(fit)) @ gradients))
        expected = np.column_stack([means(parameters_of(fit)), errors])
        assert_allclose(fit.predict(new, se_fit=True), expected, rtol=1e-4)
        assert_allclose(fit.emmeans("g").table[["estimate", "std_error"]], expected, rtol=1e-4)

    def test_drop1_estimates_the_shape_anew(self, model):
        fit = fit_of(model)
        rise = fit.loglik - fit_of(model, count_terms="g").loglik
        assert fit.drop1(test="LRT").table["LRT"].iloc[1] == pytest.approx(2 * rise)

    def test_the_poisson_is_nested_on_the_boundary(self, model):
        fit = fit_of(model)
        poisson = fit_of(model, "poisson")
        test = pr.lr_test(poisson, fit)
        assert test.statistic == pytest.approx(2 * (fit.loglik - poisson.loglik))
        assert_allclose(test.p_value, stats.chi2.sf(test.statistic, 1) / 2)

    def test_the_table_of_counts_sums_the_probabilities(self, model):
        fit = fit_of(model)
        expected = [probabilities(model, parameters_of(fit), y, rows_of(model)).sum() for y in (1, 2, 7)]
        assert_allclose(fit.count_table(at=[1, 2, 7]).expected, expected)

    def test_check_accepts_the_true_model_and_not_the_poisson(self, model):
        assert not fit_of(model).check().table.is_problem.any()
        assert fit_of(model, "poisson").check().table.is_problem.any()

    def test_counts_with_no_overdispersion_give_the_poisson_fit(self, model):
        data = rows_of(model).assign(y=lambda rows: np.where(rows.y > 0, 3 + rows.y % 3, 0))
        with pytest.warns(pr.PoisregWarning, match="alpha is 0"):
            fit = getattr(pr, model)("y ~ g", data, dist="nb1")
        assert_allclose(fit.coef, fit.update(dist="poisson").coef, atol=1e-6)
        assert "alpha is 0" in str(fit.summary())
        assert len(fit.check().table)
