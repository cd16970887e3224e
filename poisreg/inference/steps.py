"""The steps between nested models that every table of tests is made of."""

from dataclasses import dataclass

import numpy as np

from poisreg.engine.solution import Solution
from poisreg.errors import ArgumentError, choose, warn
from poisreg.inference.covariance import ErrorChoice
from poisreg.inference.likelihood import scoring_step
from poisreg.models.model import Model
from poisreg.models.parameters import Term
from poisreg.models.refitting import at_its_limit

_TESTS = {"Chisq": "LRT", "LRT": "LRT", "LR": "LRT", "Rao": "Rao", "F": "F", "Wald": "Wald", "none": ""}
_ROUNDING = 1e-13  # as a share of the objective
_CLEARLY_LOWER = 1e-3  # in -2 log-likelihood: far more than the iterations leave open


def read_test(model: Model, test: object, default: str, errors: ErrorChoice) -> str:
    """One of "LRT", "Rao", "F" and "Wald", or "" for none."""
    if errors.is_robust and (test is None or (test == "F" and model.is_linear)):
        return "Wald"
    chosen = default if test is None else "" if test is False else _TESTS[choose("test", test, _TESTS)]
    if chosen == "F" and not model.objective_is_deviance:
        raise ArgumentError('This model has no dispersion parameter, and so no F test. Use test="LRT".')
    if chosen == "F" and not model.family.estimates_dispersion and errors.dispersion is None:
        warn(f"An F test supposes an estimated dispersion, which the {model.family.name} family does not have.")
    return chosen


def model_terms(model: Model) -> list[Term]:
    return [term for term in model.parameters.terms if term.key]


def columns_of(terms: list[Term]) -> np.ndarray:
    return np.concatenate([np.empty(0, np.intp), *(term.columns for term in terms)])


def containing(model: Model, term: Term) -> list[Term]:
    """The higher-order terms that marginality ties to this one."""
    return [
        other
        for other in model.parameters.terms
        if other.predictor == term.predictor and set(term.key) < set(other.key)
    ]


@dataclass
class Step:
    """From a small model to a large one, both with columns of `model`."""

    model: Model
    small: Solution
    large: Solution

    @property
    def df(self) -> int:
        return self.model.parameters.rank_of(self.large) - self.model.parameters.rank_of(self.small)

    @property
    def gain(self) -> float:
        """The fall in the objective, which is the likelihood-ratio statistic at a dispersion of 1."""
        return likelihood_gain(self.model, self.small.objective, self.large.objective) if self.df else 0.0

    def score(self) -> float:
        if not self.df or np.isnan(self.small.objective):
            return np.nan
        small = self.small
        if self.model.solution.separation and not small.separation:
            small = at_its_limit(self.model, small).solution
        columns = np.union1d(self.large.estimated, np.flatnonzero(small.beta))
        direction = small.separation.direction if small.separation else None
        return scoring_step(self.model, small.beta, columns, direction)[1].decrement


def likelihood_gain(model: Model, small: float, large: float) -> float:
    """How far the objective falls from a `small` model to a `large` one: never negative, and 0 for rounding."""
    gain = small - large
    if gain < -_CLEARLY_LOWER and model.maxima:
        warn(
            "A larger model's highest finite maximum is below the fit of a smaller one, so their likelihood-ratio "
            "statistic is given as 0. The data say little about the zero part; simplify it."
        )
    return 0.0 if gain <= _ROUNDING * abs(large) else gain


def objective_of(model: Model, solution: Solution) -> float:
    if model.objective_is_deviance and model.glm:
        return model.glm.deviance if solution is model.solution else model.glm.without_rounding(solution.objective)
    return solution.objective
