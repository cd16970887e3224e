"""Settles which rows a fit leaves out, in R's order: the subset first, and then missing values.

Rows that carry no information go too: those with no weight, no trials, or neither exposure nor events.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Mask
from poisreg.errors import DataError
from poisreg.formula.calls import takes_log
from poisreg.formula.evaluate import Scope
from poisreg.formula.syntax import Name, Node, ReservedWord
from poisreg.formula.values import Factor, Logical, Matrix, Value, missing_rows, numbers
from poisreg.frame import exposure
from poisreg.frame.response import is_paired
from poisreg.frame.rows import CitedRows, RowSelection, RowWarnings
from poisreg.frame.spec import ModelSpec
from poisreg.frame.table import DataTable

_MEND_OR_LEAVE_OUT = "Mend those values, or leave the rows out with subset=."


class Omission:
    """The rows of a table that are still kept. One that is dropped counts under the first reason that applies."""

    def __init__(self, table: DataTable, spec: ModelSpec, scope: Scope) -> None:
        self._table = table
        self._spec = spec
        self._scope = scope
        self._is_kept = np.ones(table.rows, bool)
        self._is_in_subset = np.ones(table.rows, bool)
        self.dropped: Counter[str] = Counter()  # rows, by reason
        self.missing: Counter[str] = Counter()  # values, by variable
        self.warnings: RowWarnings = {}

    def apply(
        self,
        values: Mapping[str, Value],
        unclean: Mapping[str, Value],
        weights: Floats | None,
        direct_exposures: Floats | None,
        offset: Floats | None,
    ) -> None:
        """`unclean` has those of the `values` with something missing or infinite. `offset` is the mean's."""
        spec = self._spec
        if subset := spec.extras.get("subset"):
            self._drop_outside_subset(values[subset.label])
        if weights is not None:
            self._drop_zero_weights(weights)
        self._drop_missing(unclean)
        if spec.formula.response and spec.family:
            response = values[spec.formula.response.label]
            if isinstance(response, Matrix) and is_paired(response, spec.family):
                self._drop("zero weight", np.all(response.values == 0, axis=0))
            elif spec.direct_exposure and direct_exposures is not None:
                self._drop_zero_exposure(spec.direct_exposure, direct_exposures, numbers(response))
            elif offset is not None and spec.family.link.asymptotes.lower == 0:  # an offset of -inf gives a mean of 0
                self._drop_infinite_offsets(offset, response)
        in_model = {label: value for label, value in unclean.items() if label in spec.model_nodes}
        refuse_infinite(in_model, spec, self._table.index, self._is_kept)

    def selection(self) -> RowSelection:
        if self._is_kept.all():
            return RowSelection(self._table)
        kept = np.flatnonzero(self._is_kept)
        shown = np.flatnonzero(self._is_in_subset) if self._spec.na_action == "exclude" else kept
        return RowSelection(self._table, kept, shown)

    def _drop(self, reason: str, is_dropped: Mask) -> None:
        self.dropped[reason] += int(np.count_nonzero(is_dropped & self._is_kept))
        self._is_kept[is_dropped] = False

    def _cite(self, is_cited: Mask) -> CitedRows:
        return CitedRows.of(self._table.index, is_cited)

    def _drop_outside_subset(self, subset: Value) -> None:
        if not isinstance(subset, Logical):
            raise DataError('subset must be true or false in each row, as in subset="x > 0".')
        is_outside = subset.values == 0  # a row where it is missing goes with the other missing values
        self._is_in_subset[is_outside] = False
        self._drop("subset", is_outside)

    def _drop_zero_weights(self, weights: Floats) -> None:
        is_negative = (weights < 0) & self._is_kept
        if is_negative.any():
            raise DataError(f"The weights are negative in {self._cite(is_negative)}. Each must be zero or more.")
        self._drop("zero weight", weights == 0)

    def _drop_zero_exposure(self, node: Node, exposures: Floats, y: Floats) -> None:
        exposure.refuse_negative(node, self._table.index, (exposures < 0) & self._is_kept)
        self._drop("zero exposure", (exposures == 0) & (y == 0))
        has_events = (exposures == 0) & self._is_kept
        if has_events.any():
            raise DataError(
                f"The exposure {node.label} is zero in {self._cite(has_events)}, and a row with zero exposure "
                f"cannot have events. {_MEND_OR_LEAVE_OUT}"
            )

    def _drop_infinite_offsets(self, offset: Floats, response: Value) -> None:
        if not isinstance(response, Factor | Matrix):
            self._drop("zero exposure", (offset == -np.inf) & (numbers(response) == 0))

    def _drop_missing(self, unclean: Mapping[str, Value]) -> None:
        # A row may lack several variables. It counts for each of them, so none is dropped before all are counted.
        candidates = self._is_kept.copy()
        for label, value in unclean.items():
            is_missing = missing_rows(value) & candidates
            if is_missing.any():
                self.missing[label] = int(np.count_nonzero(is_missing))
                self._examine_missing(self._spec.nodes[label], is_missing)
            self._drop("missing", is_missing)

    def _examine_missing(self, node: Node, is_missing: Mask) -> None:
        """Values that are missing in the data go silently. Those that the formula itself left undefined do not."""
        if self._spec.na_action == "fail":
            raise DataError(
                f'{node.label} is missing in {self._cite(is_missing)}, and na_action is "fail". '
                'Fill those values in, or leave the rows out with na_action="omit".'
            )
        if isinstance(node, Name) or _mentions_na(node):
            return
        is_undefined = is_missing & ~self._missing_in_data(node)
        if not is_undefined.any():
            return
        if "log" in node.calls() and node.label in self._spec.offset_nodes:
            raise DataError(f"{node.label} is undefined in {self._cite(is_undefined)}: an exposure cannot be negative.")
        message = (
            f"{node.label} is undefined (NaN) in {{}}, where the data are not missing. Those rows are left out. "
            "Look for the log or root of a negative number, 0/0, or values outside the given breaks or levels."
        )
        self.warnings[message] = self._cite(is_undefined)

    def _missing_in_data(self, node: Node) -> Mask:
        """The rows that lack any of the columns that an expression reads."""
        is_missing = np.zeros(self._table.rows, bool)
        for inner in node.walk():
            if isinstance(inner, Name) and (inner.name in self._table or inner.name in self._spec.env):
                in_column = missing_rows(self._scope.lookup(inner.name))
                if len(in_column) == len(is_missing):  # otherwise it is a constant
                    is_missing |= in_column
        return is_missing


def _mentions_na(node: Node) -> bool:
    """As `ifelse(x < 0, NA, x)` does, whose missing values are meant."""
    return any(isinstance(inner, ReservedWord) and inner.label == "NA" for inner in node.walk())


def refuse_infinite(values: Mapping[str, Value], spec: ModelSpec, labels: pd.Index, is_kept: Mask) -> None:
    for label, value in values.items():
        if isinstance(value, Matrix):
            is_infinite = np.isinf(value.values).any(axis=0) & is_kept
        elif isinstance(value, np.ndarray):
            is_infinite = np.isinf(value) & is_kept
        else:
            continue
        if not is_infinite.any():
            continue
        cause = ""
        if label in spec.offset_nodes:
            cause = "A row with zero exposure cannot have events. "
        elif label in spec.nodes and takes_log(spec.nodes[label]):
            cause = "The log of zero is -inf; consider log1p() or adding a constant. "
        raise DataError(f"{label} is infinite in {CitedRows.of(labels, is_infinite)}. {cause}{_MEND_OR_LEAVE_OUT}")
