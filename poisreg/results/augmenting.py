"""The table of `augment`: rows of data beside what a fit says of each."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.frame.observed_rows import absent_outcomes, observed_rows
from poisreg.inference import prediction
from poisreg.models.model import Model, ResidualType


def beside(table: pd.DataFrame, results: Sequence[pd.Series]) -> pd.DataFrame:
    """The table with a column for each result. A name that is taken gets a trailing underscore."""
    for column in results:
        name = str(column.name)
        while name in table:
            name += "_"
        table[name] = column.to_numpy()
    return table


def augment_new_rows(model: Model, newdata: object, residual_type: ResidualType) -> pd.DataFrame:
    """All their columns, since a prediction is of little use without the row's own key."""
    frame = model.frame.new_rows(newdata)
    table = frame.in_memory("augment()").selection.table
    results = [prediction.predict(model, frame, "response", name="fitted")]
    if not absent_outcomes(model.frame, table):
        residuals = _new_residuals(model, newdata, residual_type)
        results.append(residuals.where(results[0].notna().to_numpy()))
    if isinstance(newdata, pd.DataFrame):
        return beside(newdata.copy(), results)
    return beside(pd.DataFrame({name: table.array(name) for name in table.names}, table.index, copy=True), results)


def _new_residuals(model: Model, newdata: object, residual_type: ResidualType) -> pd.Series:
    def residuals_in(block: Block) -> Floats:
        residuals = model.residuals(block, residual_type)
        # A saturated or separated fit takes its residuals for zero, which new rows need not bear out.
        means = block.exposed(model.moments(model.predictors(block)).mean)
        return np.where((residuals == 0) & ~np.isclose(block.y, means), np.nan, residuals)

    return observed_rows(model.frame, newdata, must_have_rows=False).per_row(residuals_in, "residual")
