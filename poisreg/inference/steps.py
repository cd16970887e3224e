"""The steps between nested models that every table of tests is made of."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from poisreg.engine.separation import take_limits
from poisreg.engine.solution import Solution
from poisreg.errors import ArgumentError, choose, warn
from poisreg.inference.covariance import is_robust
from poisreg.inference.likelihood import scoring_point
from poisreg.models.generalised import GlmModel
from poisreg.models.model import Model, Term

_TESTS = {"Chisq": "LRT", "LRT": "LRT", "LR": "LRT", "Rao": "Rao", "F": "F", "Wald": "Wald", "none": ""}
_ROUNDING = 1e-13  # as a share of the objective
_CLEARLY_LOWER = 1e-3  # in -2 log-likelihood: far more than the iterations leave open


def read_test(model: Model, test: object, default: str, options: Mapping[str, Any]) -> str:
    """One of "LRT", "Rao", "F" and "Wald", or "" for none."""
    if is_robust(options) and (test is None or (test == "F" and model.is_linear)):
        return "Wald"
    chosen = default if test is None else "" if test is False else _TESTS[choose("test", test, _TESTS)]
    if chosen == "F" and not has_deviance(model):
        raise ArgumentError('This model has no dispersion parameter, and so no F test. Use test="LRT".')
    if chosen == "F" and not model.estimates_dispersion and options.get("dispersion") is None:
        warn(f"An F test supposes an estimated dispersion, which the {model.family.name} family does not have.")
    return chosen


def has_deviance(model: Model) -> bool:
    """Whether likelihood ratios are differences of deviance. With theta estimated anew they are not."""
    return isinstance(model.joint, GlmModel)


def model_terms(model: Model) -> list[Term]:
    return [term for term in model.terms if term.key]


def columns_of(terms: list[Term]) -> np.ndarray:
    return np.concatenate([np.empty(0, np.intp), *(term.columns for term in terms)])


def containing(model: Model, term: Term) -> list[Term]:
    """The higher-order terms that marginality ties to this one."""
    return [other for other in model.terms if other.part == term.part and set(term.key) < set(other.key)]


@dataclass
class Step:
    """From a small model to a large one, both with columns of `model`."""

    model: Model
    small: Solution
    large: Solution

    @property
    def df(self) -> int:
        return self.model.rank_of(self.large) - self.model.rank_of(self.small)

    @property
    def gain(self) -> float:
        """The fall in the objective, which is the likelihood-ratio statistic at a dispersion of 1."""
        return likelihood_gain(self.model, self.small.objective, self.large.objective) if self.df else 0.0

    def score(self) -> float:
        if not self.df or np.isnan(self.small.objective):
            return np.nan
        small = self.small
        if self.model.solution.limit and not small.limit:
            small = take_limits(self.model.unpinned, small, self.model.control)[1]
        columns = np.union1d(self.large.estimated, np.flatnonzero(small.beta))
        direction = small.limit.direction if small.limit else None
        return scoring_point(self.model, small.beta, columns, direction)[1].gain


def likelihood_gain(model: Model, small: float, large: float) -> float:
    """How far the objective falls from a `small` model to a `large` one: never negative, and 0 for rounding."""
    gain = small - large
    if gain < -_CLEARLY_LOWER and model.may_have_several_maxima:
        warn(
            "A larger model's highest finite maximum is below the fit of a smaller one, so their likelihood-ratio "
            "statistic is given as 0. The data say little about the zero part; simplify it."
        )
    return 0.0 if gain <= _ROUNDING * abs(large) else gain


def objective_of(model: Model, solution: Solution) -> float:
    if isinstance(model, GlmModel):
        return model.deviance if solution is model.solution else model.without_noise(solution.objective)
    return solution.objective
