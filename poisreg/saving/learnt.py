"""The section "learnt": what the functions of the formula took from the fit's rows, such as means, knots and levels.

R keeps these in a model's `predvars` and `xlevels`.
"""

import re
from collections.abc import Iterable

from poisreg.formula.functions.polynomials import recurrence_from_triangle
from poisreg.formula.state import FormulaState, SampleMoments
from poisreg.formula.syntax import FunctionCall, Node
from poisreg.saving.entries import Entry, Section, as_json, without_absent
from poisreg.saving.expressions import expression_text, read_expression

# The state knows a call by its label. Where its arguments or columns each learn for themselves, their places follow.
_KEY = re.compile(r"(?s)(.*\))((?: \d+)*)")


def learnt_section(state: FormulaState, nodes: Iterable[Node]) -> list[Section]:
    """Only for the calls in these `nodes`. The state may also know of terms that the model has since lost."""
    calls = {inner.label: inner for node in nodes for inner in node.walk() if isinstance(inner, FunctionCall)}
    keys = dict.fromkeys([*state.summaries.moments, *state.quantiles, *state.levels])
    section = []
    for key in keys:
        match = _KEY.fullmatch(key)
        if match and match[1] in calls:
            places = [int(place) for place in match[2].split()]
            entry = {"call": expression_text(calls[match[1]]), "item": places or None, **_learnt_by(state, key)}
            section.append(without_absent(entry))
    return section


def _learnt_by(state: FormulaState, key: str) -> Section:
    learnt: Section = {}
    if moments := state.summaries.moments.get(key):
        learnt["moments"] = {
            "n": int(moments.size),
            "missing": int(moments.missing),
            "mean": as_json(moments.mean),
            "sum_of_squares": as_json(moments.squares),
            "min": as_json(moments.low),
            "max": as_json(moments.high),
        }
    if key in state.quantiles:
        learnt["quantiles"] = as_json(state.quantiles[key])
    if key in state.levels:
        learnt["levels"] = list(state.levels[key])
    if key in state.polynomials:
        recurrence = state.polynomials[key]
        learnt["polynomial"] = {"alpha": _by_degree(recurrence["alpha"]), "norm2": _by_degree(recurrence["norms2"])}
    elif key in state.summaries.triangles:  # as in a fit to a Dask frame
        alpha, lengths = recurrence_from_triangle(state.summaries.triangles[key])
        learnt["polynomial"] = {"alpha": as_json(alpha), "norm2": as_json(lengths**2)}
    return learnt


def _by_degree(values: dict[int, float]) -> list[float]:
    """formulaic keeps them in the order in which it came to need them."""
    return as_json([values[degree] for degree in range(len(values))])


def read_learnt(section: Entry, state: FormulaState) -> None:
    """Into the `state`."""
    for entry in section.items():
        item = entry.get("item")
        places = [str(place.count()) for place in item.items()] if item else []
        key = " ".join([read_expression(entry["call"]).label, *places])
        if moments := entry.get("moments"):
            state.summaries.moments[key] = SampleMoments(
                size=moments["n"].count(),
                missing=moments["missing"].count(),
                mean=moments["mean"].number(),
                squares=moments["sum_of_squares"].number(),
                low=moments["min"].number(),
                high=moments["max"].number(),
            )
        if quantiles := entry.get("quantiles"):
            state.quantiles[key] = quantiles.vector()
        if levels := entry.get("levels"):
            state.levels[key] = levels.texts()
        if polynomial := entry.get("polynomial"):
            alpha = polynomial["alpha"].vector()
            norms2 = polynomial["norm2"].vector(len(alpha) + 1)
            state.polynomials[key] = {"alpha": dict(enumerate(alpha)), "norms2": dict(enumerate(norms2))}
