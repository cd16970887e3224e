"""Predictions, with standard errors by the delta method and intervals built on the link scale."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from poisreg.arrays import as_dense
from poisreg.design.block import Block
from poisreg.errors import counted, listing, warn
from poisreg.families.distribution import ZERO
from poisreg.families.links import LINKS, Link
from poisreg.frame.model_frame import ModelFrame
from poisreg.inference.covariance import Covariance
from poisreg.inference.estimability import undetermined_rows
from poisreg.inference.prediction_intervals import NewResponse
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model
from poisreg.predictors import Etas, Predictor

_DIFFERENCE = 1e-5


@dataclass(frozen=True)
class Quantity:
    """A function of the linear predictors. Its intervals are symmetric on the scale of `link`."""

    of: Callable[[Etas], np.ndarray]
    link: Link
    predictor: Predictor | None = None  # set if `link` of the quantity is simply this predictor

    def on_link_scale(self, etas: Etas) -> tuple[np.ndarray, dict[Predictor, Any]]:
        """The value there, and its gradient by predictor."""
        if self.predictor is not None:
            return etas[self.predictor], {self.predictor: 1.0}
        return self.link.linkfun(self.of(etas)), gradients(lambda at: self.link.linkfun(self.of(at)), etas)


def gradients(function: Callable[[Etas], np.ndarray], etas: Etas) -> dict[Predictor, np.ndarray]:
    """By central differences, which serve every distribution."""

    def shifted(name: Predictor, shift: float) -> np.ndarray:
        return function(etas | {name: etas[name] + shift})

    return {name: (shifted(name, _DIFFERENCE) - shifted(name, -_DIFFERENCE)) / (2 * _DIFFERENCE) for name in etas}


def quantity(model: Model, kind: str) -> Quantity:
    link, distribution = model.family.link, model.distribution
    if kind == "link":
        return Quantity(lambda etas: etas["mean"], LINKS["identity"], "mean")
    if kind == "count" or model.glm or distribution is None:
        return Quantity(lambda etas: link.mean(etas["mean"]), link, "mean")
    if kind == "response":
        return Quantity(lambda etas: model.moments(etas).mean, link)
    zero_link = distribution.links["zero"]
    if not distribution.is_hurdle:
        return Quantity(lambda etas: zero_link.mean(etas["zero"]), zero_link, "zero")
    # pscl's ratio, which multiplies the count part's mean to give the response.
    return Quantity(lambda etas: zero_link.mean(etas["zero"]) / distribution.count.exceeds(ZERO, etas), link)


def _has_no_exposure(block: Block) -> np.ndarray:
    if block.exposure is not None:
        return block.exposure == 0
    return block.offsets.get("mean", np.zeros(len(block))) == -np.inf


def _predictors(model: Model, block: Block) -> Etas:
    etas = model.predictors(block)
    if model.is_hurdle:
        # With no exposure no row passes the hurdle.
        etas["zero"] = np.where(_has_no_exposure(block), -np.inf, etas["zero"])
    return etas


def predictors_for(model: Model, frame: ModelFrame) -> Callable[[Block], Etas]:
    """As `model.predictors`, but NaN in rows whose value the data do not determine."""
    # The fit's own rows are determined, except for the zeros in a hurdle's count part, which it warned of.
    is_new = frame is not model.frame
    undetermined = undetermined_rows(model) if is_new or model.is_hurdle else None
    if undetermined is None:
        return partial(_predictors, model)
    if is_new and (
        count := frame.blocks.reduce(
            lambda b: np.count_nonzero(np.any(list(undetermined(b).values()), axis=0)), width=32
        )
    ):
        names = model.parameters.names[~np.isfinite(model.parameters.estimates[model.parameters.coefficients])].tolist()
        cause = (
            "separation" if model.solution.separation else "aliased, as with a combination of levels that never occurs"
        )
        warn(
            f"The prediction is NaN in {counted(count, 'row')}: it depends on {listing(names)}, which the data "
            f"cannot estimate ({cause})."
        )

    def predictors(block: Block) -> Etas:
        is_open = undetermined(block)
        return {name: np.where(is_open[name], np.nan, eta) for name, eta in _predictors(model, block).items()}

    return predictors


def predict(model: Model, frame: ModelFrame, kind: str, name: str = "fit") -> Any:
    predictors, target = predictors_for(model, frame), quantity(model, kind)

    def visit(block: Block) -> np.ndarray:
        values = target.of(predictors(block))
        return values if kind == "link" else block.exposed(values)

    return frame.per_row(visit, name)


def residuals(model: Model, kind: str) -> Any:
    """NaN where the fitted mean is."""
    predictors = predictors_for(model, model.frame)

    def visit(block: Block) -> np.ndarray:
        found = model.residuals(block, kind)
        return np.where(np.isnan(model.moments(predictors(block))[0]), np.nan, found) if model.is_hurdle else found

    return model.frame.per_row(visit, "residual")


def predict_with_errors(
    model: Model,
    frame: ModelFrame,
    kind: str,
    covariance: Covariance,
    interval: str | None,
    level: float,
    is_dispersion_given: bool,
) -> Any:
    predictors, target = predictors_for(model, frame), quantity(model, kind)
    variance_of = covariance.by_row(model.problem.design)
    critical = critical_value(level, covariance.interval_df)
    if interval == "prediction":
        new_response = NewResponse.of(model, covariance, level, is_dispersion_given)

    def visit(block: Block) -> np.ndarray:
        etas = predictors(block)
        fit, (centre, gradient) = target.of(etas), target.on_link_scale(etas)
        error = np.where(np.isfinite(centre), np.sqrt(variance_of(block, gradient)), np.nan)
        columns = [fit, error * np.abs(target.link.mu_eta(centre, fit))]
        if interval == "confidence":
            columns += band(target.link, centre, critical * error)
        if kind != "link":
            columns = [block.exposed(column) for column in columns]
        if interval == "prediction":
            columns += new_response.limits(block, etas)
        table = np.column_stack(columns)
        if kind != "zero":
            table[_has_no_exposure(block) & (columns[0] == 0)] = 0  # nothing happens there, for certain
        return table

    names = ["fit", "se_fit", "lwr", "upr"][: 4 if interval else 2]
    return frame.per_row(visit, names, width=covariance.right.shape[1])


def band(link: Link, centre: np.ndarray, reach: np.ndarray) -> list[np.ndarray]:
    ends = [centre - reach, centre + reach]
    if link.name != "identity" and np.isinf(link.asymptotes[0]):
        # A power link is monotone on one side of zero only.
        ends = [np.where(end * centre < 0, 0 * centre, end) for end in ends]
    low, high = (link.linkinv(end) for end in ends)
    return [np.minimum(low, high), np.maximum(low, high)]


def predict_terms(model: Model, frame: ModelFrame, covariance: Covariance | None) -> Any:
    """Each term's share of the linear predictor, centred on the fit's rows as in R."""
    design, terms = model.frame.columns.design, [term for term in model.parameters.terms if term.key]
    means = np.zeros(design.size)
    if len(terms) < len(model.parameters.terms):
        totals = model.frame.blocks.reduce(lambda block: block.transposed_times(np.ones(len(block))))
        means = design.score({"mean": totals}) / model.frame.nobs
    beta = np.where(np.isinf(model.parameters.estimates), np.nan, model.solution.beta)
    shares = np.zeros((design.size, len(terms)))
    for place, term in enumerate(terms):
        shares[term.columns, place] = np.nan_to_num(beta[term.columns])
    unbounded = np.array([np.nan if np.isnan(beta[term.columns]).any() else 0.0 for term in terms])
    raw, centres = design.expand(shares)["mean"], means @ shares + unbounded
    spreads = [covariance.among(term.columns) for term in terms] if covariance else []

    def visit(block: Block) -> np.ndarray:
        columns = [block.times(raw) - centres]
        for term, spread, shift in zip(terms, spreads, unbounded, strict=False):
            centred = block.times(as_dense(design.codings["mean"][:, term.columns])) - means[term.columns]
            columns.append(np.sqrt(np.einsum("ij,ij->i", centred @ spread, centred))[:, None] + shift)
        return np.hstack(columns)

    labels = [term.label for term in terms]
    names = pd.MultiIndex.from_product([["fit", "se_fit"], labels]) if covariance else labels
    return frame.per_row(visit, names, width=design.size if covariance else len(terms))
