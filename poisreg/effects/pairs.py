"""Comparisons of means in pairs, adjusted for their number.

The adjustment holds the error rate of a family of tests: all the pairs within one `by` group.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Integers, Mask
from poisreg.effects.adjustments import ADJUSTMENTS, FamilyOfTests
from poisreg.effects.cell_means import CellMeans, Differences
from poisreg.effects.cells import Cells
from poisreg.effects.uncertainty import wald_columns
from poisreg.errors import ArgumentError, choose, counted, quoted, suggestion
from poisreg.families.links import IDENTITY, LOG
from poisreg.formula.convert import to_value
from poisreg.formula.levels import labelled, positions
from poisreg.inference.coefficients import MOST_NAMES_LISTED

RATIO_LINKS = ("log", "logit")  # under these, exp() of a difference is a ratio of means or of odds


class _PairScale(NamedTuple):
    """How a difference on the link scale is reported."""

    words: str
    to_log_ratio: float | None = None  # the factor that makes it the log of a ratio; None where it stays a difference


class _Comparisons(NamedTuple):
    """One cell against each of some others."""

    cell: int
    others: Integers
    is_first: bool  # whether the one cell is the numerator, or what the others are subtracted from


def pairwise_comparisons(
    means: CellMeans, adjust: object, level: float, reverse: bool, reference: object, scale: object
) -> tuple[pd.DataFrame, list[str]]:
    """A table with a row for each pair of means in the same `by` group, and the lines under it."""
    method = choose("adjust", adjust, ADJUSTMENTS)
    means = _on_chosen_scale(means, scale)
    pair_scale = _pair_scale(means)
    cells = means.cells
    names = _cell_names(cells)
    groups = [group for group in cells.by_groups() if len(group) > 1]
    if not groups:
        raise ArgumentError("There is only one mean, so there are no pairs. Give a number's values with at=.")
    if reference is None:
        families = [_all_pairs(group, reverse) for group in groups]
    else:
        families = _against_reference(groups, _reference_cells(cells, names, reference), reverse)
        if method == "tukey":
            method = "sidak"  # as in R: Tukey's range is that of all pairs

    by_labels = cells.labels()[cells.by]
    sign = "-" if pair_scale.to_log_ratio is None else "/"
    tables = []
    sizes = set()
    for comparisons in families:
        terms = [f"{names[first]} {sign} {names[second]}" for first, second in _ordered_pairs(comparisons)]
        mean_count = 1 + max(len(comparison.others) for comparison in comparisons)
        differences = _signed_differences(means, comparisons)
        df = means.df if differences.own_df is None else differences.own_df
        family = FamilyOfTests(method, len(terms), mean_count, df)
        sizes.add(mean_count if reference is None else len(terms))
        group_labels = by_labels.iloc[np.full(len(terms), comparisons[0].cell)].reset_index(drop=True)
        tests = pd.DataFrame(_pair_tests(differences, pair_scale, family, level))
        tables.append(pd.concat([pd.DataFrame({"term": terms}), group_labels, tests], axis=1))
    remarks = [
        *means.description,
        f"Estimates are {pair_scale.words}",
        f"Adjustment: {method}, for {_families_in_words(sizes, 'mean' if reference is None else 'comparison')}",
        *means.interval_remarks(level),
    ]
    return pd.concat(tables, ignore_index=True), remarks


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


def _all_pairs(group: Integers, reverse: bool) -> list[_Comparisons]:
    """In R's order: a / b, a / c, b / c, or reversed b / a, c / a, c / b."""
    if reverse:
        return [_Comparisons(cell, group[group < cell], is_first=True) for cell in group[1:]]
    return [_Comparisons(cell, group[group > cell], is_first=True) for cell in group[:-1]]


def _against_reference(groups: list[Integers], references: Integers, reverse: bool) -> list[list[_Comparisons]]:
    """Each other cell over the reference, in the groups that have it. Under nesting some do not."""
    families = []
    for group in groups:
        in_group = np.intersect1d(group, references)
        if len(in_group) > 1:
            raise ArgumentError(
                "Several means have that reference level. Give a level for each compared column, "
                'as in reference=("a", "low").'
            )
        if len(in_group) == 1:
            (reference,) = in_group
            families.append([_Comparisons(reference, group[group != reference], is_first=reverse)])
    if not families:
        raise ArgumentError("The reference is the only mean of its group, so nothing can be compared with it.")
    return families


def _reference_cells(cells: Cells, names: list[str], reference: object) -> Integers:
    """The cells with a user's level, or with one level for each compared column, or with that name in the table."""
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
    return np.flatnonzero(is_reference)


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


def _ordered_pairs(comparisons: list[_Comparisons]) -> Iterator[tuple[int, int]]:
    for cell, others, is_first in comparisons:
        for other in others:
            yield (cell, other) if is_first else (other, cell)


# The tests


def _pair_tests(pairs: Differences, scale: _PairScale, family: FamilyOfTests, level: float) -> dict[str, Floats]:
    """Wald's test and interval for each pair of one family."""
    differences, errors, _ = pairs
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


def _signed_differences(means: CellMeans, comparisons: list[_Comparisons]) -> Differences:
    """Of all the pairs of one family."""
    estimates = []
    errors = []
    own_df = []
    for cell, others, is_first in comparisons:
        differences = means.differences(cell, others)
        estimates.append(differences.estimates if is_first else -differences.estimates)
        errors.append(differences.errors)
        if differences.own_df is not None:
            own_df.append(differences.own_df)
    return Differences(np.concatenate(estimates), np.concatenate(errors), np.concatenate(own_df) if own_df else None)
