"""A model's rows, ready for the engine, with the way back to the data's labels."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from poisreg import limits
from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.design import as_dense
from poisreg.errors import ArgumentError, DataError, listing, warn
from poisreg.formula.formula import Formula
from poisreg.formula.state import FormulaState
from poisreg.frame.columns import ModelColumns, model_columns
from poisreg.frame.flags import merge_doubts, warn_of_doubts
from poisreg.frame.packing import Packed, pack
from poisreg.frame.parts import Parts, Whole
from poisreg.frame.rows import read_new_rows, read_rows
from poisreg.frame.spec import ModelSpec
from poisreg.frame.survey import Survey
from poisreg.frame.table import Table, open_data
from poisreg.frame.weights import Fractions, WeightMeaning, weight_meaning


@dataclass(eq=False)
class ModelFrame:
    spec: ModelSpec
    data: Any  # a Table or a DaskTable
    formula_state: FormulaState
    columns: ModelColumns
    parts: Parts  # of Packed
    blocks: Blocks
    nobs: int
    dropped: Counter[str]
    threads: int | None
    fractions: Fractions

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

    def per_row(self, visit: Callable[[Block], np.ndarray], names: str | Sequence[Any], width: int = 0) -> Any:
        """A Series with that name, or a frame with those columns. On Dask it is lazy."""
        is_lazy = self.parts.is_lazy
        threads = 1 if is_lazy else self.threads

        def labelled(part: Packed) -> Any:
            values = part.per_row(visit, threads, width)
            return (part.assignable() if is_lazy else part).labelled(values, names)

        return self.parts.join(labelled)

    def model_matrix(self, names: pd.Index) -> Any:
        if not self.parts.is_lazy:
            limits.require_memory(2.0 * self.nobs * len(names), "The model matrix", "Fitting does not need it.")
        maps = np.hstack([as_dense(part) for part in self.columns.design.maps])
        return self.per_row(lambda block: block.times(maps), names, len(names))

    def used_columns(self, purpose: str) -> pd.DataFrame:
        """The columns of the data that the model reads, on the rows of its per-row results."""
        packed, table = self.in_memory(purpose), self.data
        names = [name for name in dict.fromkeys(self.spec.names(self.spec.model_nodes)) if name in table]
        found = pd.DataFrame({name: table.array(name) for name in names}, table.index)
        return found if packed.shown is None else found.take(packed.shown)

    def in_memory(self, purpose: str) -> Packed:
        if not isinstance(self.parts, Whole):
            raise ArgumentError(
                f"{purpose} needs all rows in memory, and those of a Dask frame are never collected. "
                "Fit to a sample for this, as in data.sample(frac=0.01).compute()."
            )
        packed: Packed = self.parts.item
        return packed

    def new_rows(self, data: Any, with_offsets: bool = True, with_weights: bool = False) -> "ModelFrame":
        """Other rows, treated as this sample's were."""
        table, spec = open_data(data), self.spec
        read = partial(read_new_rows, spec=spec, with_offsets=with_offsets, with_weights=with_weights)
        # What new rows add to the memory must not stay in the fit's.
        names = spec.names(spec.predictor_nodes) + (spec.extras["weights"].names() if with_weights else [])
        rows = table.parts(names).learn(read, self.formula_state.copy())
        # On Dask this takes a pass, which only a formula that can raise a doubt is worth.
        if not rows.is_lazy or _has_b_spline(spec):
            warn_of_doubts(rows.reduce(attrgetter("doubts"), merge_doubts))
        parts = rows.map(partial(pack, plan=self.columns, threads=1 if rows.is_lazy else self.threads))
        return replace(self, data=table, parts=parts, blocks=parts.map(attrgetter("block")).source(self.threads))

    def with_data(self, data: Any) -> "ModelFrame":
        """With the rest of the frame given anew, as a pickled fit needs it."""
        return self if data is None else replace(self, data=self.data.with_rest(data))

    def with_columns(self, names: Sequence[str]) -> Parts:
        """The packed parts, with tables that have these columns too."""
        if isinstance(self.parts, Whole):
            return Whole(replace(self.parts.item, table=self.data.keeping(names)))
        rows = self.data.parts([*self.spec.names(self.spec.nodes), *names])
        read = rows.learn(partial(read_rows, spec=self.spec), self.formula_state)
        return read.map(partial(pack, plan=self.columns, threads=1))

    def with_formula(self, formula: Formula) -> "ModelFrame":
        """Other terms on the same rows."""
        spec = self.spec
        gaps = tuple(spec.nodes.values()) if self.dropped.total() else ()
        other = model_frame(
            replace(spec, formula=formula, also_required=gaps),
            self.data,
            self.threads,
            self.formula_state.copy(),
            quiet=True,
        )
        if other.nobs != self.nobs:
            added = [label for label in formula.variables if label not in spec.nodes]
            raise DataError(
                f"{listing(added)} is missing in {self.nobs - other.nobs:,} of the fit's rows, and models are "
                "comparable only on the same rows. Drop the incomplete rows from the data and fit again."
            )
        return other


def model_frame(
    spec: ModelSpec, data: Any, threads: int | None, state: FormulaState | None = None, quiet: bool = False
) -> ModelFrame:
    state = state or FormulaState()
    if not quiet:
        for message in dict.fromkeys(message for part in spec.formula.parts for message in part.warnings):
            warn(message)
    in_memory = isinstance(data, Table)
    names = spec.names(spec.nodes)
    data = data.for_fit(names)
    own_threads = threads if in_memory else 1  # Dask already gives each core a partition
    read = partial(read_rows, spec=spec, threads=own_threads)
    rows = data.parts(names).learn(read, state)
    survey = rows.reduce(Survey.of, Survey.merged)
    plan = model_columns(spec.formula, survey.kinds(spec, quiet), survey.rows)
    _check_memory(plan, survey.rows * in_memory)
    parts = rows.map(partial(pack, plan=plan, threads=own_threads))
    source = parts.map(attrgetter("block")).source(threads)
    return ModelFrame(spec, data, state, plan, parts, source, survey.rows, survey.dropped, threads, survey.fractions)


def _has_b_spline(spec: ModelSpec) -> bool:
    functions = {function for node in spec.predictor_nodes.values() for function in node.calls()}
    return not functions.isdisjoint({"bs", "splines::bs"})


def _check_memory(plan: ModelColumns, rows: int) -> None:
    design = plan.design
    solving = 6.0 * design.size * (design.size - len(design.diagonal)) + 8.0 * sum(design.layout.table_sizes)
    limits.require_memory(
        solving + rows * (len(plan.dense) + len(plan.slopes)),
        f"A design of {design.size:,} columns",
        "Use fewer terms or levels; for many rows, pass a Dask frame.",
    )
