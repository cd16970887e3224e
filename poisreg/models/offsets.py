"""Points out an offset that is an exposure whose log was forgotten, on the evidence of its values and the response."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.sums import Largest
from poisreg.engine.control import Control
from poisreg.engine.likelihoods import GlmLikelihood
from poisreg.engine.maximise import maximise_by_irls
from poisreg.engine.problem import Problem
from poisreg.errors import warn
from poisreg.families.family import Family
from poisreg.formula.calls import takes_log
from poisreg.formula.syntax import FunctionCall
from poisreg.frame.model_frame import ModelFrame

_IMPLAUSIBLE_RANGE = 25.0  # of logs, whose exposures would differ by a factor of 7e10
_LARGEST_ROUND_LOG = 25.0  # past it, every exponential is a round number in floating point
_ROUNDING = 1e-14  # of exp(log(t)), relative to t
_NO_EXPOSURE = 1e-12  # stands in for an exposure of zero, which has no log
# Falls in the scaled deviance that show the log to fit better. Whole numbers are seldom logs, so they need less.
_DECISIVE_FALL = 20.0
_DECISIVE_FALL_FOR_WHOLE_NUMBERS = 10.0
_ROUGH_FIT = Control(epsilon=1e-4, maxit=25)


class _OffsetSummary(NamedTuple):
    low: float
    high: float
    is_whole: bool
    is_log_of_round_numbers: bool
    has_events_at_zero: bool
    log_fits_better_alone: bool  # in a Poisson model with nothing else but an intercept


def warn_of_forgotten_log(frame: ModelFrame) -> None:
    spec = frame.spec
    exposure = spec.extras.get("exposure")
    if isinstance(exposure, FunctionCall) and exposure.function in ("log", "np.log") and spec.multiplier is None:
        warn(f"exposure= takes the log itself, so {exposure.label} is logged twice. Pass it as offset= instead.")
    if len(spec.offsets["mean"]) != 1 or not spec.family or spec.family.link.name != "log":
        return
    (node,) = spec.offsets["mean"]
    if takes_log(node):
        return
    offset = _summarise(frame.blocks)
    if _is_an_exposure(offset, frame, spec.family):
        written = node.children[0] if isinstance(node, FunctionCall) and node.function == "offset" else node
        warn(
            f"The offset {written.label} runs from {offset.low:.4g} to {offset.high:.4g}, like an exposure rather than "
            "its log. An offset is added on the log scale: write offset(log(...)), or pass it as exposure=."
        )


def _is_an_exposure(offset: _OffsetSummary, frame: ModelFrame, family: Family) -> bool:
    if offset.low < 0 or offset.low == offset.high or offset.has_events_at_zero or offset.is_log_of_round_numbers:
        return False
    are_shares = offset.high == 1 and not offset.is_whole  # of a year, say: a log is exactly 1 only for e
    if are_shares or offset.high - offset.low > _IMPLAUSIBLE_RANGE:
        return True
    # That alone may come from the predictors, as where the smallest age groups have the highest rates.
    if not offset.log_fits_better_alone:
        return False
    return _fall_in_deviance(frame, family) > (_DECISIVE_FALL_FOR_WHOLE_NUMBERS if offset.is_whole else _DECISIVE_FALL)


def _logged(block: Block) -> Block:
    return replace(block, offsets={"mean": np.log(np.maximum(block.offsets["mean"], _NO_EXPOSURE))})


def _summarise(blocks: Blocks) -> _OffsetSummary:
    def visit(block: Block) -> list[Any]:
        offset = block.offsets["mean"]
        exponentials = np.exp(offset)
        is_round = np.abs(np.round(exponentials, 2) - exponentials) < _ROUNDING * exponentials
        events = block.weighted(block.y)
        extremes = [Largest(-offset.min()), Largest(offset.max())]
        counts = [
            np.count_nonzero(offset % 1),
            np.count_nonzero(~is_round | (offset > _LARGEST_ROUND_LOG)),
            np.count_nonzero(events[offset == 0]),
        ]
        sums = [
            events.sum(),
            events @ (_logged(block).offsets["mean"] - offset),
            block.weighted(exponentials).sum(),
            block.weighted(offset).sum(),
        ]
        return [extremes, counts, sums]

    extremes, counts, sums = blocks.reduce(visit)
    minus_low, high = extremes
    fractions, not_round, events_at_zero = counts
    events, change_in_offsets, sum_of_exponentials, sum_of_offsets = sums
    gain_in_loglik = change_in_offsets + events * np.log(sum_of_exponentials / sum_of_offsets)
    return _OffsetSummary(
        low=-minus_low,
        high=high,
        is_whole=not fractions,
        is_log_of_round_numbers=not not_round,
        has_events_at_zero=bool(events_at_zero),
        log_fits_better_alone=bool(gain_in_loglik > 0),
    )


def _fall_in_deviance(frame: ModelFrame, family: Family) -> float:
    """How much better the model fits with the log of its offset, in units of the dispersion."""
    design = frame.columns.design.alone("mean")

    def deviance(blocks: Blocks) -> float:
        problem = Problem(blocks, design, GlmLikelihood(family))
        solution = maximise_by_irls(problem, design.columns, np.zeros(design.size), _ROUGH_FIT)
        return solution.objective if solution else np.inf

    with_log = deviance(frame.blocks.changed(_logged))
    dispersion = with_log / max(frame.nobs - design.size, 1)
    if not family.estimates_dispersion or family.is_for_counts:
        dispersion = max(dispersion, 1.0)
    return float(np.divide(deviance(frame.blocks) - with_log, dispersion))
