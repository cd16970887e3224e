"""Evaluates a recipe on a table and settles which rows count, in R's order: subset, then missing values."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from poisreg.design.threads import over_columns
from poisreg.errors import DataError
from poisreg.formula.calls import takes_log
from poisreg.formula.evaluate import Scope
from poisreg.formula.state import FormulaState
from poisreg.formula.syntax import Name, Node, ReservedWord
from poisreg.formula.values import Factor, Logical, Matrix, Value, is_clean, missing_rows, numbers, take
from poisreg.frame.exposure import log_of, refuse_repeat
from poisreg.frame.flags import Flagged
from poisreg.frame.misreadings import misreadings
from poisreg.frame.response import is_paired, read_response
from poisreg.frame.spec import ModelSpec
from poisreg.frame.table import Table
from poisreg.frame.weights import Fractions

MISSING, ZERO_WEIGHT, ZERO_EXPOSURE, OUTSIDE_SUBSET = "missing", "zero weight", "zero exposure", "subset"


@dataclass(eq=False)
class Rows:
    table: Table
    variables: dict[str, Value]  # over all of the table's rows
    kept: np.ndarray | None = None  # positions; None for all
    shown: np.ndarray | None = None  # the rows that per-row results have: the kept ones, or more
    offsets: list[np.ndarray | None] = field(default_factory=list)  # these five over the kept rows
    y: np.ndarray | None = None
    weights: np.ndarray | None = None
    trials: np.ndarray | None = None
    exposure: np.ndarray | None = None  # only where it is no offset
    fractions: Fractions = field(default_factory=Fractions)
    dropped: Counter[str] = field(default_factory=Counter)  # by reason
    gaps: Counter[str] = field(default_factory=Counter)  # missing values, by variable
    doubts: dict[str, Flagged] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.table.rows if self.kept is None else len(self.kept)

    def at_kept(self, value: Any) -> Any:
        return value if self.kept is None else take(value, self.kept)

    def flag(self, rows: np.ndarray) -> Flagged:
        """`rows` is a mask over the kept rows."""
        return Flagged.of(self.table.index if self.kept is None else self.table.index[self.kept], rows)


def _evaluate(scope: Scope, table: Table, spec: ModelSpec) -> dict[str, Value]:
    if not (spec.formula.removed or spec.also_required):
        return scope.variables(spec.nodes)
    # Of a column outside the model, as in y ~ . - name, a fit keeps only where it is missing.
    gaps = {
        label: found
        for label, node in spec.nodes.items()
        if isinstance(node, Name) and label not in spec.model_nodes and node is not spec.extras.get("subset")
        if (found := table.gaps(node.name)) is not None
    }
    return scope.variables({label: node for label, node in spec.nodes.items() if label not in gaps}) | gaps


def _vector(values: dict[str, Value], node: Node) -> np.ndarray:
    value = values[node.label]
    if isinstance(value, Matrix) and len(value.suffixes) != 1:
        raise DataError(f"{node.label} has {len(value.suffixes)} columns, where one number for each row is needed.")
    return numbers(value)


def _total_offsets(spec: ModelSpec, values: dict[str, Value]) -> list[np.ndarray | None]:
    parts = ([_vector(values, node) for node in nodes if node.label in values] for nodes in spec.offsets)
    return [sum(terms[1:], terms[0]) if terms else None for terms in parts]


def read_rows(table: Table, state: FormulaState, spec: ModelSpec, threads: int | None = 1) -> Rows:
    """The rows of a fit."""
    scope = Scope(table, spec.env, state)
    values = _evaluate(scope, table, spec)
    rows = Rows(table, {label: values[label] for label in spec.formula.variables})
    offsets = _total_offsets(spec, values)
    weights = _vector(values, spec.extras["weights"]) if "weights" in spec.extras else None
    response, family = spec.formula.response, spec.family
    are_clean = over_columns(is_clean, values.values(), table.rows, threads)
    unclean = {label: values[label] for label, clean in zip(values, are_clean, strict=True) if not clean}
    has_pairs = response and family and is_paired(values[response.label], family)
    _refuse_repeated_exposure(spec, scope, values)
    if unclean or spec.extras.keys() & {"weights", "subset"} or has_pairs or spec.multiplier:
        _choose_rows(rows, spec, scope, values, unclean, weights, offsets[0])
    if spec.multiplier:
        rows.exposure = rows.at_kept(_vector(values, spec.multiplier))
    rows.offsets = [offset if offset is None or rows.kept is None else offset[rows.kept] for offset in offsets]
    if response and family:
        weights = weights if weights is None or rows.kept is None else weights[rows.kept]
        value = rows.at_kept(values[response.label])
        found = read_response(response.label, value, weights, family, spec.least_count, state, rows.flag)
        rows.y, rows.weights, rows.trials, rows.fractions, doubts = found
        rows.doubts |= doubts
        if not state.is_partition:
            rows.doubts |= misreadings(table, spec, values[response.label], rows.kept)
    _add_row_warnings(rows, scope)
    return rows


def _add_row_warnings(rows: Rows, scope: Scope) -> None:
    """Take on what the formula's functions warned of, if it concerns rows that are kept."""
    for message, is_concerned in scope.row_warnings.items():
        flagged = rows.flag(rows.at_kept(is_concerned))
        if flagged.total:
            rows.doubts[message] = flagged


def _refuse_repeated_exposure(spec: ModelSpec, scope: Scope, values: dict[str, Value]) -> None:
    exposure = spec.extras.get("exposure")
    if exposure is None:
        return
    offsets = spec.offsets[0] if spec.multiplier else spec.offsets[0][:-1]
    for offset in offsets:
        refuse_repeat(offset, _vector(values, offset), exposure, numbers(scope.variable(exposure)))


def _refuse_negative_exposure(table: Table, exposure: Node, is_negative: np.ndarray) -> None:
    if is_negative.any():
        raise DataError(f"The exposure {exposure.label} is negative in {Flagged.of(table.index, is_negative)}.")


def _choose_rows(
    rows: Rows,
    spec: ModelSpec,
    scope: Scope,
    values: dict[str, Value],
    unclean: dict[str, Value],
    weights: np.ndarray | None,
    offset: np.ndarray | None,
) -> None:
    index, response, family = rows.table.index, spec.formula.response, spec.family
    keep = np.ones(len(index), bool)

    def drop(reason: str, where: np.ndarray) -> None:
        rows.dropped[reason] += int(np.count_nonzero(where & keep))
        keep[where] = False

    if subset := spec.extras.get("subset"):
        drop(OUTSIDE_SUBSET, _subset_mask(values[subset.label]) == 0)
    chosen = keep.copy()
    if weights is not None:
        if (negative := (weights < 0) & keep).any():
            raise DataError(f"The weights are negative in {Flagged.of(index, negative)}. Each must be zero or more.")
        drop(ZERO_WEIGHT, weights == 0)
    for label, value in unclean.items():
        if (gaps := missing_rows(value) & keep).any():
            rows.gaps[label] = int(np.count_nonzero(gaps))
            _examine_gaps(rows, spec, scope, spec.nodes[label], gaps)
    for value in unclean.values():
        drop(MISSING, missing_rows(value))
    if response and family:
        outcome = values[response.label]
        if isinstance(outcome, Matrix) and is_paired(outcome, family):
            drop(ZERO_WEIGHT, (outcome.values == 0).all(axis=0))
        elif spec.multiplier:
            exposure = _vector(values, spec.multiplier)
            _refuse_negative_exposure(rows.table, spec.multiplier, (exposure < 0) & keep)
            drop(ZERO_EXPOSURE, (exposure == 0) & (numbers(outcome) == 0))
            if (has_events := (exposure == 0) & keep).any():
                raise DataError(
                    f"The exposure {spec.multiplier.label} is zero in {Flagged.of(index, has_events)}, and a row "
                    "with zero exposure cannot have events. Mend those values, or leave the rows out with subset=."
                )
        elif offset is not None and family.link.asymptotes[0] == 0 and not isinstance(outcome, Factor | Matrix):
            drop(ZERO_EXPOSURE, (offset == -np.inf) & (numbers(outcome) == 0))
    _refuse_infinite(rows, spec, {key: unclean[key] for key in unclean if key in spec.model_nodes}, keep)
    rows.kept = None if keep.all() else np.flatnonzero(keep)
    rows.shown = np.flatnonzero(chosen) if spec.na_action == "exclude" and rows.kept is not None else rows.kept


def _subset_mask(value: Value) -> np.ndarray:
    if not isinstance(value, Logical):
        raise DataError('subset must be true or false in each row, as in subset="x > 0".')
    return value.values


def _examine_gaps(rows: Rows, spec: ModelSpec, scope: Scope, node: Node, gaps: np.ndarray) -> None:
    """Tell values that are missing in the data from those that the formula itself left undefined."""
    index = rows.table.index
    if spec.na_action == "fail":
        raise DataError(
            f'{node.label} is missing in {Flagged.of(index, gaps)}, and na_action is "fail". '
            'Fill those values in, or leave the rows out with na_action="omit".'
        )
    if isinstance(node, Name) or any(isinstance(inner, ReservedWord) and inner.label == "NA" for inner in node.walk()):
        return
    for inner in node.walk():
        if isinstance(inner, Name) and (inner.name in scope.table or inner.name in scope.env):
            source = missing_rows(scope.evaluate(inner))
            gaps = gaps & ~source if len(source) == len(gaps) else gaps
    if not gaps.any():
        return
    if "log" in node.calls() and any(node in nodes for nodes in spec.offsets):
        raise DataError(f"{node.label} is undefined in {Flagged.of(index, gaps)}: an exposure cannot be negative.")
    rows.doubts[
        f"{node.label} is undefined (NaN) in {{}}, where the data are not missing. Those rows are left out. "
        "Look for the log or root of a negative number, 0/0, or values outside the given breaks or levels."
    ] = Flagged.of(index, gaps)


def _refuse_infinite(rows: Rows, spec: ModelSpec, unclean: dict[str, Value], keep: np.ndarray) -> None:
    offsets = {node.label for nodes in spec.offsets for node in nodes}
    for label, value in unclean.items():
        if isinstance(value, np.ndarray | Matrix):
            infinite = (np.isinf(value.values).any(axis=0) if isinstance(value, Matrix) else np.isinf(value)) & keep
            if infinite.any():
                remedy = "Mend those values, or leave the rows out with subset=."
                if label in offsets:
                    remedy = f"A row with zero exposure cannot have events. {remedy}"
                elif label in spec.nodes and takes_log(spec.nodes[label]):
                    remedy = f"The log of zero is -inf; consider log1p() or adding a constant. {remedy}"
                raise DataError(f"{label} is infinite in {Flagged.of(rows.table.index, infinite)}. {remedy}")


def read_new_rows(
    table: Table, state: FormulaState, spec: ModelSpec, with_offsets: bool = True, with_weights: bool = False
) -> Rows:
    """Rows to predict for. Those with a missing value stay in the result, as NaN."""
    nodes = spec.predictor_nodes if with_offsets else spec.formula.variables
    weights = spec.extras["weights"] if with_weights else None
    if weights:
        _require_weights(table, spec, weights)
        nodes = nodes | {weights.label: weights}
    scope = Scope(table, spec.env, state, new_rows=True)
    values = scope.variables(nodes)
    rows = Rows(table, {label: values[label] for label in spec.formula.variables})
    keep = np.ones(table.rows, bool)
    if unclean := {label: value for label, value in values.items() if not is_clean(value)}:
        for value in unclean.values():
            keep &= ~missing_rows(value)
        # An infinite offset is no fault here: zero exposure predicts no events.
        if with_offsets and spec.written_formula:
            _hide_zero_exposure(rows, log_of(spec.extras["exposure"]).label)
        _refuse_infinite(rows, spec, {key: rows.variables[key] for key in unclean if key in rows.variables}, keep)
        rows.kept = None if keep.all() else np.flatnonzero(keep)
    offsets = _total_offsets(spec, values)
    rows.offsets = [offset if offset is None or rows.kept is None else offset[keep] for offset in offsets]
    if spec.multiplier and with_offsets:
        exposure = _vector(values, spec.multiplier)
        _refuse_negative_exposure(table, spec.multiplier, exposure < 0)
        rows.exposure = rows.at_kept(exposure)
    if weights:
        rows.weights = rows.at_kept(_vector(values, weights))
        if (is_not_positive := rows.weights <= 0).any():
            raise DataError(
                f"The weight {weights.label} is not positive in {rows.flag(is_not_positive)}, so a new response "
                "there has no finite variance."
            )
    _add_row_warnings(rows, scope)
    return rows


def _require_weights(table: Table, spec: ModelSpec, weights: Node) -> None:
    absent = [name for name in weights.names() if name not in table and name not in spec.env]
    if absent:
        raise DataError(
            f"The distribution of a new response depends on its weight, {weights.label}, so the new rows need the "
            f"column {absent[0]}."
        )


def _hide_zero_exposure(rows: Rows, label: str) -> None:
    """Keep log(0) out of a hurdle's zero part. The offset still marks the row as one where nothing can happen."""
    if label in rows.variables:
        log_exposure = numbers(rows.variables[label])
        rows.variables[label] = np.where(log_exposure == -np.inf, 0.0, log_exposure)
