"""What the tests of a model's distribution share: their preconditions, and the form of their result."""

import numpy as np

from poisreg.diagnostics.influence import SATURATED
from poisreg.diagnostics.tails import Tails
from poisreg.errors import ArgumentError
from poisreg.families.distribution import Distribution
from poisreg.models.model import Model
from poisreg.report.printouts import TestResult

_DIRECTIONS = {"greater": "more", "less": "less", "two.sided": "more or less"}


def count_distribution(model: Model, purpose: str) -> Distribution:
    if model.distribution is None:
        raise ArgumentError(
            f"{purpose} needs a distribution of counts, which the {model.family.name} family does not give. "
            "Use poisson, glm_nb(), zeroinfl() or hurdle()."
        )
    return model.distribution


def require_observations(model: Model) -> None:
    """Refuse a fit with no more observations than parameters, not counting the rows at their limit."""
    if model.df.observations <= 0:
        raise ArgumentError(SATURATED)


def z_test(name: str, z: float, tails: Tails, alternative: str, remarks: list[str]) -> TestResult:
    direction = f"Alternative: {_DIRECTIONS[alternative]} than the model allows"
    return TestResult(name, "z", z, np.nan, tails.p_value(alternative), [*remarks, direction])
