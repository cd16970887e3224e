"""Predictions, with standard errors by the delta method and intervals built on the link scale."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Mask, as_dense
from poisreg.design.block import Block
from poisreg.errors import counted, listing, warn
from poisreg.families.distribution import ZERO
from poisreg.families.links import IDENTITY, Link
from poisreg.frame.model_frame import ModelFrame
from poisreg.inference.covariance import Covariance
from poisreg.inference.estimability import MOST_PROBES, undetermined_rows
from poisreg.inference.factored import RowFactors
from poisreg.inference.group_means import expectation, is_over_groups, sds_between_groups
from poisreg.inference.mixed_covariance import slopes_by_variance, variances_of_average
from poisreg.inference.prediction_intervals import NewResponse
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model, ResidualType
from poisreg.predictors import Etas, Predictor

_DIFFERENCE = 1e-5  # near the cube root of the machine precision, where a central difference is most accurate


@dataclass(frozen=True)
class _Quantity:
    """What is predicted: a function of the linear predictors. Its intervals are symmetric on the scale of `link`."""

    of: Callable[[Etas], Floats]
    link: Link
    predictor: Predictor | None = None  # set if `link` of the quantity is simply this predictor

    def in_rows(self, model: Model, block: Block, eta: Etas) -> Floats:
        return expectation(model, self.of, eta, sds_between_groups(model, block), is_elementwise=True)

    def on_link_scale(self, model: Model, block: Block, eta: Etas) -> tuple[Floats, RowFactors]:
        """The value there, and its gradient by predictor."""
        if self.predictor is not None and not is_over_groups(model):
            return eta[self.predictor], {self.predictor: 1.0}

        def linked(eta: Etas) -> Floats:
            return self.link.linkfun(self.in_rows(model, block, eta))

        return linked(eta), gradients(linked, eta)


def gradients(function: Callable[[Etas], Floats], eta: Etas) -> dict[Predictor, Floats]:
    """Each row's derivatives by its predictors. Central differences serve every distribution."""

    def shifted(name: Predictor, shift: float) -> Floats:
        return function(eta | {name: eta[name] + shift})

    return {name: (shifted(name, _DIFFERENCE) - shifted(name, -_DIFFERENCE)) / (2 * _DIFFERENCE) for name in eta}


def _quantity(model: Model, type: str) -> _Quantity:
    link = model.family.link
    distribution = model.distribution
    if type == "link":
        return _Quantity(lambda eta: eta["mean"], IDENTITY, "mean")
    if type == "count" or model.glm or distribution is None or distribution is distribution.count:
        return _Quantity(lambda eta: link.mean(eta["mean"]), link, "mean")
    if type == "response":
        return _Quantity(lambda eta: model.moments(eta).mean, link)
    zero_link = distribution.links["zero"]
    if not distribution.is_hurdle:
        return _Quantity(lambda eta: zero_link.mean(eta["zero"]), zero_link, "zero")
    # pscl's ratio, which multiplies the count part's mean to give the response.
    return _Quantity(lambda eta: zero_link.mean(eta["zero"]) / distribution.count.exceeds(ZERO, eta), link)


def predict(model: Model, frame: ModelFrame, type: str, name: str = "fit") -> Any:
    """A Series over the rows of `frame`, which on Dask is lazy."""
    predictors = predictors_for(model, frame)
    quantity = _quantity(model, type)

    def predictions(block: Block) -> Floats:
        values = quantity.in_rows(model, block, predictors(block))
        return values if type == "link" else block.exposed(values)

    return frame.per_row(predictions, name)


def residuals(model: Model, type: ResidualType) -> Any:
    """A Series over the fit's rows; NaN where the fitted mean is."""
    predictors = predictors_for(model, model.frame)

    def residuals_in(block: Block) -> Floats:
        values = model.residuals(block, type)
        if model.is_hurdle:
            return np.where(np.isnan(model.moments(predictors(block)).mean), np.nan, values)
        return values

    return model.frame.per_row(residuals_in, "residual")


def predict_with_errors(
    model: Model,
    frame: ModelFrame,
    type: str,
    covariance: Covariance,
    interval: str | None,
    level: float,
    is_dispersion_given: bool,
) -> Any:
    """A frame with `fit` and `se_fit`, and for an interval `lwr` and `upr`."""
    predictors = predictors_for(model, frame)
    quantity = _quantity(model, type)
    covariance = covariance.for_rows(frame)
    variances_of = covariance.by_row(model.problem.design)
    critical = critical_value(level, covariance.interval_df)
    new_response = NewResponse.of(model, covariance, level, is_dispersion_given) if interval == "prediction" else None

    def predictions(block: Block) -> Floats:
        eta = predictors(block)
        fit = quantity.in_rows(model, block, eta)
        linked, gradient = quantity.on_link_scale(model, block, eta)
        if is_over_groups(model):
            slopes = slopes_by_variance(partial(quantity.in_rows, model, block), eta, block)
            link_slope = 1 / quantity.link.mu_eta(linked, fit)
            by_variances: Etas = {name: link_slope * slope for name, slope in slopes.items()}
            variances = variances_of_average(model, covariance, block, gradient, by_variances)
        else:
            variances = variances_of(block, gradient)
        linked_error = np.where(np.isfinite(linked), np.sqrt(variances), np.nan)
        columns = [fit, linked_error * np.abs(quantity.link.mu_eta(linked, fit))]
        if interval == "confidence":
            columns += band(quantity.link, linked, critical * linked_error)
        if type != "link":
            columns = [block.exposed(column) for column in columns]
        if new_response:
            columns += new_response.limits(block, eta)
        table = np.column_stack(columns)
        if type != "zero":
            table[_has_no_exposure(block) & (table[:, 0] == 0)] = 0  # nothing happens there, for certain
        return table

    names = ["fit", "se_fit", "lwr", "upr"] if interval else ["fit", "se_fit"]
    return frame.per_row(predictions, names, width=covariance.width)


def band(link: Link, eta: Floats, margin: Floats) -> list[Floats]:
    """The lower and the upper mean, from an interval around `eta`."""
    ends = [eta - margin, eta + margin]
    is_one_sided = link != IDENTITY and np.isinf(link.asymptotes.lower)
    if is_one_sided:  # a power link is monotone on one side of zero only
        ends = [np.where(end * eta < 0, np.copysign(0, eta), end) for end in ends]
    first, second = (link.linkinv(end) for end in ends)
    return [np.minimum(first, second), np.maximum(first, second)]


def predictors_for(model: Model, frame: ModelFrame) -> Callable[[Block], Etas]:
    """As `model.predictors`, but NaN in rows whose value the data do not determine."""
    # The fit's own rows are determined, except for the zeros in a hurdle's count part, which it warned of.
    has_new_rows = frame is not model.frame
    undetermined_in = undetermined_rows(model) if has_new_rows or model.is_hurdle else None
    if undetermined_in is None:
        return partial(_predictors, model)

    def count_undetermined(block: Block) -> int:
        return int(np.count_nonzero(np.any(list(undetermined_in(block).values()), axis=0)))

    def predictors(block: Block) -> Etas:
        is_undetermined = undetermined_in(block)
        return {name: np.where(is_undetermined[name], np.nan, eta) for name, eta in _predictors(model, block).items()}

    if has_new_rows:
        _warn_of_undetermined(model, frame.blocks.reduce(count_undetermined, width=MOST_PROBES))
    return predictors


def _warn_of_undetermined(model: Model, rows: int) -> None:
    if not rows:
        return
    names = model.parameters.names_of(np.flatnonzero(~np.isfinite(model.parameters.estimates)))
    if model.absorbed:
        causes = " or ".join(filter(None, ["absorbed levels that the data do not link", listing(names)]))
        warn(f"The prediction is NaN in {counted(rows, 'row')}: it depends on {causes}, and so has no estimate.")
        return
    cause = "separation" if model.solution.separation else "aliased, as with a combination of levels that never occurs"
    warn(
        f"The prediction is NaN in {counted(rows, 'row')}: it depends on {listing(names)}, which the data "
        f"cannot estimate ({cause})."
    )


def _predictors(model: Model, block: Block) -> Etas:
    eta = model.predictors(block)
    if model.is_hurdle:  # with no exposure, no row passes the hurdle
        eta["zero"] = np.where(_has_no_exposure(block), -np.inf, eta["zero"])
    return eta


def _has_no_exposure(block: Block) -> Mask:
    if block.exposure is not None:
        return block.exposure == 0
    return block.offsets.get("mean", np.zeros(len(block))) == -np.inf


def predict_terms(model: Model, frame: ModelFrame, covariance: Covariance | None) -> Any:
    """Each term's share of the linear predictor, and with a covariance its standard error.

    As in R, where there is an intercept the columns are centred at their means in the fit's rows.
    """
    design = model.frame.columns.design
    coding = design.codings["mean"]
    terms = model.parameters.effect_terms
    has_intercept = model.frame.spec.formula.parts[0].intercept or model.absorbed is not None
    column_means = model.parameters.column_means if has_intercept else np.zeros(design.size)

    coefficients_by_term = np.zeros((design.size, len(terms)))
    for place, term in enumerate(terms):
        coefficients_by_term[term.columns, place] = model.solution.beta[term.columns]
    is_infinite = np.array([np.isinf(model.parameters.estimates[term.columns]).any() for term in terms], dtype=bool)
    expanded = design.expand(coefficients_by_term)["mean"]
    centres = column_means @ coefficients_by_term
    covariances = [covariance.among(term.columns) for term in terms] if covariance else []

    def shares(block: Block) -> Floats:
        return np.where(is_infinite, np.nan, block.times(expanded) - centres)

    def shares_and_errors(block: Block) -> Floats:
        errors = np.empty((len(block), len(terms)))
        for place, term in enumerate(terms):
            centred = block.times(as_dense(coding[:, term.columns])) - column_means[term.columns]
            errors[:, place] = np.sqrt(np.vecdot(centred @ covariances[place], centred))
        return np.hstack([shares(block), np.where(is_infinite, np.nan, errors)])

    labels = [term.label for term in terms]
    if covariance is None:
        return frame.per_row(shares, labels, width=len(terms))
    names = pd.MultiIndex.from_product([["fit", "se_fit"], labels])
    return frame.per_row(shares_and_errors, names, width=len(model.parameters.names))
