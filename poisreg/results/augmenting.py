"""The table of `augment`: rows of data beside what a fit says of each."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.diagnostics.evaluation import remarks_on_groups
from poisreg.effects.uncertainty import group_remarks
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.observed_rows import absent_outcomes, observed_rows
from poisreg.inference import prediction
from poisreg.inference.group_means import is_over_groups
from poisreg.inference.new_groups import in_any_groups
from poisreg.inference.predictive_likelihood import at_mean_over_groups
from poisreg.inference.predictive_moments import exposed_means, parts_of_variance
from poisreg.models.model import Model, ResidualType
from poisreg.report.annotated_frame import with_remarks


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
    rows = in_any_groups(model, lambda frame: frame.new_rows(newdata))
    table = rows.frame.in_memory("augment()").selection.table
    results = [prediction.predict(rows.model, rows.frame, "response", name="fitted")]
    if not absent_outcomes(model.frame, table):
        observed = in_any_groups(model, partial(observed_rows, data=newdata, must_have_rows=False))
        residuals = _residuals(observed.model, observed.frame, residual_type)
        results.append(residuals.where(results[0].notna().to_numpy()))
    if isinstance(newdata, pd.DataFrame):
        columns = newdata.copy()
    else:
        columns = pd.DataFrame({name: table.array(name) for name in table.names}, table.index, copy=True)
    return with_remarks(beside(columns, results), remarks_on_groups(model, rows))


def augment_for_groups(model: Model, residual_type: ResidualType) -> pd.DataFrame:
    """A mixed model's own rows, as if they were in a typical group or in new ones."""
    results = [prediction.predict(model, model.frame, "response", name="fitted")]
    results.append(_residuals(model, model.frame, residual_type))
    columns = model.for_groups("fitted").frame.used_columns("augment()")
    return with_remarks(beside(columns, results), group_remarks(model))


def _residuals(model: Model, frame: ModelFrame, residual_type: ResidualType) -> pd.Series:
    """From the predicted means. Over the population of groups, Pearson's include the variance between those."""

    def residuals_in(block: Block) -> Floats:
        eta = model.predictors(block)
        if residual_type == "pearson" and is_over_groups(model):
            (means, within), between = parts_of_variance(model, block, eta)
            return (block.y - means) * np.sqrt(block.weighted(1 / (within + between)))
        residuals = model.residuals(at_mean_over_groups(model, block, eta), residual_type)
        # A saturated or separated fit takes its residuals for zero, which new rows need not bear out.
        means = exposed_means(model, block, eta)
        return np.where((residuals == 0) & ~np.isclose(block.y, means), np.nan, residuals)

    return frame.per_row(residuals_in, "residual")
