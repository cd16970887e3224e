"""How well a fit predicts rows whose responses are known, such as rows that were held out of it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.engine.likelihoods import GlmLikelihood
from poisreg.errors import counted, warn
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.observed_rows import observed_rows
from poisreg.inference.prediction import predictors_for
from poisreg.models.model import Model


class _Totals(NamedTuple):
    observed: float
    expected: float
    loglik: float
    deviance: float
    impossible_rows: int


def rows_to_judge(model: Model, newdata: object) -> ModelFrame:
    """The complete rows of `newdata`, or for None the fit's own."""
    return model.frame if newdata is None else observed_rows(model.frame, newdata, must_have_rows=True)


def evaluate(model: Model, newdata: object) -> pd.DataFrame:
    """Every parameter stays at its estimate, and every group of a mixed model at its fitted effects."""
    frame = rows_to_judge(model, newdata)
    predictors = predictors_for(model, frame)
    has_likelihood = model.family.density is not None
    glm_likelihood = GlmLikelihood(model.family)

    def totals_in(block: Block) -> _Totals:
        eta = predictors(block)
        means = block.exposed(model.moments(eta).mean)
        is_impossible = _are_impossible(model, block.y, means)
        loglik = model.row_logliks(block).sum() if has_likelihood else np.nan
        deviance = glm_likelihood.objective(block, eta) if model.glm else np.nan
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
    if model.glm:
        figures["deviance"] = totals.deviance
    return pd.DataFrame([figures])


def _are_impossible(model: Model, y: Floats, means: Floats) -> Mask:
    low, high = model.family.variance_function.mean_range
    return ((means <= low) | (means >= high)) & (y != means)
