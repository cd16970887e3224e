"""The functions that summarise a column, and `scale`. On new rows they give the summary of the fit's rows."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from poisreg.arrays import Floats
from poisreg.errors import FormulaError
from poisreg.formula.learning import CallContext
from poisreg.formula.state import SampleMoments
from poisreg.formula.values import FormulaFunction, Logical, Matrix, is_true, numbers, one_number, without_missing

_QUARTILES = np.array([0, 0.25, 0.5, 0.75, 1])


def _moments(call: CallContext, x: object, na_rm: object) -> SampleMoments:
    moments = call.moments(numbers(x))
    if moments.missing and not is_true(na_rm, "na.rm"):
        raise FormulaError("some values are missing, which would make every row NA. Add na.rm = TRUE")
    return moments


def _of_one_vector(statistic: Callable[[SampleMoments], float]) -> FormulaFunction:
    def function(call: CallContext, x: object, *, na_rm: object = False) -> Floats:
        return np.array([statistic(_moments(call, x, na_rm))])

    return function


def _of_all_arguments(statistic: Callable[[SampleMoments], float]) -> FormulaFunction:
    def function(call: CallContext, x: object, *others: object, na_rm: object = False) -> Floats:
        moments = call.map_items(lambda item_call, item: _moments(item_call, item, na_rm), [x, *others])
        return np.array([statistic(reduce(SampleMoments.merged, moments))])

    return function


def _mean(call: CallContext, x: object, trim: object = None, na_rm: object = False) -> Floats:
    """`trim` is the share of the values to drop at each end. From a half on, that leaves the median."""
    moments = _moments(call, x, na_rm)
    share = 0.0 if trim is None else one_number(trim, "trim")
    if share <= 0:
        return np.array([moments.mean])
    dropped = int(moments.size * share) if share < 0.5 else (moments.size - 1) // 2

    def trimmed_mean() -> Floats:
        in_order = np.sort(numbers(x))  # missing values come last
        return np.array([in_order[dropped : moments.size - dropped].mean()])

    return call.quantiles(trimmed_mean)


def _quantile(
    call: CallContext, x: object, probs: object = None, na_rm: object = False, names: object = True, type: object = None
) -> Floats:
    if type is not None and one_number(type, "type") != 7:
        raise FormulaError("only R's default, type = 7, is offered")
    _moments(call, x, na_rm)  # which refuses missing values
    shares = _QUARTILES if probs is None else numbers(probs)
    return call.quantiles(lambda: np.quantile(without_missing(numbers(x)), shares))


def _scale(call: CallContext, x: object, center: object = True, scale: object = True) -> Floats | Matrix:
    """(x - center) / scale. Each is a number, or TRUE for the mean and for the root mean square about the centre."""
    if isinstance(x, Matrix):
        columns = call.map_items(lambda column_call, column: _scale(column_call, column, center, scale), x.values)
        return Matrix(np.array(columns), x.suffixes)
    values = numbers(x)
    moments = call.moments(values)

    if isinstance(center, bool | Logical):
        centre = moments.mean if is_true(center, "center") else 0.0
    else:
        centre = one_number(center, "center")

    if not isinstance(scale, bool | Logical):
        return (values - centre) / one_number(scale, "scale")
    if not is_true(scale, "scale"):
        return values - centre
    squares_about_centre = moments.squares + moments.size * (moments.mean - centre) ** 2
    root_mean_square = np.sqrt(squares_about_centre / max(moments.size - 1, 1))
    if root_mean_square == 0:
        raise FormulaError("the values are all the same, so they have no scale")
    return (values - centre) / root_mean_square


FUNCTIONS: dict[str, FormulaFunction] = {
    "mean": _mean,
    "var": _of_one_vector(SampleMoments.variance),
    "sd": _of_one_vector(lambda moments: np.sqrt(moments.variance())),
    "np.std": _of_one_vector(lambda moments: np.sqrt(moments.variance(ddof=0))),
    "np.var": _of_one_vector(lambda moments: moments.variance(ddof=0)),
    "sum": _of_one_vector(lambda moments: moments.mean * moments.size),
    "min": _of_all_arguments(lambda moments: moments.low),
    "max": _of_all_arguments(lambda moments: moments.high),
    "median": lambda call, x, na_rm=False: _quantile(call, x, np.array([0.5]), na_rm),
    "quantile": _quantile,
    "scale": _scale,
    "center": lambda call, x: _scale(call, x, scale=False),
}
