"""Keeps what several diagnostics of one fit start from."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from poisreg.models.model import Model

Result = TypeVar("Result")


def once_for_each_model(function: Callable[[Model], Result]) -> Callable[[Model], Result]:
    """A result goes when its model goes, so it must hold no reference to the model."""
    results: WeakKeyDictionary[Model, Result] = WeakKeyDictionary()

    @wraps(function)
    def remembered(model: Model) -> Result:
        if model not in results:
            with model.frame.blocks.busy():
                results[model] = function(model)
        return results[model]

    return remembered
