"""Arrow's columns in pandas' own types, so that one reader serves both.

pandas can hold any Arrow type, but has few operations on most of them: views, run-end encodings, extensions.
pyarrow is no dependency of poisreg. Whoever has one of its columns has imported it.
"""

from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from poisreg.errors import DataError

ChunkedArray: TypeAlias = Any  # pyarrow's, which has no type annotations


def arrow_values(column: object) -> ChunkedArray | None:
    """The values of a column that is held in Arrow, whichever library wraps it. None for any other column."""
    if isinstance(column, pd.Series):
        array: Any = column.array  # Arrow's protocol is not in the stubs
        return array.__arrow_array__() if isinstance(column.dtype, pd.ArrowDtype) else None
    if isinstance(column, nw.Series):
        column = column.to_native()
    pyarrow = nw.dependencies.get_pyarrow()
    if pyarrow and isinstance(column, pyarrow.Array):
        return pyarrow.chunked_array([column])
    return column if nw.dependencies.is_pyarrow_chunked_array(column) else None


def from_arrow(values: ChunkedArray, name: str) -> pd.Series:
    """The `name` is for messages."""
    pyarrow = nw.dependencies.get_pyarrow()
    if pyarrow.types.is_dictionary(values.type):
        return pd.Series(_from_dictionary(values, name))
    return _converted(values)


def copy_of_arrow(values: ChunkedArray) -> ChunkedArray:
    """Chunk by chunk, since Arrow cannot join those whose dictionaries have a null."""
    pyarrow = nw.dependencies.get_pyarrow()
    return pyarrow.chunked_array([pyarrow.concat_arrays([chunk]) for chunk in values.chunks], values.type)


def several_values_error(name: str) -> DataError:
    return DataError(f"{name} holds lists or other objects. Each row needs a single value.")


def _converted(values: ChunkedArray, exact_integers: bool = False) -> pd.Series:
    """Integers with a null among them become floats, unless they must stay exact."""
    pyarrow = nw.dependencies.get_pyarrow()
    # pandas 2 would make a Python object of each string.
    text_types = dict.fromkeys([pyarrow.string(), pyarrow.large_string()], pd.StringDtype("pyarrow"))
    types_mapper = text_types.get if values.type in list(text_types) else None
    try:
        return values.to_pandas(date_as_object=False, integer_object_nulls=exact_integers, types_mapper=types_mapper)
    except NotImplementedError:  # a type that pandas has no match for, such as a union
        return pd.Series(values.to_pylist(), dtype=object)


def _from_dictionary(values: ChunkedArray, name: str) -> pd.Categorical:
    """Each chunk has a dictionary of its own. Unlike pandas' categories, it may hold a null, or one value twice."""
    pyarrow = nw.dependencies.get_pyarrow()
    entries = pyarrow.chunked_array([chunk.dictionary for chunk in values.chunks], values.type.value_type)
    try:
        code_of_entry, categories = pd.factorize(_converted(entries, exact_integers=True))
    except TypeError:
        raise several_values_error(name) from None

    codes = [np.empty(0, np.intp)]  # there may be no chunk
    start = 0
    for chunk in values.chunks:
        stop = start + len(chunk.dictionary)
        places = chunk.indices.cast(pyarrow.int64()).fill_null(-1).to_numpy()
        codes.append(np.append(code_of_entry[start:stop], -1)[places])  # the place -1 finds the appended code
        start = stop
    return pd.Categorical.from_codes(np.concatenate(codes), categories, ordered=values.type.ordered)
