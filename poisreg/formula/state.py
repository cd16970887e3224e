"""What a formula learns from the rows of a fit, kept so that new rows are treated alike.

`scale(x)` must centre new rows on the fit's mean, `bs(x, 5)` must keep its knots, and a factor its levels. R keeps
such things in a model's `predvars` and `xlevels`. Here they are plain data, in a `FormulaState`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from poisreg.arrays import Floats, merged_triangle
from poisreg.formula.values import Factor, without_missing

Summary = TypeVar("Summary")

# A name is a column of the data, a vector from `env` with a value for each row, or a constant such as pi.
Origin: TypeAlias = Literal["column", "outside vector", "constant"]


class Categories(NamedTuple):
    """How a column held its labels. Plain text has no levels of its own."""

    is_text: bool
    levels: tuple[str, ...] = ()
    ordered: bool = False

    @classmethod
    def of(cls, factor: Factor) -> "Categories":
        if factor.is_text:
            return cls(is_text=True)
        return cls(is_text=False, levels=factor.levels, ordered=factor.ordered)


class SampleMoments(NamedTuple):
    """The count, mean, sum of squares and range of the values that are not missing."""

    size: int
    missing: int
    mean: float
    squares: float  # about the mean
    low: float
    high: float

    @classmethod
    def of(cls, values: Floats) -> "SampleMoments":
        present = without_missing(values)
        missing = len(values) - len(present)
        if not len(present):
            return cls(size=0, missing=missing, mean=0.0, squares=0.0, low=np.inf, high=-np.inf)
        mean = present.mean()
        squares = np.square(present - mean).sum()
        return cls(len(present), missing, mean, squares, present.min(), present.max())

    def merged(self, other: "SampleMoments") -> "SampleMoments":
        """The moments of both sets of values together, by the update of Chan, Golub and LeVeque (1979)."""
        size = self.size + other.size
        difference = other.mean - self.mean
        share = other.size / max(size, 1)
        return SampleMoments(
            size=size,
            missing=self.missing + other.missing,
            mean=self.mean + difference * share,
            squares=self.squares + other.squares + difference**2 * share * self.size,
            low=min(self.low, other.low),
            high=max(self.high, other.high),
        )

    def variance(self, ddof: int = 1) -> float:
        return self.squares / (self.size - ddof) if self.size > ddof else np.nan


@dataclass
class RowSummaries:
    """The summaries that can be taken on each partition of the rows and then merged, by the label of the call."""

    moments: dict[str, SampleMoments] = field(default_factory=dict)
    present_levels: dict[str, frozenset[str]] = field(default_factory=dict)
    triangles: dict[str, Floats] = field(default_factory=dict)  # for poly(): the R of the QR of the powers

    def __bool__(self) -> bool:
        return bool(self.moments or self.present_levels or self.triangles)

    def copy(self) -> "RowSummaries":
        return RowSummaries(self.moments.copy(), self.present_levels.copy(), self.triangles.copy())

    def update(self, other: "RowSummaries") -> None:
        """Take in further summaries of the same rows."""
        self.moments.update(other.moments)
        self.present_levels.update(other.present_levels)
        self.triangles.update(other.triangles)

    def merged(self, other: "RowSummaries") -> "RowSummaries":
        """The summaries of these rows and of other rows together."""
        return RowSummaries(
            merged_by_key(self.moments, other.moments, SampleMoments.merged),
            merged_by_key(self.present_levels, other.present_levels, frozenset.union),
            merged_by_key(self.triangles, other.triangles, merged_triangle),
        )


def merged_by_key(
    first: dict[str, Summary], second: dict[str, Summary], merge: Callable[[Summary, Summary], Summary]
) -> dict[str, Summary]:
    """The entries of both dicts, merged where both have the key."""
    in_both = {label: merge(first[label], second[label]) for label in first if label in second}
    return first | second | in_both


@dataclass
class FormulaState:
    """It starts empty, and fills as the formula is evaluated. What it holds already is used, and not learnt again."""

    # By the name of a column:
    origins: dict[str, Origin] = field(default_factory=dict)
    widths: dict[str, int] = field(default_factory=dict)  # 1, unless it is a matrix
    categories: dict[str, Categories] = field(default_factory=dict)  # only for text and factors
    time_zones: dict[str, tzinfo | None] = field(default_factory=dict)  # only for dates

    # By the label of a call, such as "bs(x, df = 5)":
    summaries: RowSummaries = field(default_factory=RowSummaries)
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of the factor that it makes, in order
    quantiles: dict[str, Floats] = field(default_factory=dict)  # a spline's knots, a median or a trimmed mean
    polynomials: dict[str, dict[str, Any]] = field(default_factory=dict)  # formulaic's own record of a poly()
    uses_other_rows: dict[str, bool] = field(default_factory=dict)  # only for a user's functions

    is_partition: bool = False  # whether the rows in hand are only one partition of the data

    def copy(self) -> "FormulaState":
        """A state that can learn more, as from new rows, without changing this one."""
        return FormulaState(
            self.origins.copy(),
            self.widths.copy(),
            self.categories.copy(),
            self.time_zones.copy(),
            self.summaries.copy(),
            self.levels.copy(),
            self.quantiles.copy(),
            self.polynomials.copy(),
            self.uses_other_rows.copy(),
            self.is_partition,
        )

    def on_partition(self) -> "FormulaState":
        """This same state, not a copy, for use on one partition. A summary that it lacks raises NeedsAllPartitions."""
        return replace(self, is_partition=True)

    def varies_by_row(self, name: str) -> bool:
        return self.origins.get(name) in ("column", "outside vector")

    def is_outside_vector(self, name: str) -> bool:
        return self.origins.get(name) == "outside vector"

    def moments_of(self, call_label: str) -> SampleMoments:
        """The moments of the x in a call such as "scale(x)"."""
        return self.summaries.moments[call_label]

    def response_levels(self, label: str) -> tuple[str, ...]:
        """The levels of a response that is a factor, with failure first. Any other response has none."""
        return self.levels.get(response_key(label), ())


def response_key(label: str) -> str:
    """The response loses its unused levels, so they are kept apart from those of a call with the same label."""
    return f"response {label}"
