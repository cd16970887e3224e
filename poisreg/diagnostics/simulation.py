"""New responses drawn from a fitted model."""

from numbers import Integral
from typing import TypeAlias

import numpy as np
import pandas as pd

from poisreg import limits
from poisreg.arrays import Floats
from poisreg.errors import ArgumentError
from poisreg.frame.weights import WeightMeaning
from poisreg.models.model import Model
from poisreg.models.observations import Observations
from poisreg.models.random_effects import with_group_effects
from poisreg.progress import progress

Seed: TypeAlias = int | np.random.Generator | None


def generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ArgumentError(f"seed must be a whole number from 0 up, or a NumPy Generator, not {seed!r}.") from None


def simulate(model: Model, draws: int, seed: Seed, has_new_groups: bool = False) -> pd.DataFrame:
    """Responses of the kind that was fitted: a share of the row's trials, a rate at its exposure, or one count.

    With `has_new_groups`, a mixed model's effects are drawn anew for each column of responses.
    """
    if not (isinstance(draws, Integral) and draws > 0):
        raise ArgumentError(f"nsim must be a positive whole number, not {draws!r}.")
    if model.family.density is None:
        raise ArgumentError(f"The {model.family.name} family has no distribution to draw from.")
    rows = model.frame.in_memory("simulate()")
    random = generator(seed)
    # The draws and the frame that is made of them exist at once.
    limits.require_memory(2.0 * draws * model.frame.nobs, "That simulation", "Use a smaller nsim.")

    in_fitted_groups = model.observations(rows.block)

    def observations() -> Observations:
        if has_new_groups and model.random_effects:
            return model.observations(with_group_effects(rows.block, model.random_effects.draw(random)))
        return in_fitted_groups

    responses = np.array([_draw(model, observations(), random) for _ in progress(range(draws), "Simulating")])
    if model.frame.weight_meaning is WeightMeaning.EXPOSURES:
        responses /= rows.block.row_weights()
    names = [f"sim_{number}" for number in range(1, draws + 1)]
    return pd.DataFrame(rows.selection.labelled(responses.T, names))


def _draw(model: Model, observations: Observations, random: np.random.Generator) -> Floats:
    """One response for each row."""
    if model.distribution and model.frame.has_counts:
        return model.distribution.draw(random, observations.eta)
    assert model.family.density
    mean = model.moments(observations.eta).mean
    return model.family.density.draw(random, mean, observations.precisions, model.dispersion)
