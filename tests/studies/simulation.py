"""Do 95% intervals cover, and do 5% tests hold their size? Run with `python -m tests.studies.simulation`.

Every model is fitted to data drawn from itself. An interval must cover in 93-97% of the draws. A test of a
true hypothesis must reject in 3-7%; the diagnostics, which may be conservative, in at most 7%.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy import special, stats
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import poisreg

ROWS = 500
SLOPE, ZERO_SLOPE = 0.4, -0.6
THETAS = {"poisson": np.inf, "negbin": 2.0, "geometric": 1.0}
COVERAGE, SIZE, AT_MOST = (0.93, 0.97), (0.03, 0.07), (0.0, 0.07)


def counts(random, mu, theta, truncated=False):
    law = stats.poisson(mu) if theta == np.inf else stats.nbinom(theta, theta / (theta + mu))
    return law.ppf(random.uniform(law.pmf(0) * truncated, 1, len(mu)))


def glm_of(family):
    return partial(poisreg.glm, family=family)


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


def one_draw(name, random):
    """Each check's name and allowed range, with whether the interval covered or the test rejected."""
    fitter, draw = MODELS[name]
    x, idle = random.normal(size=ROWS), random.choice(list("abc"), ROWS)
    data = {"x": x, "idle": idle, "y": draw(random, 1.4 + SLOPE * x, x)}
    zero_part = " | x" * name.startswith(("zeroinfl", "hurdle"))
    small, large = fitter(f"y ~ x{zero_part}", data), fitter(f"y ~ x + idle{zero_part}", data)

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
    if name not in ("quasipoisson", "binomial", "Gamma", "lm"):
        yield "dispersion_test", AT_MOST, small.dispersion_test().p_value < 0.05
        if not name.startswith("zerotrunc"):
            yield "zero_test", AT_MOST, small.zero_test().p_value < 0.05
    if name.endswith("poisson") and name != "quasipoisson":
        wider = poisreg.glm_nb("y ~ x", data) if name == "poisson" else small.update(dist="negbin")
        yield "theta = inf", SIZE, poisreg.lr_test(small, wider).p_value < 0.05


def study(draws, name):
    random, outcomes = np.random.default_rng([2027, *name.encode()]), defaultdict(list)
    with warnings.catch_warnings(action="ignore", category=poisreg.PoisregWarning), threadpool_limits(1):
        for _ in range(draws):
            for check, allowed, outcome in one_draw(name, random):
                outcomes[check, allowed].append(outcome)
    return {key: np.mean(values) for key, values in outcomes.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2000)
    with ProcessPoolExecutor() as pool:
        results = dict(zip(MODELS, pool.map(partial(study, parser.parse_args().draws), MODELS), strict=True))
    rows = [
        {"model": name} | {check: 100 * share for (check, _), share in found.items()} for name, found in results.items()
    ]
    print(tabulate(rows, headers="keys", floatfmt=".1f", tablefmt="pipe"))
    failures = [
        f"{name}: {check} at {share:.1%}"
        for name, found in results.items()
        for (check, (low, high)), share in found.items()
        if not low <= share <= high
    ]
    print("\n".join(failures) or "Every interval covers and every test holds its size.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
