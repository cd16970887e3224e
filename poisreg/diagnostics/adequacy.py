"""What the diagnostics share: the fits that they refuse, and the form of a test's result."""

import numpy as np

from poisreg.diagnostics.skewed_tails import TailAreas
from poisreg.errors import ArgumentError, choose
from poisreg.families.distribution import Distribution
from poisreg.models.model import Model
from poisreg.report.printouts import TestResult

SATURATED = "The fit is saturated: with no residual degrees of freedom, nothing is left to test."
ALLOWS_FOR_SKEWNESS = "The p-value allows for skewness, so it is not the normal tail of z."

_ALTERNATIVE_IN_WORDS = {"greater": "more", "less": "less", "two.sided": "more or less"}


def require_residual_df(model: Model) -> None:
    """Refuse a fit with no more rows than parameters, not counting the rows at their limit."""
    if model.df.error <= 0:
        raise ArgumentError(SATURATED)


def require_observations(model: Model) -> None:
    """As `require_residual_df`, but with each row counted as often as its frequency says."""
    if model.df.observations <= 0:
        raise ArgumentError(SATURATED)


def count_distribution(model: Model, purpose: str) -> Distribution:
    """The fit's distribution of counts. A fit with none is refused, with advice that suits its response."""
    if model.distribution is not None:
        return model.distribution
    if _response_is_a_count(model):
        advice = "Use poisson, glm_nb(), zeroinfl() or hurdle()."
    else:
        advice = "None suits this response, so judge the fit with check(), plot() and its Pearson residuals."
    raise ArgumentError(
        f"{purpose} needs a distribution of counts, which the {model.family.name} family does not give. {advice}"
    )


def _response_is_a_count(model: Model) -> bool:
    """Whether a model for counts could take this fit's place."""
    if model.family.is_for_counts:
        return model.frame.has_counts
    if model.family.is_proportion:
        return False
    return not model.frame.blocks.reduce(lambda block: np.count_nonzero((block.y < 0) | (block.y % 1 != 0)))


def read_alternative(alternative: object) -> str:
    """R's "greater", "less" or "two.sided". The last may also be spelled with a hyphen or an underscore."""
    spelled_as_in_r = str(alternative).replace("-", ".").replace("_", ".")
    return choose("alternative", spelled_as_in_r, tuple(_ALTERNATIVE_IN_WORDS))


def z_test(title: str, z: float, tails: TailAreas, alternative: str, remarks: list[str]) -> TestResult:
    direction = f"Alternative: {_ALTERNATIVE_IN_WORDS[alternative]} than the model allows"
    return TestResult(title, "z", z, np.nan, tails.p_value(alternative), [*remarks, direction])
