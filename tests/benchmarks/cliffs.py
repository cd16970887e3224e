"""Calls that could cost far more than their job, each beside a plain call that does about as much."""

from collections.abc import Callable
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

import poisreg

from .workloads import Workload


@dataclass(frozen=True)
class Cliff:
    """`call` and `baseline` each take the frame, and `call` also takes the baseline's result."""

    workload: Workload
    call: Callable
    baseline: Callable
    against: str  # the baseline in words
    most_times: float  # the target for the ratio of their times
    is_busy: bool = False  # other processes keep every core busy


def fitting(formula, function=poisreg.glm, reshape=lambda frame: frame, family="poisson"):
    options = {"family": family} if function is poisreg.glm else {}

    def fit(frame, _=None):
        result = function(formula, reshape(frame), **options)
        _ = result.std_errors
        return result

    return fit


def with_nested_factor(frame):
    return frame.assign(f2=(frame.f1.cat.codes // 10).astype("category"))


def with_constant_in_levels(frame):
    return frame.assign(x2=frame.f1.cat.codes**0.5)


def aliased(reshape):
    workload = Workload("two-factors", 100_000, 2, (2000, 200))
    return Cliff(workload, fitting(workload.formula, reshape=reshape), fitting(workload.formula), "no aliasing", 2)


def in_both_parts(function):
    workload = Workload("4000-levels", 60_000, 1, (4000,), "inflated")
    return Cliff(workload, fitting("y ~ x1 + f1", function), fitting("y ~ x1 + f1 | x1", function), "one part", 10)


def verbs_of(kind, response, function, zero_part, most_times):
    workload = Workload("66-coefficients", 800_000, 5, (12, 50), response)
    fit = fitting(workload.formula + zero_part, function, family=response)
    return {
        f"{verb}-{kind}": Cliff(workload, lambda _, fit, verb=verb: getattr(fit, verb)(), fit, "the fit", most_times)
        for verb in ("confint", "rate_ratios", "slopes", "explain")
    }


def on_busy_cores(workload):
    def lesson(frame, _=None):
        fit = poisreg.glm(workload.formula, frame, "poisson")
        return fit.vcov("HC3"), fit.drop1()

    def on_one_blas_thread(frame):
        with threadpool_limits(1):
            return lesson(frame)

    return Cliff(workload, lesson, on_one_blas_thread, "one BLAS thread", 1.5, is_busy=True)


CLIFFS = {
    "nested-factor": aliased(with_nested_factor),
    "constant-in-levels": aliased(with_constant_in_levels),
    "sparse-interaction": Cliff(
        Workload("sparse-cells", 20_000, 1, (1000, 3), "sparse"),
        fitting("y ~ f1 * f2"),
        fitting("y ~ 0 + interaction(f1, f2)"),
        "cell means",
        5,
    ),
    "hurdle-4000-levels": in_both_parts(poisreg.hurdle),
    "zeroinfl-4000-levels": in_both_parts(poisreg.zeroinfl),
    **verbs_of("poisson", "poisson", poisreg.glm, "", most_times=5),
    **verbs_of("logistic", "binomial", poisreg.glm, "", most_times=5),
    **verbs_of("negbin", "negbin", poisreg.glm_nb, "", most_times=5),
    **verbs_of("zeroinfl", "inflated", poisreg.zeroinfl, " | x1 + x2", most_times=3),
    **verbs_of("zeroinfl-both", "inflated", poisreg.zeroinfl, "", most_times=3),
    **verbs_of("hurdle", "inflated", poisreg.hurdle, " | x1 + x2", most_times=5),
    "busy-cores": on_busy_cores(Workload("middling", 15_000, 10, (100,))),
}
