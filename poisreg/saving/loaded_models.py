"""Each class of model without its rows. What a fit would compute from them, these have from the file."""

from dataclasses import dataclass, field
from functools import cached_property

from poisreg.arrays import Floats
from poisreg.engine.inverse import Inverse
from poisreg.inference.robust import Sandwich
from poisreg.models.absorbed import AbsorbedLevels
from poisreg.models.counts import CountModel
from poisreg.models.degrees_of_freedom import DegreesOfFreedom
from poisreg.models.glm import GlmModel
from poisreg.models.linear import LinearModel
from poisreg.models.linear_mixed import LinearMixedModel, Sensitivity
from poisreg.models.mixed import MixedModel
from poisreg.models.model import Model
from poisreg.models.negative_binomial import NegativeBinomialModel
from poisreg.models.parameters import Parameters
from poisreg.models.random_effects import RandomEffects
from poisreg.saving.absorbed import LevelFigures, RecordedLevels
from poisreg.saving.no_rows import RecordedDegreesOfFreedom


@dataclass(eq=False)
class RecordedFigures:
    dispersion: float
    likeliest_dispersion: float
    df_residual: int
    df_error: int
    df_observations: float
    count_range: tuple[float, float]
    column_means: Floats
    levels: LevelFigures | None = None
    # Robust errors, by the inverse information that they rest on. With absorbed levels there is a second one.
    sandwiches: dict[Inverse, Sandwich] = field(default_factory=dict)


@dataclass(eq=False, kw_only=True)
class LoadedModel(Model):
    recorded: RecordedFigures

    def __post_init__(self) -> None:
        self.default_sandwich = self.recorded.sandwiches.get(self.solution.inverse)

    @cached_property
    def parameters(self) -> Parameters:
        parameters = super().parameters
        parameters.column_means = self.recorded.column_means
        return parameters

    @cached_property
    def absorbed(self) -> AbsorbedLevels | None:
        return RecordedLevels(self, self.recorded.levels) if self.recorded.levels else None

    @cached_property
    def df(self) -> DegreesOfFreedom:
        recorded = self.recorded
        return RecordedDegreesOfFreedom(super().df, recorded.df_residual, recorded.df_error, recorded.df_observations)

    @cached_property
    def dispersion(self) -> float:
        return self.recorded.dispersion

    @cached_property
    def likeliest_dispersion(self) -> float:
        return self.recorded.likeliest_dispersion

    @cached_property
    def count_range(self) -> tuple[float, float]:
        return self.recorded.count_range


class LoadedGlm(LoadedModel, GlmModel): ...


class LoadedLinearModel(LoadedModel, LinearModel): ...


class LoadedNegativeBinomial(LoadedModel, NegativeBinomialModel): ...


class LoadedCountModel(LoadedModel, CountModel): ...


@dataclass(eq=False, kw_only=True)
class LoadedMixedModel(LoadedModel, MixedModel):
    recorded_effects: RandomEffects

    @cached_property
    def random_effects(self) -> RandomEffects:
        return self.recorded_effects


@dataclass(eq=False, kw_only=True)
class LoadedLinearMixedModel(LoadedMixedModel, LinearMixedModel):
    recorded_sensitivity: Sensitivity

    @cached_property
    def sensitivity(self) -> Sensitivity:
        return self.recorded_sensitivity
