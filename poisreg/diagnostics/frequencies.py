"""The fitted distribution against the data: expected frequencies, quantile residuals and simulation."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from poisreg import limits
from poisreg.design.block import Block
from poisreg.design.source import Largest, over_blocks
from poisreg.diagnostics.adequacy import count_distribution
from poisreg.errors import ArgumentError
from poisreg.fitting.model import Model
from poisreg.progress import progress

_MOST_BY_DEFAULT = 1000
_MOST_COUNTS = 100_000


def read_counts(model: Model, at: Any) -> list[int]:
    """The counts asked for; by default 0 up to the largest observed."""
    if at is None:
        highest = model.sample.source.reduce(lambda block: Largest(block.y.max()))
        return list(range(int(min(highest, _MOST_BY_DEFAULT)) + 1))
    try:
        if isinstance(at, range) and len(at) > _MOST_COUNTS:
            raise ValueError
        counts = np.array(at, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        counts = np.empty(0)
    if counts.ndim > 1 or not 0 < len(counts) <= _MOST_COUNTS or not ((counts >= 0) & (counts % 1 == 0)).all():
        raise ArgumentError(f"at must be whole numbers from 0 up, as in range(5), and at most {_MOST_COUNTS:,}.")
    return [int(count) for count in counts]


def count_table(model: Model, at: Any) -> pd.DataFrame:
    distribution, counts = count_distribution(model, "count_table()"), read_counts(model, at)

    def visit(block: Block) -> np.ndarray:
        etas, rows = model.predictors(block), []
        for count in counts:
            chances = np.exp(distribution.log_probability(np.array([count], float), etas))
            rows.append([block.weighted(values).sum() for values in (block.y == count, chances)])
        return np.array(rows)

    totals = model.sample.source.reduce(visit)
    return pd.DataFrame(totals, pd.Index(counts, name="count"), ["observed", "expected"])


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ArgumentError(f"seed must be a whole number from 0 up, or a NumPy Generator, not {seed!r}.") from None


def quantile_residuals(model: Model, seed: Any) -> pd.Series:
    """Dunn and Smyth's (1996): standard normal if the model is right."""
    distribution = count_distribution(model, "The quantile residual")
    packed = model.sample.in_memory("Drawing quantile residuals")

    def visit(block: Block, uniform: np.ndarray) -> np.ndarray:
        etas, y = model.predictors(block), block.y
        own = distribution.log_probability(y, etas)
        below = np.where(y >= 1, distribution.at_most(np.maximum(y - 1, 0), etas), 0)
        # Each tail is taken from its own end, on the log scale, so that outliers stay finite.
        tails = np.logaddexp(np.log(below), np.log(uniform) + own)
        far = tails > np.log(0.999)
        above = distribution.exceeds(y[far], [eta[far] for eta in etas])
        tails[far] = np.logaddexp(np.log(above), np.log1p(-uniform[far]) + own[far])
        return np.asarray(special.ndtri_exp(np.minimum(tails, -1e-17)) * np.where(far, -1, 1))

    columns = [packed.block, generator(seed).random(model.nobs)]
    return packed.labelled(np.concatenate(list(over_blocks(visit, columns, 0, model.sample.threads))), "residual")


def simulate(model: Model, draws: int, seed: Any) -> pd.DataFrame:
    if not (isinstance(draws, Integral) and draws > 0):
        raise ArgumentError(f"nsim must be a positive whole number, not {draws!r}.")
    density, distribution = model.family.density, model.counts
    if density is None:
        raise ArgumentError(f"The {model.family.name} family has no distribution to draw from.")
    packed, random = model.sample.in_memory("simulate()"), generator(seed)
    limits.require_memory(2.0 * draws * model.nobs, "That simulation", "Use a smaller nsim.")
    etas, weights = model.predictors(packed.block.gathered()), packed.block.row_weights()
    mean = model.moments(etas)[0]
    found = [
        distribution.draw(random, etas) if distribution else density.draw(random, mean, weights, model.dispersion)
        for _ in progress(range(draws), "Simulating")
    ]
    return packed.labelled(np.array(found).T, [f"sim_{number + 1}" for number in range(draws)])
