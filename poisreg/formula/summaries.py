"""The functions that summarise a column, and `scale`. Each remembers its result for new rows."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from poisreg.errors import FormulaError
from poisreg.formula.learning import CallContext, map_in_one_pass
from poisreg.formula.state import Moments
from poisreg.formula.values import Logical, Matrix, flag, numbers, one_number, without_missing


def _complete(call: CallContext, values: np.ndarray, na_rm: object) -> Moments:
    found = call.moments(values)
    if found.missing and not flag(na_rm, "na.rm"):
        raise FormulaError("some values are missing, which would make every row NA. Add na.rm = TRUE")
    return found


def _statistic(read: Callable[[Moments], float]) -> Callable[..., np.ndarray]:
    return lambda call, x, *, na_rm=False: np.array([read(_complete(call, numbers(x), na_rm))])


def _pooled(read: Callable[[Moments], float]) -> Callable[..., np.ndarray]:
    def statistic(call: CallContext, x: object, *others: object, na_rm: object = False) -> np.ndarray:
        items = (x, *others)
        found = map_in_one_pass(lambda j: _complete(call.for_item(j), numbers(items[j]), na_rm), range(len(items)))
        return np.array([read(reduce(Moments.merged, found))])

    return statistic


def _mean(call: CallContext, x: object, trim: object = None, na_rm: object = False) -> np.ndarray:
    found = _complete(call, numbers(x), na_rm)
    share = 0.0 if trim is None else one_number(trim, "trim")
    if share <= 0:
        return np.array([found.mean])
    cut = min(int(found.size * min(share, 0.5)), (found.size - 1) // 2)
    return call.quantiles(lambda: np.sort(numbers(x))[cut : found.size - cut].mean(keepdims=True))


def _quantile(
    call: CallContext, x: object, probs: object = None, na_rm: object = False, names: object = True, type: object = None
) -> np.ndarray:
    if type is not None and one_number(type, "type") != 7:
        raise FormulaError("only R's default, type = 7, is offered")
    _complete(call, numbers(x), na_rm)
    shares = np.linspace(0, 1, 5) if probs is None else numbers(probs)
    return call.quantiles(lambda: np.quantile(without_missing(numbers(x)), shares))


def _scale(call: CallContext, x: object, center: object = True, scale: object = True) -> object:
    if isinstance(x, Matrix):
        columns = map_in_one_pass(lambda j: _scale(call.for_item(j), x.values[j], center, scale), range(len(x.values)))
        return Matrix(np.array(columns), x.suffixes)
    values = numbers(x)
    found = call.moments(values)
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
