"""The functions that make factors and choose their contrasts."""

from dataclasses import replace
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from poisreg import limits
from poisreg.errors import DataError, FormulaError, quoted, suggestion
from poisreg.formula.contrasts import SCHEMES, Contrast, read_contrast
from poisreg.formula.learning import CallContext
from poisreg.formula.levels import as_factor, check_level_count, labelled, positions
from poisreg.formula.values import (
    Argument,
    Factor,
    FormulaFunction,
    Logical,
    Matrix,
    check_lengths,
    distinct_labels,
    is_true,
    merge_alike,
    numbers,
    text_value,
    whole_number,
)

# The second argument of C() may be sum or contr.sum as in R, or Sum as in patsy.
CONTRASTS_BY_BARE_NAME = {
    name: Contrast(scheme) for scheme in SCHEMES for name in (scheme, f"contr.{scheme}", scheme.capitalize())
}
_ONLY_MISSING = object()  # R's default for `exclude`. None is taken: exclude = NULL makes NA a level.


def _labels(value: object) -> list[str]:
    """The entries of a vector as labels, without the missing ones."""
    factor = labelled(value)
    return [factor.levels[code] for code in factor.codes if code >= 0]


def _one_label(value: object, argument: str) -> str:
    labels = _labels(value)
    if len(labels) != 1:
        raise FormulaError(f"{argument} must be one value")
    return labels[0]


def relabelled(factor: Factor, labels: object) -> Factor:
    """Rename the levels. As in R, a single label is numbered, and levels with the same new label merge."""
    names = _labels(labels)
    level_count = len(factor.seen_levels)
    if len(names) == 1 and level_count > 1:
        names = [f"{names[0]}{number}" for number in range(1, level_count + 1)]
    if len(names) != level_count:
        raise FormulaError(f"{len(names)} labels do not fit {level_count} levels")
    codes, levels = distinct_labels(names)
    unseen_codes = len(levels) + np.arange(factor.unseen)
    return factor.recoded(np.concatenate([codes, unseen_codes]), levels + factor.unseen_levels)


def _restricted_to(factor: Factor, levels: list[str]) -> Factor:
    """The factor on exactly these levels. Its other values become missing."""
    if len(set(levels)) < len(levels):
        raise FormulaError("a level is given twice")
    restricted = factor.recoded(positions(factor.levels, levels), tuple(levels))
    return replace(restricted, is_text=False, unseen=0)


def _with_na_level(factor: Factor) -> Factor:
    seen = factor.seen_levels if "NA" in factor.seen_levels else (*factor.seen_levels, "NA")
    unseen = tuple(level for level in factor.unseen_levels if level != "NA")
    levels = seen + unseen
    codes = factor.lookup(positions(factor.levels, levels), missing=levels.index("NA"))
    return replace(factor, codes=codes, levels=levels, unseen=len(unseen))


def _factor(
    call: CallContext,
    x: object,
    levels: object = None,
    labels: object = None,
    exclude: object = _ONLY_MISSING,
    ordered: object = None,
) -> Factor:
    factor = as_factor(call, x, keep_unused=False) if levels is None else _restricted_to(labelled(x), _labels(levels))
    if exclude is None:
        factor = _with_na_level(factor)
    elif exclude is not _ONLY_MISSING:
        excluded = set(_labels(exclude))
        factor = _restricted_to(factor, [level for level in factor.levels if level not in excluded])
    if labels is not None:
        factor = relabelled(factor, labels)
    is_ordered = factor.ordered if ordered is None else is_true(ordered, "ordered")
    return replace(factor, contrast=None, ordered=is_ordered)


def _reference_code(factor: Factor, reference: object) -> int:
    """As in R, a number is a position among the levels, and text a label. A number that is no position is a label."""
    if not isinstance(reference, Factor | Logical):
        position = numbers(reference)
        if len(position) == 1 and position[0] in range(1, len(factor.seen_levels) + 1):
            return int(position[0]) - 1
    label = _one_label(reference, "the reference")
    [code] = positions([label], factor.levels)
    if code < 0:
        raise DataError(
            f"{label!r} is not a level of {factor.name or 'the factor'}, which has "
            f"{quoted(factor.levels, 10)}.{suggestion(label, factor.levels)}"
        )
    return int(code)


def _relevel(call: CallContext, x: object, ref: object) -> Factor:
    factor = as_factor(call, x)
    if factor.ordered:
        raise FormulaError("an ordered factor has no reference level. Use factor(x, ordered = FALSE) first")
    first = _reference_code(factor, ref)
    old_codes = [first, *(code for code in range(len(factor.levels)) if code != first)]
    return factor.recoded(np.argsort(old_codes), tuple(factor.levels[code] for code in old_codes))


def _with_contrast(
    call: CallContext,
    object: Argument,
    contr: Argument = None,
    how_many: Argument = None,
    base: Argument = None,
    levels: Argument = None,
) -> Factor:
    """R's C(), whose first argument is called `object`."""
    factor = as_factor(call, object) if levels is None else _factor(call, object, levels)
    match contr:
        case None:
            contrast = Contrast("poly" if factor.ordered else "treatment")
        case Factor():
            contrast = read_contrast(_one_label(contr, "contr"), call.label)
        case Matrix():
            contrast = replace(read_contrast(contr.values.T, call.label), suffixes=contr.suffixes)
        case _:
            contrast = read_contrast(contr, call.label)
    if base is not None:
        contrast = Contrast("treatment", base=factor.levels[_reference_code(factor, base)])
    if how_many is not None:
        contrast = replace(contrast, how_many=whole_number(how_many, "how.many", 1, len(factor.levels) - 1))
    return replace(factor, contrast=contrast)


def _contrast_function(scheme: str) -> FormulaFunction:
    """R's contr.treatment(n, base) and its like. `n` is the number of levels, or else their labels."""

    def function(call: CallContext, n: object = None, base: object = None) -> Contrast:
        position = 1 if base is None else whole_number(base, "base", 1, limits.LEVELS)
        return Contrast(scheme, base=position - 1, numbered=not isinstance(n, Factor))

    return function


def _patsy_treatment(call: CallContext, reference: object = None) -> Contrast:
    return Contrast("treatment", base=0 if reference is None else _one_label(reference, "the reference"))


def _paste(call: CallContext, first: object, *others: object, sep: object = None) -> Factor:
    """Only the combinations that occur are pasted, and each of them once. As in R, a missing value is "NA"."""
    check_lengths(first, *others)
    separator = " " if sep is None else _one_label(sep, "sep")
    pasted = _with_na_level(labelled(first))
    for item in others:
        factor = _with_na_level(labelled(item))
        level_count = len(factor.levels)
        codes, cells = pd.factorize(pasted.codes * level_count + factor.codes)
        check_level_count(call.label, len(cells))
        pairs = (divmod(cell, level_count) for cell in cells)
        pasted = Factor(codes, tuple(pasted.levels[left] + separator + factor.levels[right] for left, right in pairs))
    return merge_alike(Factor(pasted.codes, pasted.levels, is_text=True))


def _interaction(
    call: CallContext,
    first: object,
    *others: object,
    sep: object = None,
    lex_order: object = False,
    drop: object = False,
) -> Factor:
    """A level for each combination of levels. The first factor varies fastest, or with lex.order the last."""
    check_lengths(first, *others)
    factors = call.map_items(as_factor, [first, *others])
    check_level_count(call.label, prod(len(factor.levels) for factor in factors))
    is_lexical = is_true(lex_order, "lex.order")
    slowest_first = factors if is_lexical else factors[::-1]

    codes = np.zeros(1, np.intp)
    is_missing = np.zeros(1, bool)
    for factor in slowest_first:
        codes = codes * len(factor.levels) + factor.codes
        is_missing = is_missing | (factor.codes < 0)

    separator = "." if sep is None else _one_label(sep, "sep")
    cells = product(*(factor.levels for factor in slowest_first))
    levels = tuple(separator.join(cell if is_lexical else reversed(cell)) for cell in cells)
    if len(set(levels)) < len(levels):
        raise FormulaError(f"two combinations get the same label. Choose a sep other than {separator!r}")
    combined = Factor(np.where(is_missing, -1, codes), levels)
    return as_factor(call, combined, keep_unused=not is_true(drop, "drop"))


FUNCTIONS: dict[str, FormulaFunction] = {
    "factor": _factor,
    "as.factor": lambda call, x: as_factor(call, x),
    "ordered": lambda call, x, levels=None, labels=None: _factor(call, x, levels, labels, ordered=True),
    "as.ordered": lambda call, x: replace(as_factor(call, x), ordered=True),
    "droplevels": lambda call, x: as_factor(call, x, keep_unused=False),
    "addNA": lambda call, x, ifany=False: _with_na_level(as_factor(call, x)),
    "levels": lambda call, x: text_value(*as_factor(call, x).seen_levels),
    "nlevels": lambda call, x: np.array([len(as_factor(call, x).seen_levels)], dtype=float),
    "paste": _paste,
    "paste0": lambda call, first, *others: _paste(call, first, *others, sep=text_value("")),
    "relevel": _relevel,
    "interaction": _interaction,
    "C": _with_contrast,
    **{f"contr.{scheme}": _contrast_function(scheme) for scheme in SCHEMES},
    "Treatment": _patsy_treatment,
    "Sum": lambda call: Contrast("sum"),
    "Helmert": lambda call: Contrast("helmert"),
    "Poly": lambda call: Contrast("poly"),
}
