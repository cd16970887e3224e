"""What a loaded model has in place of its rows. Any pass over them is refused, so none can give a wrong answer."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any, NoReturn

from poisreg.design.blocks import Blocks
from poisreg.design.partitions import Partitions
from poisreg.design.sums import add
from poisreg.errors import ArgumentError
from poisreg.formula.state import FormulaState
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.rows import ModelRows
from poisreg.frame.table import DataSource
from poisreg.models.degrees_of_freedom import DegreesOfFreedom


class NeedsRowsError(ArgumentError, AttributeError):
    """It is an AttributeError too, since a loaded model lacks the members that need its rows."""


def needs_rows(purpose: str = "This") -> NeedsRowsError:
    return NeedsRowsError(
        f"{purpose} needs the rows that the model was fitted to, and a saved model has none. Give newdata where a "
        "method takes it, and otherwise fit the model to its data again."
    )


class NoRows(Partitions[Any]):
    threads = None
    has_rows = False

    def map(self, function: Callable[[Any], object]) -> "NoRows":
        return self

    def zip(self, *others: Partitions[Any]) -> "NoRows":
        return self

    def reduce(self, function: Callable[[Any], object], merge: Callable[[Any, Any], object] = add) -> NoReturn:
        raise needs_rows()

    def concatenate(self, function: Callable[[Any], object]) -> NoReturn:
        raise needs_rows()


class NoData(DataSource):
    """Asking for any of its columns is refused too, as when errors are to be clustered by one."""

    @property
    def names(self) -> NoReturn:  # type: ignore[override]  # other data can be given names
        raise needs_rows()

    def for_fit(self, names: Sequence[str]) -> NoReturn:
        raise needs_rows()

    def evaluate(self, evaluation: object, names: Sequence[str], state: FormulaState, threads: int | None) -> NoReturn:
        raise needs_rows()

    def with_other_columns(self, data: object) -> NoReturn:
        raise needs_rows()


class NoBlocks(Blocks):
    def in_memory(self) -> NoReturn:
        raise needs_rows()


class FrameWithoutRows(ModelFrame):
    """The frames that it makes of new rows are of this class too, and do have rows."""

    @cached_property
    def blocks(self) -> Blocks:
        return super().blocks if self.partitions.has_rows else NoBlocks(NoRows())

    def in_memory(self, purpose: str) -> ModelRows:
        if not self.partitions.has_rows:
            raise needs_rows(purpose)
        return super().in_memory(purpose)


class RecordedDegreesOfFreedom(DegreesOfFreedom):
    """As they were counted when the model had its rows."""

    def __init__(self, uncounted: DegreesOfFreedom, residual: int, error: int, observations: float) -> None:
        super().__init__(**{field.name: getattr(uncounted, field.name) for field in fields(uncounted)})
        self._residual = residual
        self._error = error
        self.observations = observations

    @property
    def residual(self) -> int:
        return self._residual

    @property
    def error(self) -> int:
        return self._error
