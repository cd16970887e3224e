"""Pairs of nested submodels, of which every table of tests is made, and the choice of their test."""

from dataclasses import dataclass

import numpy as np

from poisreg.engine.solution import Solution
from poisreg.errors import ArgumentError, choose, warn
from poisreg.inference.covariance import dispersion_of
from poisreg.inference.error_choice import ErrorChoice
from poisreg.inference.likelihood import scoring_step
from poisreg.models.model import Model
from poisreg.models.parameters import Term
from poisreg.models.refitting import at_its_limit

NO_TEST = ""
_TESTS = {"Chisq": "LRT", "LRT": "LRT", "LR": "LRT", "Rao": "Rao", "F": "F", "Wald": "Wald", "none": NO_TEST}
_ROUNDING = 1e-13  # of a sum over the rows, as a share of the objective
_CLEARLY_LOWER = 1e-3  # in -2 log-likelihood: far more than the iterations leave open


def read_test(model: Model, test: object, default: str, errors: ErrorChoice) -> str:
    """One of "LRT", "Rao", "F", "Wald" and `NO_TEST`."""
    if errors.is_robust and (test is None or (test == "F" and model.is_linear)):
        return "Wald"
    if test is False:
        return NO_TEST
    chosen = default if test is None else _TESTS[choose("test", test, _TESTS)]
    if model.random_effects and chosen in ("F", "Rao"):
        raise ArgumentError(
            'Here a mixed model has the tests "LRT" and "Wald". F tests are for anova() and drop1() of one lmer fit.'
        )
    if chosen == "F" and not model.objective_is_deviance:
        raise ArgumentError('This model has no dispersion parameter, and so no F test. Use test="LRT".')
    if chosen == "F" and not model.family.estimates_dispersion and errors.dispersion is None:
        warn(f"An F test supposes an estimated dispersion, which the {model.family.name} family does not have.")
    return chosen


def likelihood_dispersion(model: Model, errors: ErrorChoice) -> float:
    """What a difference of deviance is divided by."""
    if errors.is_robust:
        remedy = "Use the Wald test"
        if errors.comes_from_fit:
            remedy += ', or set the robust errors of the fit aside with vcov="model"'
        raise ArgumentError(f"A test that compares likelihoods has no robust form. {remedy}.")
    if model.random_effects and errors.dispersion is None:
        return 1.0  # any residual variance is one of its parameters
    return dispersion_of(model, errors.dispersion)


def df_of_dispersion(model: Model, errors: ErrorChoice) -> float:
    """The denominator's degrees of freedom in an F test; infinite where the dispersion is known."""
    if errors.dispersion is None:
        is_estimated = model.family.estimates_dispersion
    else:
        is_estimated = isinstance(errors.dispersion, str)
    return model.df.error if is_estimated else np.inf


def estimates_variance_anew(model: Model, errors: ErrorChoice) -> bool:
    """Whether each fit of a comparison has its own variance, as a normal model's has unless one is given."""
    density = model.family.density
    return density is not None and density.is_normal and errors.dispersion is None and not model.random_effects


def terms_containing(model: Model, term: Term) -> list[Term]:
    """The higher-order terms that marginality ties to this one, as a:b is tied to a."""
    in_same_part = [other for other in model.parameters.terms if other.predictor == term.predictor]
    return [other for other in in_same_part if set(term.key) < set(other.key)]


@dataclass
class SubmodelPair:
    """A small model inside a large one, both with columns of `model`."""

    model: Model
    small: Solution
    large: Solution

    @property
    def df(self) -> int:
        parameters = self.model.parameters
        return parameters.rank_of(self.large) - parameters.rank_of(self.small)

    @property
    def likelihood_ratio(self) -> float:
        """The statistic at a dispersion of 1."""
        if not self.df:
            return 0.0
        return fall_in_objective(self.model, self.small.objective, self.large.objective)

    @property
    def score_statistic(self) -> float:
        """Rao's, at a dispersion of 1."""
        if not self.df or np.isnan(self.small.objective):
            return np.nan
        small = self.small
        if self.model.solution.separation and not small.separation:
            small = at_its_limit(self.model, small).solution
        columns = np.union1d(self.large.estimated, np.flatnonzero(small.beta))
        direction = small.separation.direction if small.separation else None
        _, step = scoring_step(self.model, small.beta, columns, direction)
        return step.decrement


def fall_in_objective(model: Model, small: float, large: float) -> float:
    """From the objective of a `small` model to that of a `large` one: never negative, and 0 for rounding."""
    fall = small - large
    if fall < -_CLEARLY_LOWER and model.maxima:
        warn(
            "A larger model's highest finite maximum is below the fit of a smaller one, so their likelihood-ratio "
            "statistic is given as 0. The data say little about the zero part; simplify it."
        )
    return 0.0 if fall <= _ROUNDING * abs(large) else fall


def printed_objective(model: Model, solution: Solution) -> float:
    """The deviance of a solution of the model's design, or where it has none -2 log-likelihood."""
    if not (model.objective_is_deviance and model.glm):
        return solution.objective
    return model.glm.deviance if solution is model.solution else model.glm.without_rounding(solution.objective)
