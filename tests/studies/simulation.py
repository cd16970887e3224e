"""Do 95% intervals cover, and do 5% tests hold their size? Run with `python -m tests.studies.simulation`.

Every model is fitted to data drawn from itself. An interval must cover in 93-97% of the draws, and a test of a
true hypothesis must reject in 3-7%. On the awkward designs, which are small or sparse, the tests of fit must
reject in 2.5-7.5%. `check()` may flag at most 10% of correct models, and must find a known fault in 80%.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import poisreg
from tests.studies import mixed_designs
from tests.studies.designs import (
    BOTH,
    CORRECT,
    DISPERSION,
    FAULTY,
    ZERO_SHARE,
    Draw,
    counts,
    glm_of,
    negative_binomial,
    normal,
    problems,
    with_zeros,
)

ROWS = 500
SLOPE = 0.4
ZERO_SLOPE = -0.6
THETAS = {"poisson": np.inf, "negbin": 2.0, "geometric": 1.0}

COVERAGE = (0.93, 0.97)
SIZE = (0.03, 0.07)
AWKWARD_SIZE = (0.025, 0.075)
FALSE_ALARMS = (0.0, 0.1)
POWER = (0.8, 1.0)


def zero_inflated(theta, random, eta, x):
    return counts(random, np.exp(eta), theta) * (random.random(ROWS) > special.expit(-0.4 + ZERO_SLOPE * x))


def hurdled(theta, random, eta, x):
    return counts(random, np.exp(eta), theta, True) * (random.random(ROWS) < special.expit(0.4 + ZERO_SLOPE * x))


def truncated(theta, random, eta, x):
    return counts(random, np.exp(eta), theta, True)


MODELS = {
    "poisson": (glm_of("poisson"), lambda random, eta, x: random.poisson(np.exp(eta))),
    "quasipoisson": (glm_of("quasipoisson"), lambda random, eta, x: 2 * random.poisson(np.exp(eta) / 2)),
    "binomial": (glm_of("binomial"), lambda random, eta, x: random.binomial(1, special.expit(eta))),
    "Gamma": (glm_of(poisreg.Gamma("log")), lambda random, eta, x: random.gamma(3, np.exp(eta) / 3)),
    "lm": (poisreg.lm, lambda random, eta, x: random.normal(eta)),
    "glm_nb": (poisreg.glm_nb, lambda random, eta, x: counts(random, np.exp(eta), THETAS["negbin"])),
    **{
        f"{fitter.__name__} {dist}": (partial(fitter, dist=dist), partial(draw, theta))
        for fitter, draw in (
            (poisreg.zeroinfl, zero_inflated),
            (poisreg.hurdle, hurdled),
            (poisreg.zerotrunc, truncated),
        )
        for dist, theta in THETAS.items()
    },
}


def ordinary_draw(name, random):
    """Each check's name and allowed range, with whether the interval covered or the test rejected."""
    fitter, draw = MODELS[name]
    x = random.normal(size=ROWS)
    data = {"x": x, "idle": random.choice(list("abc"), ROWS), "y": draw(random, 1.4 + SLOPE * x, x)}
    zero_part = " | x" if name.startswith(("zeroinfl", "hurdle")) else ""
    small = fitter(f"y ~ x{zero_part}", data)
    large = fitter(f"y ~ x + idle{zero_part}", data)

    def covers(place, truth, **options):
        low, high = small.confint(place, **options).iloc[0]
        return low <= truth <= high

    yield "profile", COVERAGE, covers(1, SLOPE)
    yield "Wald", COVERAGE, covers(1, SLOPE, method="wald")
    yield "HC1", COVERAGE, covers(1, SLOPE, vcov="HC1")
    if zero_part:
        yield "zero part", COVERAGE, covers(3, ZERO_SLOPE)
    for test in (poisreg.wald_test, poisreg.lr_test, poisreg.score_test):
        yield test.__name__, SIZE, test(small, large).p_value < 0.05
    if name not in ("binomial", "Gamma", "lm"):
        if name != "quasipoisson":
            yield "dispersion_test", SIZE, small.dispersion_test().p_value < 0.05
        if not name.startswith(("zerotrunc", "hurdle")):
            yield "zero_test", SIZE, small.zero_test().p_value < 0.05
    yield "check", FALSE_ALARMS, bool(problems(small))
    if name.endswith("poisson") and name != "quasipoisson":
        wider = poisreg.glm_nb("y ~ x", data) if name == "poisson" else small.update(dist="negbin")
        yield "theta = inf", SIZE, poisreg.lr_test(small, wider).p_value < 0.05


GROUPS = 80
GROUP_SIZE = 6
GROUP_SD = 0.6
SLOPE_SD = 0.3


class MixedCase(NamedTuple):
    fitter: Callable
    draw: Draw
    mean_of: Callable  # the response's mean, from exp(eta)
    tests: tuple[str, ...]
    has_slopes: bool = False
    zero_part: str = ""


MIXED_MODELS = {
    "glmer poisson": MixedCase(mixed_designs.poisson, counts, lambda mu: mu, BOTH),
    "glmer slopes": MixedCase(mixed_designs.poisson, counts, lambda mu: mu, BOTH, has_slopes=True),
    "glmer binomial": MixedCase(mixed_designs.binomial, mixed_designs.successes, lambda mu: mu / (1 + mu), DISPERSION),
    "glmer_nb": MixedCase(poisreg.glmer_nb, negative_binomial(2.0), lambda mu: mu, BOTH),
    "lmer": MixedCase(poisreg.lmer, normal, np.log, ()),
    "zeroinfl": MixedCase(poisreg.zeroinfl, with_zeros(counts), lambda mu: (1 - ZERO_SHARE) * mu, BOTH, False, " | 1"),
}


def mixed_draw(name, random):
    """As `ordinary_draw`. The predictions are for the first row: in its own group, and over all groups."""
    case = MIXED_MODELS[name]
    slope_sd = SLOPE_SD if case.has_slopes else 0.0
    data = mixed_designs.grouped_rows(random, GROUPS, GROUP_SIZE, (1.0, SLOPE), sd=GROUP_SD, slope_sd=slope_sd)
    data["y"] = case.draw(random, data["mu"])
    formula = "y ~ x + of_group + (x | g)" if case.has_slopes else "y ~ x + of_group + (1 | g)"
    fit = case.fitter(formula + case.zero_part, data)

    def covers(table, truth, low="conf_low", high="conf_high"):
        return table[low].iloc[0] <= truth <= table[high].iloc[0]

    for method in ("profile", "wald"):
        within, between = fit.confint([1, 2], method=method).to_numpy()
        yield f"{method} within", COVERAGE, within[0] <= SLOPE <= within[1]
        yield f"{method} between", COVERAGE, between[0] <= 0 <= between[1]
    yield "SD", COVERAGE, covers(fit.varcorr(conf_int=True).table, GROUP_SD)

    row = {column: values[:1] for column, values in data.items()}
    x = row["x"].item()
    nodes, weights = special.roots_hermitenorm(40)
    over_groups = case.mean_of(np.exp(1.0 + SLOPE * x + np.hypot(GROUP_SD, slope_sd * x) * nodes))
    truths = {"fitted": case.mean_of(row["mu"].item()), "average": np.average(over_groups, weights=weights)}
    for choice, truth in truths.items():
        predicted = fit.predict(row, "response", interval="confidence", random=choice)
        yield choice, COVERAGE, covers(predicted, truth, "lwr", "upr")

    for what, term in {"fixed effect": "idle", "variance": "(1 | subgroup)"}.items():
        larger = case.fitter(f"{formula} + {term}{case.zero_part}", data)
        yield what, SIZE, poisreg.lr_test(fit, larger).p_value < 0.05
    for test in case.tests:
        yield test, SIZE, getattr(fit, test)().p_value < 0.05
    yield "check", FALSE_ALARMS, bool(problems(fit))


def awkward_draw(designs, name, random):
    design, tests = designs[name]
    fit = design(random)
    for test in tests:
        yield test, AWKWARD_SIZE, getattr(fit, test)().p_value < 0.05
    yield "check", FALSE_ALARMS, bool(problems(fit))


def faulty_draw(designs, name, random):
    design, topic = designs[name]
    yield "check finds it", POWER, topic in problems(design(random))


PARTS = {
    "ordinary": (MODELS, ordinary_draw),
    "awkward": (CORRECT, partial(awkward_draw, CORRECT)),
    "faulty": (FAULTY, partial(faulty_draw, FAULTY)),
    "mixed": (MIXED_MODELS, mixed_draw),
    "mixed-awkward": (mixed_designs.CORRECT, partial(awkward_draw, mixed_designs.CORRECT)),
    "mixed-faulty": (mixed_designs.FAULTY, partial(faulty_draw, mixed_designs.FAULTY)),
}


def study(part, draws, name):
    """For each check and its allowed range, the share of draws in which it came true."""
    random = np.random.default_rng([2027, *name.encode()])
    _, one_draw = PARTS[part]
    outcomes = defaultdict(list)
    with warnings.catch_warnings(action="ignore", category=poisreg.PoisregWarning), threadpool_limits(1):
        for _ in range(draws):
            for check, allowed, outcome in one_draw(name, random):
                outcomes[check, allowed].append(outcome)
    return {key: np.mean(values) for key, values in outcomes.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    failures = []
    for part in arguments.parts:
        names, _ = PARTS[part]
        with ProcessPoolExecutor() as pool:
            results = dict(zip(names, pool.map(partial(study, part, arguments.draws), names), strict=True))
        rows = [
            {"model": name} | {check: 100 * share for (check, _), share in shares.items()}
            for name, shares in results.items()
        ]
        print(tabulate(rows, headers="keys", floatfmt=".1f", tablefmt="pipe"), end="\n\n")
        failures += [
            f"{name}: {check} at {share:.1%}"
            for name, shares in results.items()
            for (check, (low, high)), share in shares.items()
            if not low <= share <= high
        ]
    print("\n".join(failures) or "Every interval covers, every test holds its size, and check() finds every fault.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
