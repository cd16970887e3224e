"""What the coefficients of each linear predictor act on: a mean, a rate, odds, or a function of one of these."""

from typing import NamedTuple

from poisreg.effects.expressions import exposure_inside
from poisreg.families.links import Link
from poisreg.models.model import Model
from poisreg.predictors import Predictor

_LINKS_IN_WORDS = {"sqrt": "square root", "1/mu^2": "inverse square", "cloglog": "complementary log-log"}


class EffectScale(NamedTuple):
    """What a change in one linear predictor acts on."""

    quantity: str  # such as "the expected y"
    is_ratio: bool  # exp(change) multiplies the quantity; otherwise the change is added to it
    where: str = ""  # such as " in the zero part", for a model with two parts

    @property
    def verb(self) -> str:
        return "multiplies" if self.is_ratio else "changes"


def predictor_scales(model: Model) -> dict[Predictor, EffectScale]:
    """The scale of each predictor that the formula gives terms."""
    response = str(model.frame.spec.formula.response)
    if model.family.is_proportion:
        mean_scale = _probability_scale(model.family.link, _success_in_words(model, response))
    else:
        mean_scale = _mean_scale(model.family.link, _mean_in_words(model, response))
    distribution = model.distribution
    if distribution is None or "zero" not in distribution.predictors:
        return {"mean": mean_scale}
    zero_scale = _probability_scale(distribution.links["zero"], _zero_part_event(model))
    return {
        "mean": mean_scale._replace(where=" in the count part"),
        "zero": zero_scale._replace(where=" in the zero part"),
    }


def part_in_words(model: Model, part: Predictor) -> str:
    """What one part of a two-part or truncated model gives."""
    if part == "zero":
        return f"the zero part: the probability of {_zero_part_event(model)}"
    return f"the count part: the expected {model.frame.spec.formula.response}{_count_part_condition(model)}"


def part_on_axis(model: Model, part: Predictor) -> str:
    """The same in a few words."""
    if part == "zero":
        return f"Probability of {_zero_part_event(model)}"
    return f"{model.frame.spec.formula.response} (count part)"


def _zero_part_event(model: Model) -> str:
    return f"a positive {model.frame.spec.formula.response}" if model.is_hurdle else "an excess zero"


def _count_part_condition(model: Model) -> str:
    """What sets the mean of a count part apart from that of the response; empty for other models."""
    if model.is_inflated:
        return " among rows that are not excess zeros"
    if model.distribution and model.distribution.is_truncated:
        return " before truncation at zero"
    return ""


def _mean_in_words(model: Model, response: str) -> str:
    """The mean that the link is applied to."""
    spec = model.frame.spec
    offsets = spec.offsets["mean"]
    has_log_exposure = model.family.link.name == "log" and any(exposure_inside(offset) for offset in offsets)
    if spec.direct_exposure or has_log_exposure:
        words = f"the rate of {response} (its expected value per unit of exposure)"
    elif offsets:
        words = f"the expected {response} at a given offset"
    else:
        words = f"the expected {response}"
    return words + _count_part_condition(model)


def _success_in_words(model: Model, response: str) -> str:
    """The event whose probability is modelled. As in R, every level of a factor but the first is a success."""
    if levels := model.frame.formula_state.response_levels(response):
        return f"{response} = {levels[1]}" if len(levels) == 2 else f"{response} other than {levels[0]}"
    return "success" if response.startswith("cbind(") else response


def _probability_scale(link: Link, event: str) -> EffectScale:
    if link.name == "logit":
        return EffectScale(f"the odds of {event}", is_ratio=True)
    if link.name == "cloglog":
        return EffectScale(f"the cumulative hazard of {event}", is_ratio=True)
    return _mean_scale(link, f"the probability of {event}")


def _mean_scale(link: Link, mean: str) -> EffectScale:
    if link.name in ("log", "identity"):
        return EffectScale(mean, is_ratio=link.name == "log")
    if link.name.startswith("mu^"):
        return EffectScale(f"the power {link.name.removeprefix('mu^')} of {mean}", is_ratio=False)
    return EffectScale(f"the {_LINKS_IN_WORDS.get(link.name, link.name)} of {mean}", is_ratio=False)
