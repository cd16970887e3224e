"""How well a fit predicts rows whose responses are known, such as rows that were held out of it."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.effects.uncertainty import group_remarks
from poisreg.engine.likelihoods import GlmLikelihood
from poisreg.errors import counted, warn
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.observed_rows import observed_rows
from poisreg.inference.new_groups import PredictedRows, in_any_groups
from poisreg.inference.prediction import predictors_for
from poisreg.inference.predictive_likelihood import at_mean_over_groups, predictive_logliks
from poisreg.inference.predictive_moments import exposed_means
from poisreg.models.model import Model
from poisreg.report.annotated_frame import with_remarks


class _Totals(NamedTuple):
    observed: float
    expected: float
    loglik: float
    deviance: float
    impossible_rows: int


def rows_to_judge(model: Model, newdata: object) -> PredictedRows:
    """The complete rows of `newdata`, or for None the fit's own."""
    if newdata is None:
        return PredictedRows(model, model.frame, model.frame)
    return in_any_groups(model, partial(observed_rows, data=newdata, must_have_rows=True))


def evaluate(model: Model, newdata: object) -> pd.DataFrame:
    """Every parameter stays at its estimate, and every group that a mixed model knows at its fitted effects."""
    rows = rows_to_judge(model, newdata)
    return with_remarks(_figures(rows.model, rows.frame), remarks_on_groups(model, rows))


def remarks_on_groups(model: Model, rows: PredictedRows) -> list[str]:
    return [*group_remarks(model), *rows.notes]


def _figures(model: Model, frame: ModelFrame) -> pd.DataFrame:
    predictors = predictors_for(model, frame)
    has_likelihood = model.family.density is not None
    glm_likelihood = GlmLikelihood(model.family)

    def totals_in(block: Block) -> _Totals:
        eta = predictors(block)
        means = exposed_means(model, block, eta)
        is_impossible = _are_impossible(model, block.y, means)
        loglik = predictive_logliks(model, block).sum() if has_likelihood else np.nan
        deviance = np.nan
        if model.has_one_part:
            deviance = glm_likelihood.objective(block, predictors(at_mean_over_groups(model, block, eta)))
        if np.isnan(means).any():  # `predictors_for` has warned of it
            loglik = deviance = np.nan
        elif is_impossible.any():
            loglik = -np.inf if has_likelihood else np.nan
            deviance = np.inf
        return _Totals(
            observed=block.weighted(block.y).sum(),
            expected=block.weighted(means).sum(),
            loglik=loglik,
            deviance=deviance,
            impossible_rows=int(np.count_nonzero(is_impossible)),
        )

    totals = frame.blocks.reduce(totals_in)
    if totals.impossible_rows:
        warn(
            f"The fit holds the response to be impossible in {counted(totals.impossible_rows, 'row')}, so its loss is "
            "infinite: it predicts a mean at or beyond the end of the family's range, as for a level that had no "
            "events. augment(newdata) shows the rows."
        )
    figures = {"nobs": frame.nobs, "observed": totals.observed, "expected": totals.expected, "loglik": totals.loglik}
    if model.has_one_part:
        figures["deviance"] = totals.deviance
    return pd.DataFrame([figures])


def _are_impossible(model: Model, y: Floats, means: Floats) -> Mask:
    low, high = model.family.variance_function.mean_range
    return ((means <= low) | (means >= high)) & (y != means)
