"""The functions that summarise a column, and `scale`. Each remembers its result for new rows."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from poisreg.errors import FormulaError
from poisreg.formula.memory import Context, each
from poisreg.formula.values import Logical, Matrix, flag, numbers, one_number


class Moments(NamedTuple):
    """Of the values that are not missing."""

    size: int
    missing: int
    mean: float
    squares: float  # about the mean
    low: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Moments":
        known = present(values)
        if not len(known):
            return cls(0, len(values), 0.0, 0.0, np.inf, -np.inf)
        mean = known.mean()
        squares = np.square(known - mean).sum()
        return cls(len(known), len(values) - len(known), mean, squares, known.min(), known.max())

    def merged(self, other: "Moments") -> "Moments":
        size, gap = self.size + other.size, other.mean - self.mean
        share = other.size / max(size, 1)
        return Moments(
            size,
            self.missing + other.missing,
            self.mean + gap * share,
            self.squares + other.squares + gap**2 * share * self.size,
            min(self.low, other.low),
            max(self.high, other.high),
        )

    def variance(self, ddof: int = 1) -> float:
        return self.squares / (self.size - ddof) if self.size > ddof else np.nan


def present(values: np.ndarray) -> np.ndarray:
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values


def moments(call: Context, values: np.ndarray) -> Moments:
    found = call.learn("moments", lambda: Moments.of(values), Moments.merged)
    if not found.size:
        raise FormulaError("every value is missing")
    return found


def _complete(call: Context, values: np.ndarray, na_rm: object) -> Moments:
    found = moments(call, values)
    if found.missing and not flag(na_rm, "na.rm"):
        raise FormulaError("some values are missing, which would make every row NA. Add na.rm = TRUE")
    return found


def _statistic(read: Callable[[Moments], float]) -> Callable[..., np.ndarray]:
    return lambda call, x, *, na_rm=False: np.array([read(_complete(call, numbers(x), na_rm))])


def _pooled(read: Callable[[Moments], float]) -> Callable[..., np.ndarray]:
    def statistic(call: Context, x: object, *others: object, na_rm: object = False) -> np.ndarray:
        items = (x, *others)
        found = each(lambda j: _complete(call.part(j), numbers(items[j]), na_rm), range(len(items)))
        return np.array([read(reduce(Moments.merged, found))])

    return statistic


def _mean(call: Context, x: object, trim: object = None, na_rm: object = False) -> np.ndarray:
    found = _complete(call, numbers(x), na_rm)
    share = 0.0 if trim is None else one_number(trim, "trim")
    if share <= 0:
        return np.array([found.mean])
    cut = min(int(found.size * min(share, 0.5)), (found.size - 1) // 2)
    return call.learn("trimmed", lambda: np.sort(numbers(x))[cut : found.size - cut].mean(keepdims=True), None)


def _quantile(
    call: Context, x: object, probs: object = None, na_rm: object = False, names: object = True, type: object = None
) -> np.ndarray:
    if type is not None and one_number(type, "type") != 7:
        raise FormulaError("only R's default, type = 7, is offered")
    _complete(call, numbers(x), na_rm)
    shares = np.linspace(0, 1, 5) if probs is None else numbers(probs)
    return call.learn("quantiles", lambda: np.quantile(present(numbers(x)), shares), None)


def _scale(call: Context, x: object, center: object = True, scale: object = True) -> object:
    if isinstance(x, Matrix):
        columns = each(lambda j: _scale(call.part(j), x.values[j], center, scale), range(len(x.values)))
        return Matrix(np.array(columns), x.suffixes)
    values = numbers(x)
    found = moments(call, values)
    if isinstance(center, bool | Logical):
        middle = found.mean if flag(center, "center") else 0.0
    else:
        middle = one_number(center, "center")
    if not isinstance(scale, bool | Logical):
        return (values - middle) / one_number(scale, "scale")
    if not flag(scale, "scale"):
        return values - middle
    spread = np.sqrt((found.squares + found.size * (found.mean - middle) ** 2) / max(found.size - 1, 1))
    if spread == 0:
        raise FormulaError("the values are all the same, so they have no scale")
    return (values - middle) / spread


FUNCTIONS: dict[str, Callable[..., object]] = {
    "mean": _mean,
    "var": _statistic(Moments.variance),
    "sd": _statistic(lambda found: np.sqrt(found.variance())),
    "np.std": _statistic(lambda found: np.sqrt(found.variance(ddof=0))),
    "np.var": _statistic(lambda found: found.variance(ddof=0)),
    "sum": _statistic(lambda found: found.mean * found.size),
    "min": _pooled(lambda found: found.low),
    "max": _pooled(lambda found: found.high),
    "median": lambda call, x, na_rm=False: _quantile(call, x, np.array([0.5]), na_rm),
    "quantile": _quantile,
    "scale": _scale,
    "center": lambda call, x: _scale(call, x, scale=False),
}
