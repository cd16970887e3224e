"""How the results of blocks add up."""

from typing import Any


class Largest(float):
    """A number whose sum is the maximum, so that it can be found in the same pass as ordinary sums."""

    def __add__(self, other: float) -> "Largest":
        return Largest(max(self, other))


class Smallest(float):
    """As `Largest`, for the minimum."""

    def __add__(self, other: float) -> "Smallest":
        return Smallest(min(self, other))


def add(first: Any, second: Any) -> Any:
    """The sum of two results of the same shape: numbers or arrays, in any nesting of lists, tuples and dicts."""
    if isinstance(first, dict):
        return {key: add(value, second[key]) for key, value in first.items()}
    if isinstance(first, list | tuple):
        sums = [add(one, other) for one, other in zip(first, second, strict=True)]
        is_named_tuple = hasattr(first, "_fields")
        return type(first)(*sums) if is_named_tuple else type(first)(sums)
    return first + second
