"""The one place that reads `random=`. Code below results/ sees only a model that predicts for the chosen groups."""

from poisreg.errors import ArgumentError, choose
from poisreg.frame.spec import GroupChoice
from poisreg.inference.covariance import Covariance
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.mixed_covariance import require_errors_of_random_part
from poisreg.models.model import Model

_GROUP_CHOICES: tuple[GroupChoice, ...] = ("fitted", "zero", "average")


def for_groups(model: Model, random: object, default: GroupChoice) -> Model:
    if random is None:
        return model.for_groups(default)
    if not model.random_effects:
        raise ArgumentError("This model has no random effects, as fits of glmer() and lmer() have. Leave out random=.")
    return model.for_groups(choose("random", random, _GROUP_CHOICES))


def with_covariance(
    model: Model, random: object, default: GroupChoice, errors: ErrorChoice
) -> tuple[Model, Covariance]:
    """The model for the chosen groups, and the covariance for the errors of its means."""
    model = for_groups(model, random, default)
    covariance = chosen_covariance(model, errors)
    require_errors_of_random_part(model, covariance)
    return model, covariance
