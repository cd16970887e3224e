"""The functions that make factors and choose their contrasts."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise, product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from poisreg import limits
from poisreg.errors import DataError, FormulaError, LimitError, quoted, suggestion
from poisreg.formula.contrasts import KINDS, Contrast, read_contrast
from poisreg.formula.learning import CallContext, map_in_one_pass
from poisreg.formula.levels import as_factor, check_level_count, labelled, positions
from poisreg.formula.operators import check_lengths
from poisreg.formula.values import Factor, Logical, Matrix, flag, merge_alike, numbers, text_value, whole_number

# What a bare name means as the second argument of C().
CONTRAST_NAMES = {
    **{kind: Contrast(kind) for kind in KINDS},
    **{kind.capitalize(): Contrast(kind) for kind in KINDS},
    **{f"contr.{kind}": Contrast(kind) for kind in KINDS},
}
_MISSING = object()  # what factor() excludes unless told otherwise


def _labels(value: object) -> list[str]:
    factor = labelled(value)
    return [factor.levels[code] for code in factor.codes if code >= 0]


def _one_label(value: object, what: str) -> str:
    if len(labels := _labels(value)) != 1:
        raise FormulaError(f"{what} must be one value")
    return labels[0]


def _relabelled(factor: Factor, labels: object) -> Factor:
    names, known = _labels(labels), len(factor.levels) - factor.unseen
    if len(names) == 1 and known > 1:
        names = [f"{names[0]}{number + 1}" for number in range(known)]
    if len(names) != known:
        raise FormulaError(f"{len(names)} labels do not fit {known} levels")
    levels = {name: code for code, name in enumerate(dict.fromkeys(names))}
    codes = [*map(levels.get, names), *range(len(levels), len(levels) + factor.unseen)]
    return factor.recoded(codes, (*levels, *factor.levels[known:]))


def _without(factor: Factor, levels: list[str]) -> Factor:
    """The factor on exactly these levels; its other values become missing."""
    if len(set(levels)) < len(levels):
        raise FormulaError("a level is given twice")
    return factor.recoded(positions(factor.levels, levels), tuple(levels), is_text=False, unseen=0)


def _with_missing_level(factor: Factor) -> Factor:
    known = factor.levels[: len(factor.levels) - factor.unseen]
    levels = tuple(dict.fromkeys((*known, "NA", *factor.levels[len(known) :])))
    codes = factor.lookup(positions(factor.levels, levels), levels.index("NA"))
    return replace(factor, codes=codes, levels=levels, unseen=len(levels) - len({*known, "NA"}))


def _factor(
    call: CallContext,
    x: object,
    levels: object = None,
    labels: object = None,
    exclude: object = _MISSING,
    ordered: object = None,
) -> Factor:
    factor = as_factor(call, x, keep_unused=False) if levels is None else _without(labelled(x), _labels(levels))
    if exclude is None:
        factor = _with_missing_level(factor)
    elif exclude is not _MISSING:
        excluded = set(_labels(exclude))
        factor = _without(factor, [level for level in factor.levels if level not in excluded])
    if labels is not None:
        factor = _relabelled(factor, labels)
    return replace(factor, contrast=None, ordered=factor.ordered if ordered is None else flag(ordered, "ordered"))


def _level_position(factor: Factor, reference: object) -> int:
    """R reads a number here as a position, and text as a label."""
    if not isinstance(reference, Factor | Logical):
        count = len(factor.levels) - factor.unseen
        number = numbers(reference)
        if len(number) == 1 and number[0] in range(1, count + 1):
            return int(number[0]) - 1
    label = _one_label(reference, "the reference")
    (position,) = positions([label], factor.levels)
    if position < 0:
        raise DataError(
            f"{label!r} is not a level of {factor.name or 'the factor'}, which has "
            f"{quoted(factor.levels, 10)}.{suggestion(label, factor.levels)}"
        )
    return int(position)


def _relevel(call: CallContext, x: object, ref: object) -> Factor:
    factor = as_factor(call, x)
    if factor.ordered:
        raise FormulaError("an ordered factor has no reference level. Use factor(x, ordered = FALSE) first")
    first = _level_position(factor, ref)
    order = [first, *(code for code in range(len(factor.levels)) if code != first)]
    return factor.recoded(np.argsort(order), tuple(factor.levels[code] for code in order))


def _with_contrast(
    call: CallContext,
    object: Any,
    contr: Any = None,
    how_many: Any = None,
    base: Any = None,
    levels: Any = None,
) -> Factor:
    factor = as_factor(call, object) if levels is None else _factor(call, object, levels)
    if isinstance(contr, Factor):
        contr = _one_label(contr, "contr")
    if isinstance(contr, Matrix):
        contrast = replace(read_contrast(contr.values.T, call.label), suffixes=contr.suffixes)
    else:
        contrast = read_contrast(("poly" if factor.ordered else "treatment") if contr is None else contr, call.label)
    if base is not None:
        contrast = Contrast("treatment", factor.levels[_level_position(factor, base)])
    if how_many is not None:
        contrast = replace(contrast, keep=whole_number(how_many, "how.many", 1, len(factor.levels) - 1))
    return replace(factor, contrast=contrast)


def _contrast_function(kind: str) -> Callable[..., Contrast]:
    def contrast(call: CallContext, n: object = None, base: object = None) -> Contrast:
        position = 0 if base is None else whole_number(base, "base", 1, limits.LEVELS) - 1
        return Contrast(kind, position, numbered=not isinstance(n, Factor))

    return contrast


def _treatment(call: CallContext, reference: object = None) -> Contrast:
    return Contrast("treatment", 0 if reference is None else _one_label(reference, "the reference"))


def _levels(call: CallContext, x: object) -> tuple[str, ...]:
    factor = as_factor(call, x)
    return factor.levels[: len(factor.levels) - factor.unseen]


def _paste(call: CallContext, first: object, *others: object, sep: object = None) -> Factor:
    check_lengths(first, *others)
    separator, joint = " " if sep is None else _one_label(sep, "sep"), _with_missing_level(labelled(first))
    for item in others:
        factor = _with_missing_level(labelled(item))
        width = len(factor.levels)
        codes, cells = pd.factorize(joint.codes * width + factor.codes)
        check_level_count(call.label, len(cells), None)
        joint = Factor(
            codes, tuple(joint.levels[cell // width] + separator + factor.levels[cell % width] for cell in cells)
        )
    return merge_alike(Factor(joint.codes, joint.levels, is_text=True))


def _interaction(
    call: CallContext,
    first: object,
    *others: object,
    sep: object = None,
    lex_order: object = False,
    drop: object = False,
) -> Factor:
    items = (first, *others)
    check_lengths(*items)
    factors = map_in_one_pass(lambda place: as_factor(call.for_item(place), items[place]), range(len(items)))
    check_level_count(call.label, prod(len(factor.levels) for factor in factors), None)
    # Codes count with the last factor fastest, and R's default has the first fastest.
    step = 1 if flag(lex_order, "lex.order") else -1
    codes, missing = np.zeros(1, np.intp), np.zeros(1, bool)
    for factor in factors[::step]:
        codes, missing = codes * len(factor.levels) + factor.codes, missing | (factor.codes < 0)
    separator = "." if sep is None else _one_label(sep, "sep")
    levels = [separator.join(cell[::step]) for cell in product(*(factor.levels for factor in factors[::step]))]
    if len(set(levels)) < len(levels):
        raise FormulaError(f"two combinations get the same label. Choose a sep other than {separator!r}")
    factor = Factor(np.where(missing, -1, codes), tuple(levels))
    return as_factor(call, factor, keep_unused=not flag(drop, "drop"))


def _cut(
    call: CallContext,
    x: object,
    breaks: object,
    labels: object = None,
    include_lowest: object = False,
    right: object = True,
    dig_lab: object = None,
    ordered_result: object = False,
) -> object:
    values, edges = numbers(x), np.sort(numbers(breaks))
    if len(edges) == 1:
        found = call.moments(values)
        edges = _even_edges(found.low, found.high, whole_number(breaks, "breaks", 2, limits.BASIS_COLUMNS))
    if not (len(edges) > 1 and (edges[1:] > edges[:-1]).all()):
        raise FormulaError("the breaks must be distinct numbers")
    if len(edges) > limits.BASIS_COLUMNS + 1:
        raise LimitError(f"cut() has {len(edges) - 1:,} intervals, and the limit is {limits.BASIS_COLUMNS:,}.")
    closed_right, closed_end = flag(right, "right"), flag(include_lowest, "include.lowest")
    codes = np.searchsorted(edges, values, "left" if closed_right else "right") - 1
    if closed_end:
        codes[values == edges[0 if closed_right else -1]] = 0 if closed_right else len(edges) - 2
    codes[codes == len(edges) - 1] = -1
    if isinstance(labels, Logical) and not labels.values.any():
        return np.where(codes < 0, np.nan, codes + 1)
    digits = 3 if dig_lab is None else whole_number(dig_lab, "dig.lab", 1, 17)
    factor = Factor(codes, _interval_labels(edges, digits, closed_right, closed_end))
    factor = replace(factor, ordered=flag(ordered_result, "ordered_result"))
    return factor if labels is None else _relabelled(factor, labels)


def _even_edges(low: float, high: float, count: int) -> np.ndarray:
    """Equal intervals, whose outer edges move out by a thousandth of the range to hold the extremes."""
    margin = ((high - low) or abs(low) or 1.0) / 1000
    if low == high:
        return np.linspace(low - margin, high + margin, count + 1)
    edges = np.linspace(low, high, count + 1)
    edges[[0, -1]] = low - margin, high + margin
    return edges


def _interval_labels(edges: np.ndarray, digits: int, closed_right: bool, closed_end: bool) -> tuple[str, ...]:
    for shown in range(digits, 18):
        texts = [f"{edge + 0.0:.{shown}g}".replace("inf", "Inf") for edge in edges]
        if len(set(texts)) == len(texts):
            break
    if texts[0] == "-Inf" and texts[-1] == "Inf":
        texts[-1] = " Inf"  # R pads the two to one width
    labels = [f"({low},{high}]" if closed_right else f"[{low},{high})" for low, high in pairwise(texts)]
    if closed_end:
        end = 0 if closed_right else -1
        labels[end] = f"[{labels[end][1:-1]}]"
    return tuple(labels)


FUNCTIONS: dict[str, Callable[..., object]] = {
    "factor": _factor,
    "as.factor": lambda call, x: as_factor(call, x),
    "ordered": lambda call, x, levels=None, labels=None: _factor(call, x, levels, labels, ordered=True),
    "as.ordered": lambda call, x: replace(as_factor(call, x), ordered=True),
    "droplevels": lambda call, x: as_factor(call, x, keep_unused=False),
    "addNA": lambda call, x, ifany=False: _with_missing_level(as_factor(call, x)),
    "levels": lambda call, x: text_value(*_levels(call, x)),
    "nlevels": lambda call, x: np.array([float(len(_levels(call, x)))]),
    "paste": _paste,
    "paste0": lambda call, first, *others: _paste(call, first, *others, sep=text_value("")),
    "relevel": _relevel,
    "interaction": _interaction,
    "cut": _cut,
    "C": _with_contrast,
    **{f"contr.{kind}": _contrast_function(kind) for kind in KINDS},
    "Treatment": _treatment,
    "Sum": lambda call: Contrast("sum"),
    "Helmert": lambda call: Contrast("helmert"),
    "Poly": lambda call: Contrast("poly"),
}
