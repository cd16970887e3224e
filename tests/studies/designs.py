"""Awkward designs for the tests of fit and for `check()`: correct models, and models with one known fault."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special, stats

import poisreg

Draw = Callable[[np.random.Generator, np.ndarray], np.ndarray]  # responses, from their means
Design = Callable[[np.random.Generator], object]  # draws a data set and returns its fit

ZERO_SHARE = 0.3


def counts(random, mu, theta=np.inf, truncated=False):
    if not truncated:
        return random.poisson(mu if theta == np.inf else random.gamma(theta, mu / theta))
    distribution = stats.poisson(mu) if theta == np.inf else stats.nbinom(theta, theta / (theta + mu))
    return distribution.ppf(random.uniform(distribution.pmf(0), 1))


def negative_binomial(theta: float, truncated: bool = False) -> Draw:
    return partial(counts, theta=theta, truncated=truncated)


def with_zeros(draw: Draw) -> Draw:
    return lambda random, mu: draw(random, mu) * (random.random(len(mu)) > ZERO_SHARE)


def with_outlier(draw: Draw, value: float) -> Draw:
    """The row with the smallest mean gets `value`."""
    return lambda random, mu: np.where(mu == mu.min(), value, draw(random, mu))


def thrice_the_variance(random, mu):
    return random.poisson(random.gamma(mu / 2, 2))


def in_pairs(random, mu):
    return 2 * random.poisson(mu / 2)


def half_the_variance(random, mu):
    return random.binomial(np.rint(2 * mu).astype(int), mu / np.rint(2 * mu))


def binary(random, odds):
    return random.binomial(1, odds / (1 + odds))


def normal(random, mu):
    return random.normal(np.log(mu))


def gamma(shape: float) -> Draw:
    return lambda random, mu: random.gamma(shape, mu / shape)


def glm_of(family):
    return partial(poisreg.glm, family=family)


def regression(fitter, draw: Draw, rows: int, coefficients: tuple[float, ...], formula="y ~ x", **options) -> Design:
    """log(mu) is the polynomial in a normal x with these coefficients, from the constant up."""

    def design(random):
        x = random.normal(size=rows)
        data = {
            "x": x,
            "y": draw(random, np.exp(np.polynomial.polynomial.polyval(x, coefficients))),
            "near_x": x + random.normal(0, 0.3, rows),
            "pair": np.arange(rows) // 2,
            "group": np.arange(rows) // 8,
            "of_4": np.arange(rows) % 4,
            "of_9": np.arange(rows) % 9,
            "fraction": random.lognormal(3, 0.7, rows),
        }
        return fitter(formula, data, **options)

    return design


def skewed_counts(
    fitter, theta: float, rows: int, formula="y ~ x + factor(of_4)", truncated=False, **options
) -> Design:
    """Few negative binomial counts, so large that theta decides their variance. The largest pull the fit after them."""
    return regression(fitter, negative_binomial(theta, truncated), rows, (2, 0.5), formula, **options)


def small_table(random):
    data = {"a": list("aaabbbccc"), "b": list("uvw") * 3, "y": random.poisson(50, 9)}
    return poisreg.glm("y ~ a + b", data, "poisson")


def rare_events(random):
    x = random.normal(size=300)
    time = random.lognormal(0, 2, 300)
    data = {"x": x, "time": time, "y": random.poisson(time * np.exp(-4 + x / 2))}
    return poisreg.glm("y ~ x", data, "poisson", exposure="time")


def trials(rows: int, size: int, family: str = "binomial", overdispersion: float = 0.0) -> Design:
    def design(random):
        x = random.normal(size=rows)
        chance = special.expit(-1 + 0.7 * x)
        if overdispersion:
            chance = random.beta(chance / overdispersion, (1 - chance) / overdispersion)
        successes = random.binomial(size, chance)
        return poisreg.glm("cbind(yes, no) ~ x", {"x": x, "yes": successes, "no": size - successes}, family)

    return design


poisson = glm_of("poisson")
quasipoisson = glm_of("quasipoisson")
logistic = glm_of("binomial")
truncated_poisson = negative_binomial(np.inf, truncated=True)
truncated_negbin = negative_binomial(2.0, truncated=True)

DISPERSION = ("dispersion_test",)
ZEROS = ("zero_test",)
BOTH = DISPERSION + ZEROS

# Each with the tests that have something to test: there are no zeros among large counts, nor any to spare in a hurdle.
CORRECT: dict[str, tuple[Design, tuple[str, ...]]] = {
    "3 by 3 table": (small_table, DISPERSION),
    "20 rows": (regression(poisson, counts, 20, (0.5, 0.4)), BOTH),
    "steep slope": (regression(poisson, counts, 200, (0, 1.5)), BOTH),
    "huge counts": (regression(poisson, counts, 50, (20, 0.4)), DISPERSION),
    "rare events": (rare_events, BOTH),
    "a level for each pair": (regression(poisson, counts, 200, (3, 0.2), "y ~ x + factor(pair)"), DISPERSION),
    "no intercept": (regression(poisson, counts, 60, (0, 0.6), "y ~ 0 + x + near_x"), BOTH),
    "correlated predictors": (regression(poisson, counts, 100, (1, 0.4), "y ~ x + near_x"), BOTH),
    "fractional weights": (regression(poisson, counts, 100, (0.7, 0.4), weights="fraction"), BOTH),
    "quasipoisson": (regression(quasipoisson, thrice_the_variance, 100, (1, 0.4)), ZEROS),
    "quasipoisson, events in pairs": (regression(quasipoisson, in_pairs, 100, (1, 0.4)), ZEROS),
    "fixed theta": (regression(glm_of(poisreg.negative_binomial(1.5)), negative_binomial(1.5), 60, (1, 0.4)), BOTH),
    "glm_nb, 80 rows": (regression(poisreg.glm_nb, negative_binomial(1.0), 80, (0.7, 0.4)), BOTH),
    "glm_nb, large counts": (regression(poisreg.glm_nb, negative_binomial(5.0), 100, (5, 0.4)), DISPERSION),
    "glm_nb, many levels": (
        regression(poisreg.glm_nb, negative_binomial(2.0), 160, (1.2, 0.4), "y ~ x + factor(group)"),
        BOTH,
    ),
    "theta 0.6, 30 rows": (skewed_counts(poisreg.glm_nb, 0.6, 30, "y ~ x"), DISPERSION),
    "theta 0.6, 30 rows, 4 levels": (skewed_counts(poisreg.glm_nb, 0.6, 30), DISPERSION),
    "theta 0.6, 100 rows, 4 levels": (skewed_counts(poisreg.glm_nb, 0.6, 100), DISPERSION),
    "theta 1, 54 rows, 9 levels": (skewed_counts(poisreg.glm_nb, 1.0, 54, "y ~ x + factor(of_9)"), DISPERSION),
    "theta 3, 30 rows, 4 levels": (skewed_counts(poisreg.glm_nb, 3.0, 30), DISPERSION),
    "zerotrunc, theta 1, 60 rows": (
        skewed_counts(poisreg.zerotrunc, 1.0, 60, truncated=True, dist="negbin"),
        DISPERSION,
    ),
    "zerotrunc, theta 0.3, 50 rows": (
        regression(poisreg.zerotrunc, negative_binomial(0.3, truncated=True), 50, (1, 0.5), dist="negbin"),
        DISPERSION,
    ),
    "hurdle, theta 1, 60 rows": (
        skewed_counts(poisreg.hurdle, 1.0, 60, "y ~ x + factor(of_4) | 1", dist="negbin"),
        DISPERSION,
    ),
    "zeroinfl, 100 rows": (regression(poisreg.zeroinfl, with_zeros(counts), 100, (1, 0.4)), BOTH),
    "hurdle, 60 rows": (regression(poisreg.hurdle, with_zeros(truncated_poisson), 60, (1, 0.4)), DISPERSION),
    "hurdle negbin": (
        regression(poisreg.hurdle, with_zeros(truncated_negbin), 150, (1, 0.4), dist="negbin"),
        DISPERSION,
    ),
    "zerotrunc, 50 rows": (regression(poisreg.zerotrunc, truncated_poisson, 50, (0, 0.4)), DISPERSION),
    "logistic, 40 rows": (regression(logistic, binary, 40, (0, 1)), ()),
    "logistic, steep": (regression(logistic, binary, 100, (0, 3)), ()),
    "logistic, rare": (regression(logistic, binary, 1000, (-5.5, 1.5)), ()),
    "binomial": (trials(30, 10), ()),
    "quasibinomial": (trials(60, 20, "quasibinomial", overdispersion=0.15), ()),
    "Gamma, shape 1/2": (regression(glm_of(poisreg.Gamma("log")), gamma(0.5), 100, (1, 0.4)), ()),
    "lm, 8 rows": (regression(poisreg.lm, normal, 8, (0, 1)), ()),
}

# Each with the topic under which check() must report its fault.
FAULTY: dict[str, tuple[Design, str]] = {
    "overdispersed": (regression(poisson, negative_binomial(3.0), 100, (1, 0.4)), "Overdispersion"),
    "overdispersed pairs": (
        regression(poisson, negative_binomial(25.0), 400, (3, 0), "y ~ x + factor(pair)"),
        "Overdispersion",
    ),
    "overdispersed binomial": (trials(60, 20, overdispersion=0.1), "Overdispersion"),
    "overdispersed zeroinfl": (
        regression(poisreg.zeroinfl, with_zeros(negative_binomial(5.0)), 200, (1.4, 0.4)),
        "Overdispersion",
    ),
    "underdispersed": (regression(poisson, half_the_variance, 100, (2, 0.3)), "Underdispersion"),
    "zeros, poisson": (regression(poisson, with_zeros(counts), 100, (1, 0.4)), "Excess zeros"),
    "zeros, quasipoisson": (regression(quasipoisson, with_zeros(counts), 150, (1.4, 0.4)), "Excess zeros"),
    "zeros, glm_nb": (regression(poisreg.glm_nb, with_zeros(negative_binomial(4.0)), 200, (1.4, 0.4)), "Excess zeros"),
    "curve, poisson": (regression(poisson, counts, 150, (1, 0.3, -0.25)), "Curvature"),
    "curve, overdispersed": (regression(poisson, negative_binomial(2.0), 250, (1, 0.3, 0.25)), "Curvature"),
    "curve, cubic": (regression(poisreg.lm, normal, 100, (0, -1, 0, 0.5)), "Curvature"),
    "curve, logistic": (regression(logistic, binary, 300, (0, 1, -0.6)), "Curvature"),
    "outlier, poisson": (regression(poisson, with_outlier(counts, 15), 100, (1, 0.4)), "Influential rows"),
    "outlier, glm_nb": (
        regression(poisreg.glm_nb, with_outlier(negative_binomial(3.0), 40), 100, (1, 0.4)),
        "Influential rows",
    ),
    "outlier, logistic": (regression(logistic, with_outlier(binary, 1), 200, (0, 4)), "Influential rows"),
    "outlier, lm": (regression(poisreg.lm, with_outlier(normal, 6), 40, (0, 0.5)), "Influential rows"),
}


def problems(fit) -> list[str]:
    """The topics that `check()` flags."""
    table = fit.check().table
    return table.topic[table.is_problem].tolist()
