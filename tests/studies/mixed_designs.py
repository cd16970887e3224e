"""Designs with random effects, for the tests of fit and for `check()`: correct models, and models with one fault."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

import poisreg
from tests.studies.designs import (
    BOTH,
    DISPERSION,
    Design,
    Draw,
    binary,
    counts,
    half_the_variance,
    negative_binomial,
    normal,
    truncated_poisson,
    with_outlier,
    with_zeros,
)

TRIALS = 15
CROSSED_GROUPS = 11
SUBGROUP_SIZE = 2


def grouped_rows(
    random: np.random.Generator,
    groups: int,
    size: int,
    coefficients: tuple[float, ...],
    *,
    sd: float = 0.6,
    slope_sd: float = 0.0,
    subgroup_sd: float = 0.0,
    crossed_sd: float = 0.0,
    row_sd: float = 0.0,
    first_group: float | None = None,
) -> dict[str, np.ndarray]:
    """Rows with the mean `mu`, whose log is a polynomial in a normal x plus random effects with these deviations.

    `first_group` is the effect of group 0, if that is an outlier.
    """
    row = np.arange(groups * size)
    data = {
        "row": row,
        "g": row // size,
        "subgroup": row // SUBGROUP_SIZE,
        "crossed": random.integers(CROSSED_GROUPS, size=len(row)),
        "x": random.normal(size=len(row)),
        "of_group": random.normal(size=groups)[row // size],
        "idle": random.choice(list("abc"), len(row)),
        "fraction": random.lognormal(0, 0.5, len(row)),
    }

    def effects(name: str, deviation: float) -> np.ndarray:
        return random.normal(0, deviation, data[name].max() + 1)[data[name]]

    data["effect"] = effects("g", sd)
    if first_group is not None:
        data["effect"][data["g"] == 0] = first_group
    eta = np.polynomial.polynomial.polyval(data["x"], coefficients) + data["effect"]
    eta += data["x"] * effects("g", slope_sd) + effects("subgroup", subgroup_sd)
    eta += effects("crossed", crossed_sd) + effects("row", row_sd)
    return data | {"mu": np.exp(eta)}


def grouped(
    fitter: Callable,
    draw: Draw,
    groups: int,
    size: int,
    coefficients: tuple[float, ...] = (1, 0.4),
    terms: str = "x + (1 | g)",
    **deviations: float,
) -> Design:
    def design(random):
        data = grouped_rows(random, groups, size, coefficients, **deviations)
        return fitter(f"y ~ {terms}", data | {"y": draw(random, data["mu"])})

    return design


def successes(random, odds):
    return random.binomial(TRIALS, odds / (1 + odds))


def probit_successes(random, mu):
    return random.binomial(TRIALS, special.ndtr(np.log(mu)))


def binomial(formula: str, data: dict, link: str = "logit"):
    response = f"cbind(y, {TRIALS} - y)"
    return poisreg.glmer(response + formula.removeprefix("y"), data, poisreg.binomial(link))


def frequency_table(random):
    """Six counts in each of 30 groups, with equal ones in one row."""
    data = grouped_rows(random, 30, 6, (0.3,))
    (g, y), frequencies = np.unique([data["g"], counts(random, data["mu"])], axis=1, return_counts=True)
    return poisson("y ~ 1 + (1 | g)", {"g": g, "y": y, "n": frequencies}, weights="n")


poisson = partial(poisreg.glmer, family="poisson")
logistic = partial(poisreg.glmer, family="binomial")
glmer_nb = poisreg.glmer_nb
lmer = poisreg.lmer
zeroinfl = poisreg.zeroinfl

SLOPES = "x + (x | g)"
NESTED = "x + (1 | g/subgroup)"
CROSSED = "x + (1 | g) + (1 | crossed)"
ROW_EFFECT = "x + (1 | g) + (1 | row)"
OF_GROUP = "x + of_group + (1 | g)"
COUNT_PART = "x + (1 | g) | 1"

# Each with the tests that have something to test.
CORRECT: dict[str, tuple[Design, tuple[str, ...]]] = {
    "20 groups of 8": (grouped(poisson, counts, 20, 8), BOTH),
    "4 groups of 25": (grouped(poisson, counts, 4, 25), BOTH),
    "8 groups of 4": (grouped(poisson, counts, 8, 4, (0.7, 0.4), OF_GROUP), BOTH),
    "100 pairs": (grouped(poisson, counts, 100, 2, (0.7, 0.4)), BOTH),
    "60 pairs, large counts": (grouped(poisson, counts, 60, 2, (5, 0.4)), DISPERSION),
    "300 triples, rare events": (grouped(poisson, counts, 300, 3, (-1.5, 0.4), sd=1.2), BOTH),
    "pairs with no variance": (grouped(poisson, counts, 60, 2, sd=0.0), BOTH),
    "slopes": (grouped(poisson, counts, 25, 6, terms=SLOPES, slope_sd=0.3), BOTH),
    "slopes with no variance": (grouped(poisson, counts, 15, 6, terms=SLOPES), BOTH),
    "nested": (grouped(poisson, counts, 15, 8, terms=NESTED, subgroup_sd=0.4), BOTH),
    "crossed": (grouped(poisson, counts, 25, 5, terms=CROSSED, crossed_sd=0.4), BOTH),
    "row effect": (grouped(poisson, counts, 25, 8, terms=ROW_EFFECT, row_sd=0.6), BOTH),
    "frequencies": (frequency_table, BOTH),
    "fractional weights": (grouped(partial(poisson, weights="fraction"), counts, 25, 5), BOTH),
    "glmer_nb": (grouped(glmer_nb, negative_binomial(2.0), 20, 8), BOTH),
    "glmer_nb, triples": (grouped(glmer_nb, negative_binomial(1.0), 60, 3), BOTH),
    "given theta": (
        grouped(partial(poisreg.glmer, family=poisreg.negative_binomial(1.5)), negative_binomial(1.5), 30, 4),
        BOTH,
    ),
    "zeroinfl": (grouped(zeroinfl, with_zeros(counts), 25, 6, terms=COUNT_PART), BOTH),
    "hurdle": (grouped(poisreg.hurdle, with_zeros(truncated_poisson), 25, 6), DISPERSION),
    "zerotrunc": (grouped(poisreg.zerotrunc, truncated_poisson, 30, 4), DISPERSION),
    "binomial": (grouped(binomial, successes, 20, 4, (-0.5, 0.5)), DISPERSION),
    "binomial, row effect": (grouped(binomial, successes, 20, 4, (-0.5, 0.5), ROW_EFFECT, row_sd=0.7), DISPERSION),
    "probit": (grouped(partial(binomial, link="probit"), probit_successes, 40, 3, (-0.5, 0.5)), DISPERSION),
    "logistic": (grouped(logistic, binary, 40, 6, (0, 1), sd=1.2), ()),
    "lmer, pairs": (grouped(lmer, normal, 30, 2, sd=1.5), ()),
    "lmer, 6 groups": (grouped(lmer, normal, 6, 8, terms=OF_GROUP, sd=1.5), ()),
    "lmer, slopes": (grouped(lmer, normal, 18, 8, terms=SLOPES, sd=1.0, slope_sd=0.5), ()),
}

# Each with the topic under which check() must report its fault.
FAULTY: dict[str, tuple[Design, str]] = {
    "overdispersed": (grouped(poisson, negative_binomial(3.0), 20, 6), "Overdispersion"),
    "overdispersed pairs": (grouped(poisson, negative_binomial(3.0), 100, 2), "Overdispersion"),
    "overdispersed binomial": (grouped(binomial, successes, 20, 4, (-0.5, 0.5), row_sd=0.7), "Overdispersion"),
    "overdispersed zeroinfl": (
        grouped(zeroinfl, with_zeros(negative_binomial(4.0)), 25, 8, (1.4, 0.4), COUNT_PART),
        "Overdispersion",
    ),
    "underdispersed": (grouped(poisson, half_the_variance, 30, 5, (2.5, 0.3)), "Underdispersion"),
    "zeros, poisson": (grouped(poisson, with_zeros(counts), 20, 6), "Excess zeros"),
    "zeros, glmer_nb": (grouped(glmer_nb, with_zeros(negative_binomial(4.0)), 30, 8, (1.6, 0.4)), "Excess zeros"),
    "zeros, row effect": (
        grouped(poisson, with_zeros(counts), 30, 8, (1.6, 0.4), ROW_EFFECT, row_sd=0.4),
        "Excess zeros",
    ),
    "curve, poisson": (grouped(poisson, counts, 40, 4, (1, 0.3, -0.25)), "Curvature"),
    "curve, logistic": (grouped(logistic, binary, 50, 8, (0, 1, -0.7)), "Curvature"),
    "curve, lmer": (grouped(lmer, normal, 30, 4, (0, 1, 0.4)), "Curvature"),
    "outlier, poisson": (grouped(poisson, with_outlier(counts, 15), 20, 5), "Influential rows"),
    "outlier, glmer_nb": (grouped(glmer_nb, with_outlier(negative_binomial(3.0), 40), 20, 6), "Influential rows"),
    "outlier, lmer": (grouped(lmer, with_outlier(normal, 6), 15, 4), "Influential rows"),
    "group, poisson": (grouped(poisson, counts, 25, 6, sd=0.3, first_group=2.2), "Outlying groups"),
    "group of zeros": (grouped(poisson, counts, 25, 6, (2, 0.4), sd=0.3, first_group=-20), "Outlying groups"),
    "group, lmer": (grouped(lmer, normal, 20, 5, first_group=5.0), "Outlying groups"),
}
