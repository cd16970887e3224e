"""Points out an offset that is an exposure whose log was forgotten, on the evidence of its values and the response."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.sums import Largest, Smallest
from poisreg.engine.control import Control
from poisreg.engine.likelihoods import GlmLikelihood
from poisreg.engine.maximise import R_ITERATIONS, maximise_by_irls
from poisreg.engine.problem import Problem
from poisreg.errors import warn
from poisreg.families.family import Family
from poisreg.families.links import LOG
from poisreg.formula.calls import takes_log
from poisreg.formula.syntax import FunctionCall
from poisreg.formula.terms import inside_offset
from poisreg.frame.model_frame import ModelFrame

_IMPLAUSIBLE_RANGE = 25.0  # of logs, whose exposures would differ by a factor of 7e10
_LARGEST_ROUND_LOG = 25.0  # past it, every exponential is a round number in floating point
_ROUND_DECIMALS = 2  # exposures are seldom recorded with more
_ROUNDING = 1e-14  # of exp(log(t)), relative to t
_NO_EXPOSURE = 1e-12  # stands in for an exposure of zero, which has no log
# Falls in the scaled deviance that chance hardly ever gives. Whole numbers are seldom logs, so they need less.
_DECISIVE_FALL = 20.0
_CLEAR_FALL = 10.0
_ROUGH_FIT = Control(epsilon=1e-4, maxit=R_ITERATIONS)  # the deviance is needed to about 1


class _OffsetSums(NamedTuple):
    low: Smallest
    high: Largest
    fractions: int  # rows where the offset is no whole number
    unround_exponentials: int  # rows where it is not the log of a round number
    events_at_zero: int  # rows with events where it is 0, which no exposure would be
    # What the log-likelihoods of two Poisson models with only an intercept need: with the offset, and with its log.
    events: float
    events_times_change: float
    exponentials: float
    offsets: float

    @property
    def log_fits_better_alone(self) -> bool:
        return self.events_times_change + self.events * np.log(self.exponentials / self.offsets) > 0


def warn_of_forgotten_log(frame: ModelFrame) -> None:
    spec = frame.spec
    exposure = spec.extras.get("exposure")
    if isinstance(exposure, FunctionCall) and exposure.function in ("log", "np.log") and spec.direct_exposure is None:
        warn(f"exposure= takes the log itself, so {exposure.label} is logged twice. Pass it as offset= instead.")
    if len(spec.offsets["mean"]) != 1 or not spec.family or spec.family.link != LOG:
        return
    (offset,) = spec.offsets["mean"]
    if takes_log(offset):
        return
    sums = frame.blocks.reduce(_offset_sums)
    if _is_an_exposure(sums, frame, spec.family):
        written = inside_offset(offset)
        warn(
            f"The offset {written.label} runs from {sums.low:.4g} to {sums.high:.4g}, like an exposure rather than "
            "its log. An offset is added on the log scale: write offset(log(...)), or pass it as exposure=."
        )


def _is_an_exposure(offset: _OffsetSums, frame: ModelFrame, family: Family) -> bool:
    if offset.low < 0 or offset.low == offset.high or offset.events_at_zero or not offset.unround_exponentials:
        return False
    are_shares = offset.high == 1 and offset.fractions  # of a year, say: a log is exactly 1 only for e
    if are_shares or offset.high - offset.low > _IMPLAUSIBLE_RANGE:
        return True
    # This spares most correct offsets the fits below. It proves nothing, since the predictors may be its cause.
    if not offset.log_fits_better_alone:
        return False

    with_log = _deviance(frame, family, frame.blocks.changed(_with_log_of_offset))
    dispersion = with_log / max(frame.nobs - frame.columns.design.size, 1)
    if not family.estimates_dispersion or family.is_for_counts:
        dispersion = max(dispersion, 1.0)
    fall = _deviance(frame, family, frame.blocks) - with_log
    if not offset.fractions:
        return fall > _CLEAR_FALL * dispersion
    if not fall > _DECISIVE_FALL * dispersion:
        return False
    # The log of a true log hardly varies, and so fits better too where counts rise far less than their exposure.
    # That of a true exposure also fits better than no offset at all.
    without_offset = _deviance(frame, family, frame.blocks.changed(lambda block: replace(block, offsets={})))
    return without_offset - with_log > _CLEAR_FALL * dispersion


def _log_of(exposure: Floats) -> Floats:
    return np.log(np.maximum(exposure, _NO_EXPOSURE))


def _with_log_of_offset(block: Block) -> Block:
    return replace(block, offsets={"mean": _log_of(block.offsets["mean"])})


def _offset_sums(block: Block) -> _OffsetSums:
    offset = block.offsets["mean"]
    exponentials = np.exp(offset)
    is_round = np.abs(np.round(exponentials, _ROUND_DECIMALS) - exponentials) < _ROUNDING * exponentials
    events = block.weighted(block.y)
    return _OffsetSums(
        low=Smallest(offset.min()),
        high=Largest(offset.max()),
        fractions=int(np.count_nonzero(offset % 1)),
        unround_exponentials=int(np.count_nonzero(~is_round | (offset > _LARGEST_ROUND_LOG))),
        events_at_zero=int(np.count_nonzero(events[offset == 0])),
        events=events.sum(),
        events_times_change=float(events @ (_log_of(offset) - offset)),
        exponentials=block.weighted(exponentials).sum(),
        offsets=block.weighted(offset).sum(),
    )


def _deviance(frame: ModelFrame, family: Family, blocks: Blocks) -> float:
    """Of a rough fit of the mean's terms."""
    design = frame.columns.design.alone("mean")
    problem = Problem(blocks, design, GlmLikelihood(family))
    solution = maximise_by_irls(problem, design.columns, np.zeros(design.size), _ROUGH_FIT)
    return solution.objective if solution else np.inf
