"""R's model frame: the rows that a model uses, ready for the engine, and the way back to the data's labels.

`model_frame` takes four steps, each over all partitions of the data:

1. evaluate the formula's variables, and drop rows (variables.py, omission.py, response.py);
2. find the levels of the factors in the rows that are left (contents.py);
3. lay out the columns of the model matrix (columns.py);
4. pack each partition into a block (packing.py).
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from poisreg import limits
from poisreg.arrays import Floats, Mask, as_dense
from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.partitions import InMemory, Partitions
from poisreg.design.quantiles import quantiles_by_passes
from poisreg.errors import ArgumentError, DataError, listing, warn
from poisreg.formula.evaluate import Scope
from poisreg.formula.formula import Formula
from poisreg.formula.state import FormulaState
from poisreg.formula.syntax import Name
from poisreg.formula.values import Value
from poisreg.frame.absorbed import absorbed_factors
from poisreg.frame.absorbed_columns import with_absorbed
from poisreg.frame.columns import ModelColumns, model_columns, remedy_for_width
from poisreg.frame.contents import Contents
from poisreg.frame.groupings import GroupingColumns, learn_groupings, pack_with_groupings, require_group_columns
from poisreg.frame.libraries import ColumnArray
from poisreg.frame.packing import pack
from poisreg.frame.rows import ModelRows, ResultNames, RowSelection, give_warnings, merge_warnings
from poisreg.frame.spec import ModelSpec, names_in
from poisreg.frame.table import DataSource, DataTable, ValueTable, open_data
from poisreg.frame.variables import Variables, evaluate_for_fit, evaluate_new_rows, variables_of
from poisreg.frame.weights import Fractions, WeightMeaning, weight_meaning

# Roughly how many copies exist at once, of X'WX while it is factored and of Z'WZ's tables while they are summed.
_MATRICES_IN_SOLVE = 6.0
_TABLES_IN_PASS = 8.0


@dataclass(eq=False)
class ModelFrame:
    """The rows and columns of one model. The engine sees only its `blocks` and its `columns.design`."""

    spec: ModelSpec
    data: DataSource
    formula_state: FormulaState
    columns: ModelColumns
    partitions: Partitions[ModelRows]
    nobs: int
    dropped: Counter[str]  # rows, by reason
    fractions: Fractions
    threads: int | None  # as the user asked
    groupings: tuple[GroupingColumns, ...] = ()  # of the random terms

    @cached_property
    def blocks(self) -> Blocks:
        return Blocks(self.partitions.map(attrgetter("block")))

    @cached_property
    def weight_meaning(self) -> WeightMeaning:
        spec = self.spec
        assert spec.family and spec.formula.response
        return weight_meaning(spec.family, spec.formula.response, spec.extras.get("weights"), self.fractions)

    @property
    def has_counts(self) -> bool:
        """Whether each row holds a whole number of events or successes, if need be as a rate or a share."""
        if self.weight_meaning is WeightMeaning.FREQUENCIES:
            return True
        return self.weight_meaning is not WeightMeaning.PRECISIONS and not self.fractions.in_totals

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self.partitions, InMemory)

    # Results for each row

    def per_row(self, visit: Callable[[Block], Floats], names: ResultNames, width: int = 0) -> Any:
        """What `visit` gives, as a Series of that name or a frame with those columns. On Dask it is lazy."""
        is_in_memory = self.is_in_memory

        def labelled(rows: ModelRows) -> pd.Series | pd.DataFrame:
            selection = rows.selection if is_in_memory else rows.selection.assignable()
            return selection.labelled(rows.per_row(visit, width), names)

        return self.partitions.concatenate(labelled)

    def require_room(self, width: int, what: str, remedy: str) -> None:
        """Refuse a result of `per_row` with so many columns if the memory cannot hold it. A lazy one needs none."""
        if isinstance(self.partitions, InMemory):
            # The blocks' pieces and the whole exist at once.
            limits.require_memory(2.0 * len(self.partitions.item.block) * width, what, remedy)

    def five_numbers(self, values_of: Callable[[Block], Floats]) -> Floats:
        """The minimum, quartiles and maximum of a value that each row has, exactly as R's `quantile` gives them."""
        shares = np.linspace(0, 1, 5)
        if isinstance(self.partitions, InMemory):
            return np.quantile(self.partitions.item.per_row(values_of), shares)
        return quantiles_by_passes(self.blocks, values_of, self.nobs, shares)

    def labels_where(self, is_chosen: Callable[[Block], Mask]) -> pd.Index:
        """The labels in the data of a few rows."""

        def chosen_labels(rows: ModelRows) -> pd.Index:
            ones_where_chosen = rows.per_row(lambda block: is_chosen(block).astype(float))
            return rows.selection.labels[ones_where_chosen == 1]

        return self.partitions.reduce(chosen_labels, pd.Index.append)

    def model_matrix(self, names: pd.Index) -> Any:
        """X = ZT itself, with the columns of all predictors side by side."""
        self.require_room(len(names), "The model matrix", "Fitting does not need it.")
        # The columns of absorbed levels come last, and have no names.
        coding = np.hstack([as_dense(part[:, : len(names)]) for part in self.columns.design.codings.values()])
        return self.per_row(lambda block: block.times(coding), names, len(names))

    def in_memory(self, purpose: str) -> ModelRows:
        """All rows, for a purpose that cannot be served partition by partition."""
        if not isinstance(self.partitions, InMemory):
            raise ArgumentError(
                f"{purpose} needs all rows in memory, and those of a Dask frame are never collected. "
                "Fit to a sample for this, as in data.sample(frac=0.01).compute()."
            )
        return self.partitions.item

    # The columns of the data

    def used_columns(self, purpose: str) -> pd.DataFrame:
        """The columns of the data that the model reads, on the rows of its per-row results."""
        selection = self.in_memory(purpose).selection
        table = selection.table
        names = names_in(self.spec.model_nodes)
        columns = pd.DataFrame({name: table.array(name) for name in names if name in table}, table.index)
        return columns if selection.shown is None else columns.take(selection.shown)

    def blocks_with_columns(
        self, columns: Sequence[object], argument: str
    ) -> Partitions[tuple[Block, list[ColumnArray]]]:
        """Each partition's rows, with their values in further columns, where none may be missing.

        The user gave the `columns` for `argument`, each as a name or as values for all rows of the data.
        """
        if isinstance(self.partitions, InMemory):
            # The rows stay as they are. Only the table may be newer than theirs, after `with_data`.
            assert isinstance(self.data, DataTable)
            rows = self.partitions.item
            rows = replace(rows, selection=replace(rows.selection, table=self.data))
            partitions: Partitions[ModelRows] = InMemory(rows, self.threads)
        else:
            names = [column for column in columns if isinstance(column, str)]
            if len(names) < len(columns):
                raise ArgumentError(f"With Dask, give {argument} as the name of a column.")
            # The columns must be read together with the model's, so the rows are evaluated anew.
            evaluation = partial(evaluate_for_fit, self.spec)
            variables = self.data.evaluate(evaluation, self.spec.names + names, self.formula_state, self.threads)
            partitions = variables.map(partial(pack, self.columns, variables.threads))
        return partitions.map(partial(_block_with_columns, columns, argument))

    def with_data(self, data: object) -> "ModelFrame":
        """With the other columns of the data given anew, as a pickled fit needs them."""
        return self if data is None else replace(self, data=self.data.with_other_columns(data))

    # Other rows and other terms

    def new_rows(self, data: object, with_offsets: bool = True, with_weights: bool = False) -> "ModelFrame":
        """Rows to predict for, with the fit's levels, centres and knots."""
        spec = self.spec
        source = open_data(data)
        if spec.random == "fitted" and self.groupings:
            require_group_columns(spec, source)
        names = names_in(spec.predictor_nodes)
        if with_weights:
            names += spec.extras["weights"].names()
        evaluation = partial(evaluate_new_rows, spec, with_offsets=with_offsets, with_weights=with_weights)
        variables = source.evaluate(evaluation, names, self.formula_state.copy(), self.threads)
        # On Dask the warnings take a pass of their own, and only a B-spline can give any.
        if isinstance(variables, InMemory) or _has_b_spline(spec):
            give_warnings(variables.reduce(attrgetter("warnings"), merge_warnings))
        return replace(self, data=source, partitions=variables.map(partial(self.packer(), variables.threads)))

    def packer(self) -> Callable[[int | None, Variables], ModelRows]:
        """For rows other than the fit's."""
        if not (self.groupings and self.spec.random != "zero"):
            return partial(pack, self.columns)
        return partial(pack_with_groupings, self.columns, self.groupings, self.spec.random)

    def scope_over(self, columns: Mapping[str, Value], rows: int) -> Scope:
        """Evaluates expressions on made-up columns, as on new rows."""
        return Scope(ValueTable(columns, rows), self.spec.env, self.formula_state.copy(), new_rows=True)

    def block_from(self, values: Mapping[str, Value], rows: int) -> Block:
        """Made-up rows of the model matrix, from the values of its variables and of any offsets, by label."""
        variables = variables_of(RowSelection(ValueTable({}, rows)), values, self.spec)
        return self.packer()(self.threads, variables).block

    def with_formula(self, formula: Formula) -> "ModelFrame":
        """Other terms on the same rows."""
        # Rows that were dropped for a variable stay dropped when it leaves the model.
        also_required = tuple(self.spec.nodes.values()) if self.dropped.total() else ()
        spec = replace(self.spec, formula=formula, also_required=also_required)
        other = model_frame(spec, self.data, self.threads, self.formula_state.copy(), quiet=True)
        if other.nobs != self.nobs:
            added = [label for label in formula.variables if label not in self.spec.nodes]
            raise DataError(
                f"{listing(added)} is missing in {self.nobs - other.nobs:,} of the fit's rows, and models are "
                "comparable only on the same rows. Drop the incomplete rows from the data and fit again."
            )
        return other


def model_frame(
    spec: ModelSpec, data: DataSource, threads: int | None, state: FormulaState | None = None, quiet: bool = False
) -> ModelFrame:
    """`state` is what a formula has learnt from these rows before. With `quiet`, no warning is given a second time."""
    state = state or FormulaState()
    if not quiet:
        for message in dict.fromkeys(message for part in spec.formula.parts for message in part.warnings):
            warn(message)
    if spec.absorb and not isinstance(data, DataTable):
        raise ArgumentError(
            "absorb= needs all rows in memory, since it makes hundreds of passes over them. Collect the model's "
            "columns with data[columns].compute(), or put the factors in the formula."
        )
    names_for_errors = list(spec.errors.names) if spec.errors else []
    if spec.formula.random_terms and not isinstance(data, DataTable):
        raise ArgumentError(
            "A mixed model needs all rows in memory, and those of a Dask frame are never collected. Pass "
            "data[columns].compute(), or use glm() with cluster=."
        )
    data = data.for_fit(spec.names + names_for_errors)
    data.keep(names_for_errors)
    variables = data.evaluate(partial(evaluate_for_fit, spec), spec.names, state, threads)

    contents = variables.reduce(Contents.of, Contents.merged)
    contents.require_rows()
    if not quiet:
        give_warnings(contents.warnings)

    absorbed_terms = spec.absorb.terms if spec.absorb else ()
    columns = model_columns(spec.formula, contents.variable_types(spec, quiet), contents.nobs, absorbed_terms)
    _require_memory(columns, contents.nobs if isinstance(variables, InMemory) else 0)
    if spec.absorb and isinstance(variables, InMemory):
        coded = absorbed_factors(spec.absorb, variables.item.absorbed, quiet)
        variables.item.absorbed_codes = [codes for _, codes in coded]
        columns = with_absorbed(columns, [factor for factor, _ in coded])

    partitions = variables.map(partial(pack, columns, variables.threads))
    groupings: tuple[GroupingColumns, ...] = ()
    if isinstance(data, DataTable) and isinstance(partitions, InMemory) and isinstance(variables, InMemory):
        if spec.formula.random_terms:
            groupings, partitions.item.block.groupings = learn_groupings(spec, variables.item, quiet)
        data.detach(spec.names + names_for_errors, _copies_in_block(spec, columns, partitions.item))
    return ModelFrame(
        spec, data, state, columns, partitions, contents.nobs, contents.dropped, contents.fractions, threads, groupings
    )


def _copies_in_block(spec: ModelSpec, columns: ModelColumns, rows: ModelRows) -> dict[str, Floats]:
    """The columns of the data that the block holds whole, and that therefore need no second copy."""
    copies: dict[str, Floats] = {}
    if rows.selection.kept is not None:
        return copies
    for product, values in zip(columns.numeric, rows.block.numeric, strict=True):
        if len(product) == 1:
            [(label, _)] = product
            node = spec.formula.variables[label]
            if isinstance(node, Name):
                copies[node.name] = values
    return copies


def _block_with_columns(columns: Sequence[object], argument: str, rows: ModelRows) -> tuple[Block, list[ColumnArray]]:
    return rows.block, [rows.selection.complete_column(column, argument) for column in columns]


def _has_b_spline(spec: ModelSpec) -> bool:
    functions = {function for node in spec.predictor_nodes.values() for function in node.calls()}
    return not functions.isdisjoint({"bs", "splines::bs"})


def _require_memory(columns: ModelColumns, rows_in_memory: int) -> None:
    design = columns.design
    dense_columns = design.size - len(design.eliminated)
    for_solving = _MATRICES_IN_SOLVE * design.size * dense_columns
    for_sums = _TABLES_IN_PASS * sum(design.layout.table_sizes)
    for_rows = rows_in_memory * (len(columns.numeric) + len(columns.multipliers))
    limits.require_memory(
        for_solving + for_sums + for_rows,
        f"A design of {design.size:,} columns",
        "Pass a Dask frame." if for_rows > for_solving + for_sums else remedy_for_width(columns.terms["mean"]),
    )
