"""Calls the functions that users pass in `env`."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from poisreg.errors import FormulaError, PoisregError
from poisreg.formula.convert import to_value
from poisreg.formula.learning import CallContext
from poisreg.formula.values import (
    VALUE_CLASSES,
    Argument,
    Arguments,
    Factor,
    Logical,
    Matrix,
    Times,
    Value,
    length,
    take,
)

_PROBED_ROWS = 100  # enough to have another mean than all the rows, and few enough to cost nothing
# Vectorised code may round a row differently in a shorter array.
_RELATIVE_ROUNDING = 1e-9
_ABSOLUTE_ROUNDING = 1e-12


def call_user_function(function: Callable[..., object], call: CallContext, arguments: Arguments) -> Value:
    """Such a function cannot remember the fit's rows, so on other rows it is allowed only if it works row by row."""
    result = _result(function, call, arguments)
    state = call.state
    if call.rows > 1 and not call.new_rows:
        state.uses_other_rows[call.label] = _uses_other_rows(function, call, arguments, result)
    if state.uses_other_rows.get(call.label) and (call.new_rows or state.is_partition):
        raise FormulaError(
            "the function's value in one row depends on the other rows, so it would mean something else on new "
            "rows or on a partition. Compute it as a column, or use the formula's own scale(), mean() or cut()"
        )
    return result


def _result(function: Callable[..., object], call: CallContext, arguments: Arguments) -> Value:
    try:
        unnamed = [_for_python(value) for keyword, value in arguments if keyword is None]
        named = {keyword: _for_python(value) for keyword, value in arguments if keyword}
        result = function(*unnamed, **named)
    except Exception as error:
        raise FormulaError(f"the function raised {type(error).__name__}: {error}") from error
    return to_value(result, call.label)


def _uses_other_rows(function: Callable[..., object], call: CallContext, arguments: Arguments, result: Value) -> bool:
    """Whether the first few rows alone give other values than they did among all."""
    rows = np.arange(min(call.rows // 2, _PROBED_ROWS))

    def first_rows(value: Argument) -> Argument:
        if isinstance(value, VALUE_CLASSES) and length(value) == call.rows:
            return take(value, rows)
        return value

    try:
        result_alone = _result(function, call, [(keyword, first_rows(value)) for keyword, value in arguments])
    except PoisregError:
        return True
    alone = np.asarray(_for_python(result_alone))
    among_all = np.asarray(_for_python(first_rows(result)))
    if alone.shape != among_all.shape:
        return True
    if alone.dtype == among_all.dtype == float:
        return not np.allclose(alone, among_all, rtol=_RELATIVE_ROUNDING, atol=_ABSOLUTE_ROUNDING, equal_nan=True)
    return not np.array_equal(alone.astype(str), among_all.astype(str))


def _for_python(value: Argument) -> object:
    """A copy that a user's function can work on, and cannot harm the data through."""
    match value:
        case Factor():
            labels = pd.Categorical.from_codes(value.codes, pd.Index(value.levels), ordered=value.ordered)
            return np.array(labels, dtype=object) if value.is_text else labels.copy()
        case Matrix():
            return value.values.T.copy()
        case Logical() if not np.isnan(value.values).any():
            return value.values.astype(bool)
        case Logical() | Times():
            return value.values.copy()
        case np.ndarray():
            return value.copy()
    return value
