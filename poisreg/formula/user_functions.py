"""Calls the functions that users pass in `env`."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from poisreg.errors import FormulaError, PoisregError
from poisreg.formula.convert import to_value
from poisreg.formula.learning import CallContext
from poisreg.formula.values import Factor, Logical, Matrix, Times, Value, length, take

Arguments = Sequence[tuple[str | None, object]]

_PROBED_ROWS = 100


def call_user_function(function: Callable[..., object], call: CallContext, arguments: Arguments) -> Value:
    result = _result(function, call, arguments)
    key, facts = call.label, call.state.uses_other_rows
    if call.rows > 1 and not call.new_rows:
        facts[key] = _uses_other_rows(function, call, arguments, result)
    if facts.get(key) and (call.new_rows or call.state.is_partition):
        raise FormulaError(
            "the function's value in one row depends on the other rows, so it would mean something else on new "
            "rows or on a partition. Compute it as a column, or use the formula's own scale(), mean() or cut()"
        )
    return result


def _result(function: Callable[..., object], call: CallContext, arguments: Arguments) -> Value:
    try:
        result = function(
            *(_for_python(value) for keyword, value in arguments if keyword is None),
            **{keyword: _for_python(value) for keyword, value in arguments if keyword},
        )
    except Exception as error:
        raise FormulaError(f"the function raised {type(error).__name__}: {error}") from error
    return to_value(result, call.label)


def _uses_other_rows(function: Callable[..., object], call: CallContext, arguments: Arguments, result: Value) -> bool:
    """Whether a few rows alone give other values than they did among all."""
    rows = np.arange(min(call.rows // 2, _PROBED_ROWS))

    def few(value: object) -> object:
        return take(value, rows) if isinstance(value, Value) and length(value) == call.rows else value

    try:
        alone = _result(function, call, [(keyword, few(value)) for keyword, value in arguments])
    except PoisregError:
        return True
    first, second = (np.asarray(_for_python(value)) for value in (alone, few(result)))
    if first.shape != second.shape:
        return True
    if first.dtype == second.dtype == float:
        return not np.allclose(first, second, rtol=1e-9, atol=1e-12, equal_nan=True)
    return not np.array_equal(first.astype(str), second.astype(str))


def _for_python(value: object) -> object:
    """A copy that a user's function can work on, and cannot harm the data through."""
    match value:
        case Factor():
            labels = pd.Categorical.from_codes(value.codes, value.levels, ordered=value.ordered)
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
