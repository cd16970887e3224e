"""Reads `cluster=`: one or two ways of grouping the rows."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from poisreg.errors import ArgumentError

_MOST_WAYS = 2
_FORMULA_SIGNS = "~+^"  # with which R's sandwich and fixest write clusters


class Way(NamedTuple):
    """Rows are in one cluster if they agree in all of these columns."""

    label: str
    columns: list[object]  # each as a name or as values


def split_ways(cluster: object) -> list[object]:
    """Each way as the user gave it: as text, or as a label for each row."""
    if not isinstance(cluster, list | tuple):
        return [cluster]
    are_columns = all(isinstance(way, str) or np.ndim(way) for way in cluster)
    if cluster and len(cluster) <= _MOST_WAYS and are_columns:
        return list(cluster)
    return [cluster]  # the labels themselves


def read_ways(cluster: object, column_names: Collection[str]) -> list[Way]:
    if isinstance(cluster, list | tuple):
        are_columns = all(way in column_names if isinstance(way, str) else np.ndim(way) for way in cluster)
        if are_columns and not 1 <= len(cluster) <= _MOST_WAYS:
            raise ArgumentError('cluster takes one or two columns, as in cluster=["firm", "year"].')
    return [_read_way(way, column_names) for way in split_ways(cluster)]


def _read_way(way: object, column_names: Collection[str]) -> Way:
    if isinstance(way, bool):
        raise ArgumentError('cluster takes the column that holds the clusters, as in cluster="firm", or None.')
    if not isinstance(way, str):
        return Way("the given labels", [way])
    if way in column_names:
        return Way(way, [way])
    if any(sign in way for sign in _FORMULA_SIGNS):
        raise ArgumentError(f"cluster takes the names of columns, and no formula. Write cluster={as_names(way)}.")
    return Way(way, [name.strip().strip("`") for name in way.split(":")])


def as_names(formula: str) -> str:
    """What stands for "~ a + b", or for fixest's "a^b"."""
    terms = formula.rpartition("~")[-1].replace("^", ":").split("+")
    names = [f'"{term.strip()}"' for term in terms]
    return names[0] if len(names) == 1 else f"[{', '.join(names)}]"
