"""What the coefficients of each part of a model act on: a mean, a rate, odds, or a function of one of these."""

from typing import NamedTuple

from poisreg.effects.expressions import exposure_inside
from poisreg.families.links import Link, Power
from poisreg.families.truncated import ZeroTruncated
from poisreg.families.two_part import TwoPart
from poisreg.models.model import Model
from poisreg.predictors import Predictor

_FUNCTION_NAMES = {"sqrt": "square root", "1/mu^2": "inverse square", "cloglog": "complementary log-log"}


class Scale(NamedTuple):
    quantity: str
    is_ratio: bool  # exp(coefficient) multiplies the quantity; otherwise the coefficient is added to it
    where: str = ""  # names the part, if there are two


def predictor_scales(model: Model) -> dict[Predictor, Scale]:
    """One for each part of the formula."""
    counts = model.distribution
    response = str(model.frame.spec.formula.response)
    if model.family.is_proportion:
        scale = _probability_scale(model.family.link, _success(model, response))
    else:
        scale = _mean_scale(model.family.link, _mean_in_words(model, response))
    if not isinstance(counts, TwoPart):
        return {"mean": scale}
    event = f"a positive {response}" if counts.is_hurdle else "an excess zero"
    zero_scale = _probability_scale(counts.zero_link, event)
    return {"mean": scale._replace(where=" in the count part"), "zero": zero_scale._replace(where=" in the zero part")}


def _mean_in_words(model: Model, response: str) -> str:
    spec = model.frame.spec
    offsets = spec.offsets["mean"]
    has_log_exposure = model.family.link.name == "log" and any(exposure_inside(offset) for offset in offsets)
    if spec.multiplier or has_log_exposure:
        words = f"the rate of {response} (its expected value per unit of exposure)"
    elif offsets:
        words = f"the expected {response} at a given offset"
    else:
        words = f"the expected {response}"
    if isinstance(model.distribution, TwoPart | ZeroTruncated):
        words += (
            " among rows that are not excess zeros" if model.distribution.is_inflated else " before truncation at zero"
        )
    return words


def _success(model: Model, response: str) -> str:
    if levels := model.frame.formula_state.response_levels(response):
        return f"{response} = {levels[1]}" if len(levels) == 2 else f"{response} other than {levels[0]}"
    return "success" if response.startswith("cbind(") else response


def _probability_scale(link: Link, event: str) -> Scale:
    if link.name == "logit":
        return Scale(f"the odds of {event}", is_ratio=True)
    if link.name == "cloglog":
        return Scale(f"the cumulative hazard of {event}", is_ratio=True)
    return _mean_scale(link, f"the probability of {event}")


def _mean_scale(link: Link, mean: str) -> Scale:
    if link.name in ("log", "identity"):
        return Scale(mean, is_ratio=link.name == "log")
    if isinstance(link, Power) and link.name.startswith("mu^"):
        return Scale(f"the power {link.name.removeprefix('mu^')} of {mean}", is_ratio=False)
    return Scale(f"the {_FUNCTION_NAMES.get(link.name, link.name)} of {mean}", is_ratio=False)
