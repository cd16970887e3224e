"""Adapters: each takes the data and its workload, and returns the Trial that the worker times."""

from collections.abc import Callable
from typing import NamedTuple


class Trial(NamedTuple):
    """read(run(setup())) is the answer, and only run is on the clock."""

    setup: Callable
    run: Callable
    read: Callable


def slopes(estimates, errors):
    """The answer of a fit: the numeric columns only, whose meaning no coding of factors changes."""
    return {"estimates": estimates, "errors": errors}
