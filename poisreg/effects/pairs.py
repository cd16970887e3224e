"""Comparisons of means in pairs, adjusted for their number.

The adjustment holds the error rate of a family of tests: all the pairs within one `by` group.
"""

from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Integers, Mask
from poisreg.effects.adjustments import ADJUSTMENTS, FamilyOfTests
from poisreg.effects.cell_means import CellMeans
from poisreg.effects.cells import Cells
from poisreg.effects.uncertainty import wald_columns
from poisreg.errors import ArgumentError, choose, counted, quoted, suggestion
from poisreg.families.links import IDENTITY, LOG
from poisreg.formula.convert import to_value
from poisreg.formula.levels import labelled, positions
from poisreg.inference.coefficients import MOST_NAMES_LISTED

RATIO_LINKS = ("log", "logit")  # under these, exp() of a difference is a ratio of means or of odds
_MOST_PAIRS = 12_500_000  # those of 5,000 means, whose table takes about 2 GB


class _PairScale(NamedTuple):
    """How a difference on the link scale is reported."""

    words: str
    to_log_ratio: float | None = None  # the factor that makes it the log of a ratio; None where it stays a difference


class _Families(NamedTuple):
    """The pairs of all `by` groups with the same number of means. Each array is families x pairs."""

    firsts: Integers  # the cell that is the numerator, or from which the other is subtracted
    seconds: Integers
    mean_count: int


def pairwise_comparisons(
    means: CellMeans, adjust: object, level: float, reverse: bool, reference: object, scale: object
) -> tuple[pd.DataFrame, list[str]]:
    """A table with a row for each pair of means in the same `by` group, and the lines under it."""
    method = choose("adjust", adjust, ADJUSTMENTS)
    means = _on_chosen_scale(means, scale)
    pair_scale = _pair_scale(means)
    cells = means.cells
    names = _cell_names(cells)
    groups = [group for group in cells.by_groups.members() if len(group) > 1]
    if not groups:
        raise ArgumentError("There is only one mean, so there are no pairs. Give a number's values with at=.")
    if reference is None:
        _refuse_too_many_pairs(groups)
        by_size = [_all_pairs(alike, reverse) for alike in _stacked_by_size(groups)]
    else:
        by_size = _against_reference(groups, _is_reference(cells, names, reference), reverse)
        if method == "tukey":
            method = "sidak"  # as in R: Tukey's range is that of all pairs

    firsts = np.concatenate([families.firsts for families in by_size], axis=None)
    seconds = np.concatenate([families.seconds for families in by_size], axis=None)
    sign = "-" if pair_scale.to_log_ratio is None else "/"
    terms = [f"{names[first]} {sign} {names[second]}" for first, second in zip(firsts, seconds, strict=True)]
    by_labels = cells.labels()[cells.by].iloc[firsts].reset_index(drop=True)
    tests = [pd.DataFrame(_pair_tests(means, families, pair_scale, method, level)) for families in by_size]
    table = pd.concat([pd.DataFrame({"term": terms}), by_labels, pd.concat(tests, ignore_index=True)], axis=1)
    in_order_of_groups = np.argsort(cells.by_groups.codes[firsts], kind="stable")

    sizes = {families.mean_count if reference is None else families.firsts.shape[1] for families in by_size}
    remarks = [
        *means.description,
        f"Estimates are {pair_scale.words}",
        f"Adjustment: {method}, for {_families_in_words(sizes, 'mean' if reference is None else 'comparison')}",
        *means.interval_remarks(level),
    ]
    return table.iloc[in_order_of_groups].reset_index(drop=True), remarks


def _families_in_words(sizes: set[int], noun: str) -> str:
    largest = counted(max(sizes), noun)
    return f"a family of {largest}" if len(sizes) == 1 else f"families of {min(sizes)} to {largest}"


# Ratios or differences


def _on_chosen_scale(means: CellMeans, scale: object) -> CellMeans:
    """The means under the link whose differences are the comparisons that `scale=` asks for."""
    own_scale = _pair_scale(means)
    # A common multiplier cancels in a ratio, but a difference on the link scale would leave it out.
    misses_multiplier = means.multipliers is not None and own_scale.to_log_ratio is None
    if scale is None:
        return means.on_scale_of(IDENTITY) if misses_multiplier else means
    if choose("scale", scale, ("ratio", "difference")) == "difference":
        is_already = own_scale.words == "differences" and not misses_multiplier
        return means if is_already else means.on_scale_of(IDENTITY)
    if own_scale.words == "ratios":
        return means
    if (means.responses() < 0).any():
        raise ArgumentError('Some of these means are negative, so they have no ratios. Use scale="difference".')
    return means.on_scale_of(LOG)


def _pair_scale(means: CellMeans) -> _PairScale:
    link = means.link.name
    transformation = means.transformation
    response = means.cells.grid.frame.spec.formula.response
    if not transformation.function:
        if link in RATIO_LINKS:
            return _PairScale("ratios" if link == "log" else "odds ratios", to_log_ratio=1.0)
        return _PairScale("differences" if link == "identity" else f"differences on the {link} scale")
    if link == "identity" and transformation.is_plain_log:
        return _PairScale("ratios", to_log_ratio=1 / transformation.multiple)
    if link == "log" and transformation.function == "sqrt" and not transformation.shift:
        return _PairScale("ratios", to_log_ratio=2.0)  # a ratio of roots, squared
    if link == "log":
        return _PairScale(f"ratios of means of {response}", to_log_ratio=1.0)
    if link == "identity":
        return _PairScale(f"differences in {response}")
    return _PairScale(f"differences in {response}, on the {link} scale")


# Which pairs


def _refuse_too_many_pairs(groups: list[Integers]) -> None:
    count = sum(comb(len(group), 2) for group in groups)
    if count > _MOST_PAIRS:
        raise ArgumentError(
            f"That is {count:,} pairs, and the limit is {_MOST_PAIRS:,}. Compare each level with one, by reference=, "
            "or choose some levels with at=."
        )


def _stacked_by_size(groups: list[Integers]) -> list[Integers]:
    """For each size, the groups of that size as the rows of a matrix. Sizes differ only under nesting."""
    by_size: dict[int, list[Integers]] = {}
    for group in groups:
        by_size.setdefault(len(group), []).append(group)
    return [np.array(alike) for alike in by_size.values()]


def _all_pairs(groups: Integers, reverse: bool) -> _Families:
    """In R's order: a / b, a / c, b / c, or reversed b / a, c / a, c / b."""
    size = groups.shape[1]
    firsts, seconds = np.tril_indices(size, -1) if reverse else np.triu_indices(size, 1)
    return _Families(groups[:, firsts], groups[:, seconds], size)


def _against_reference(groups: list[Integers], is_reference: Mask, reverse: bool) -> list[_Families]:
    """Each other cell over the reference, in the groups that have it. Under nesting some do not."""
    by_size = []
    for alike in _stacked_by_size(groups):
        reference_counts = is_reference[alike].sum(axis=1)
        if reference_counts.max() > 1:
            raise ArgumentError(
                "Several means have that reference level. Give a level for each compared column, "
                'as in reference=("a", "low").'
            )
        if len(cells := alike[reference_counts == 1]):
            size = cells.shape[1]
            others = cells[~is_reference[cells]].reshape(len(cells), size - 1)
            references = np.broadcast_to(cells[is_reference[cells]][:, None], others.shape)
            by_size.append(_Families(references, others, size) if reverse else _Families(others, references, size))
    if not by_size:
        raise ArgumentError("The reference is the only mean of its group, so nothing can be compared with it.")
    return by_size


def _is_reference(cells: Cells, names: list[str], reference: object) -> Mask:
    """Which cells have a user's level, or one level for each compared column, or that name in the table."""
    is_reference = np.array([isinstance(reference, str) and name == reference for name in names])
    levels = list(reference) if isinstance(reference, list | tuple) else [reference]
    if not is_reference.any() and 0 < len(levels) <= len(cells.compared):
        matches = [_has_level(cells, name, level) for name, level in zip(cells.compared, levels, strict=False)]
        is_reference = np.all(matches, axis=0)
    if not is_reference.any():
        known = list(dict.fromkeys(names))
        raise ArgumentError(
            f"The reference {reference!r} is no level of {' and '.join(cells.compared)}."
            f"{suggestion(str(reference), known)} The levels are {quoted(known, MOST_NAMES_LISTED)}."
        )
    return is_reference


def _has_level(cells: Cells, name: str, level: object) -> Mask:
    """Which cells have this level of a column, however it is spelt: 1.0 is "1", and True is "TRUE"."""
    given = labelled(to_value([level], "reference"))
    texts = [given.levels[code] for code in given.codes if code >= 0]  # none for a missing value
    return np.isin(cells.codes[name], positions(texts, cells.grid.columns[name].label_texts()))


def _cell_names(cells: Cells) -> list[str]:
    """Each cell's levels of the compared columns, as in "a low"."""
    levels_by_column = []
    for name in cells.compared:
        texts = cells.grid.columns[name].label_texts()
        levels_by_column.append([texts[code] for code in cells.codes[name]])
    return [" ".join(levels) for levels in zip(*levels_by_column, strict=True)]


# The tests


def _pair_tests(
    means: CellMeans, families: _Families, scale: _PairScale, method: str, level: float
) -> dict[str, Floats]:
    """Wald's test and interval for each pair, one family after another."""
    differences, errors, own_df = means.differences(families.firsts.ravel(), families.seconds.ravel())
    df = means.df if own_df is None else own_df
    family = FamilyOfTests(method, families.firsts.shape[1], families.mean_count, df)
    if scale.to_log_ratio is not None:
        differences = differences * scale.to_log_ratio
        errors = errors * abs(scale.to_log_ratio)
    columns = wald_columns(differences, errors, family.df, family.critical_value(level))
    columns["p_value"] = family.p_values(columns["statistic"])
    if scale.to_log_ratio is not None:
        for name in ("estimate", "conf_low", "conf_high"):
            columns[name] = np.exp(columns[name])
        columns["std_error"] = errors * columns["estimate"]  # by the delta method
    return columns
