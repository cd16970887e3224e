"""Sandwich covariances, with the conventions of R's sandwich package."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.sums import Largest
from poisreg.errors import ArgumentError, DataError, counted
from poisreg.inference.blind_spots import BlindSpots
from poisreg.inference.cluster_leverage import corrected_meats
from poisreg.inference.cluster_ways import Way, read_ways
from poisreg.inference.clusters import Clusters, cluster_codes, sum_by_cluster
from poisreg.inference.estimating import (
    EstimatingFunctions,
    ExactFits,
    Influences,
    Meat,
    RowContributions,
    ScoreSums,
    with_full_leverage,
)
from poisreg.inference.factored import FactoredMatrix
from poisreg.inference.series import NeweyWest, bartlett_meat, order_in_time
from poisreg.models.level_errors import PredictorVariances, with_level_errors
from poisreg.models.model import Model

_LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0, "CR3": 1.0}  # each residual is divided by (1 - h) to this power
_MAY_BE_EXACT = 0.2  # a leverage on the coefficients that absorbed levels may bring to 1, with a blind spot
_FEW_CLUSTERS = 20  # with fewer, 95% intervals without a correction for leverage cover about 90%
_FEW_LEVELS = 4  # of a large factor in a cluster; the products of so few cost no more than a pass over the rows
_MOST_OVERSTATED = 1.25  # a standard error over the jackknife's; beyond this a 95% interval is a 99% one
# The next three are ratios of a robust to a model-based variance, relative to the usual ratio in that fit.
_ROUNDING = 1e-12  # of a well-conditioned fit
_ROUNDING_PER_ROOT_CONDITION = 1e-15  # a few units in the last place, which collinearity magnifies
_MOST_NOISE = 1e-4  # a score larger than this is no stopping error: the sandwich is taken away from the maximum
_STOPPING_MARGIN = 10  # small-sample corrections enlarge a stopping error, though by less than this


class Sandwich(NamedTuple):
    matrix: FactoredMatrix
    description: str
    blind_spots: BlindSpots
    clusters: int | None  # for two ways, the smaller number
    advice: str = ""  # on a better choice of errors, for the summary


def sandwich(model: Model, estimator: str | NeweyWest, cluster: object, data: object, repeats_rows: bool) -> Sandwich:
    """B M B, for the inverse information B and the sum M of the scores' outer products, by row or by cluster.

    `estimator` is a value of `vcov=`. With clusters it may be "model", for R's default: HC1 for `lm`, and else HC0.
    """
    if estimator in _LEVERAGE_POWERS and not model.glm:
        raise ArgumentError(f"{estimator} is not available for this model, which has no hat values. Use HC0 or HC1.")
    if model.df.observations <= 0 if repeats_rows else model.df.is_saturated:
        raise ArgumentError("The fit is saturated, so no residuals are left to base robust errors on.")
    if isinstance(estimator, NeweyWest):
        if cluster is not None:
            raise ArgumentError(
                "newey_west() is for one series, and clusters already allow for any dependence within each of several. "
                "Give one of them, and take the other out of a fit as in update(cluster=None)."
            )
        return _over_time(model, estimator, data)
    return _by_row(model, estimator, repeats_rows) if cluster is None else _by_cluster(model, estimator, cluster, data)


def needs_cluster_leverages(estimator: object, cluster: object) -> bool:
    return estimator in _LEVERAGE_POWERS and cluster is not None


def sandwich_beside_levels(
    model: Model, estimator: str | NeweyWest, cluster: object, data: object, repeats_rows: bool
) -> Sandwich:
    """For the coefficients of a model with absorbed factors. Only leverages need the levels' part of B."""
    assert model.absorbed
    if not needs_cluster_leverages(estimator, cluster):
        robust = sandwich(model, estimator, cluster, data, repeats_rows)
        if robust.blind_spots.largest_leverage < _MAY_BE_EXACT or not model.absorbed.is_quick_to_invert:
            return robust
    return sandwich(with_level_errors(model, f"{estimator} with clusters"), estimator, cluster, data, repeats_rows)


def _by_row(model: Model, estimator: str, repeats_rows: bool) -> Sandwich:
    functions = EstimatingFunctions(model)
    inverse = functions.inverse
    none_exact = ExactFits(0, Meat(np.zeros((functions.width, functions.width))))
    has_leverages_of_levels = model.absorbed and estimator in _LEVERAGE_POWERS
    with_levels = PredictorVariances(model, estimator) if has_leverages_of_levels else None

    def sums_in(block: Block) -> tuple[Meat, list[ExactFits], ScoreSums, int]:
        rows = functions(block)
        leverages = {part: rows.leverages(part) for part in rows.information}
        if with_levels:
            leverages["mean"] = rows.information["mean"]["mean"] * with_levels(block)
        factors: Floats | float = 1.0
        if estimator in _LEVERAGE_POWERS:
            factors = (1 - leverages["mean"]) ** -_LEVERAGE_POWERS[estimator]
        if repeats_rows:
            # Each of a row's w copies has 1/w of its influence, so their outer products add up to 1/w of the row's.
            factors = factors / np.sqrt(np.maximum(model.observations(block).repeats, 1))
        meat = rows.by_row({name: factors * score for name, score in rows.scores.items()}).meat()
        exact_fits = [
            rows.shifts(part).fitted_exactly()
            if len(with_full_leverage(leverages[part]))
            else none_exact._replace(largest_leverage=Largest(leverages[part].max()))
            for part in leverages
        ]
        return meat, exact_fits, rows.sums, len(with_full_leverage(leverages["mean"]))

    width = with_levels.width if with_levels else functions.width
    meat, exact_fits, sums, full_hats = model.frame.blocks.reduce(sums_in, width=width)
    exact_rows = max(fits.number for fits in exact_fits)
    if full_hats and estimator in _LEVERAGE_POWERS:
        raise ArgumentError(
            f"{estimator} divides by 1 - h, and some rows have leverage h = 1, such as the only row of a level. "
            "Use HC0 or HC1."
        )
    if estimator == "HC1":
        meat = meat.times(model.df.counted_rows / max(model.df.error, 1))
    matrix = meat.sandwich(inverse)
    blind_spots = _blind_spots(model, matrix, exact_fits, sums, _cause_in_rows(exact_rows), has_fixed_effects=False)
    return Sandwich(matrix, f"heteroskedasticity-consistent ({estimator})", blind_spots, None)


def _cause_in_rows(exact_rows: int) -> str:
    if exact_rows:
        return f"the model fits {counted(exact_rows, 'row')} exactly (leverage 1), as it does a level's only row"
    return "the rows that bear on them have no residuals, as when all responses of a level are equal"


def _over_time(model: Model, estimator: NeweyWest, data: object) -> Sandwich:
    frame = model.frame.with_data(data)
    order = order_in_time(frame, estimator.order_by, "newey_west()")
    functions = EstimatingFunctions(model)
    rows = _all_rows(functions, "newey_west()")
    matrix = bartlett_meat(rows.by_row(rows.scores).rows(order), estimator.lag).sandwich(functions.inverse)
    exact_fits = [rows.shifts(part).fitted_exactly() for part in rows.information]
    cause = _cause_in_rows(max(fits.number for fits in exact_fits))
    blind_spots = _blind_spots(model, matrix, exact_fits, rows.sums, cause, has_fixed_effects=False)
    return Sandwich(matrix, estimator.description, blind_spots, None)


def _all_rows(functions: EstimatingFunctions, purpose: str) -> RowContributions:
    """For errors that are no sum over blocks."""
    frame = functions.model.frame
    block = frame.in_memory(purpose).block
    frame.require_room(2 * functions.width, purpose, "Use HC0 or HC1.")
    return functions(block[:])  # a slice has its codes in the type that the products need


def _by_cluster(model: Model, estimator: str, cluster: object, data: object) -> Sandwich:
    frame = model.frame.with_data(data)
    ways = read_ways(cluster, frame.data.names)
    functions = EstimatingFunctions(model)
    inverse = functions.inverse
    all_rows = _all_rows(functions, f"{estimator} with clusters") if estimator in _LEVERAGE_POWERS else None
    groupings, sums = sum_by_cluster(functions, ways, frame)
    fewest = min(clusters.number for clusters in groupings)
    if fewest < 2:
        rows = "All rows that are not fitted perfectly" if model.solution.separation else "All rows"
        raise DataError(f"{rows} are in one cluster, and clustered errors need several.")

    named_ways = [f"{way.label} ({clusters.number:,} clusters)" for way, clusters in zip(ways, groupings, strict=False)]
    description = f"clustered by {' and '.join(named_ways)}"
    exact_fits, cause, has_fixed_effects = _clusters_with_dummies(ways, groupings)
    if all_rows is None:
        matrix = _uncorrected_meat(model, estimator, groupings).sandwich(inverse)
    else:
        power = _LEVERAGE_POWERS[estimator]
        corrected = [corrected_meats(all_rows, codes, power) for codes in cluster_codes(ways, frame)]
        exact_fits += [meats.exact_fits for meats in corrected[: len(ways)]]
        of_residuals = _of_all_ways([meats.of_residuals for meats in corrected]).sandwich(inverse)
        of_scores = _of_all_ways([meats.of_scores for meats in corrected]).sandwich(inverse)
        matrix = of_residuals if estimator == "CR3" else of_scores
        description += f", {estimator}"
    blind_spots = _blind_spots(model, matrix, exact_fits, sums, cause, has_fixed_effects)
    if all_rows is None:
        advice = _advice_on_few_clusters(model, fewest)
    else:
        advice = _advice_on_overstated_errors(model, estimator, blind_spots, of_residuals)
    return Sandwich(matrix, description, blind_spots, fewest, advice)


def _uncorrected_meat(model: Model, estimator: str, groupings: list[Clusters]) -> Meat:
    meats = [
        _meat_of_totals(model, clusters.totals.influences).times(clusters.number / (clusters.number - 1))
        for clusters in groupings
    ]
    meat = _of_all_ways(meats)
    if estimator == "HC1" or (estimator == "model" and model.is_linear):
        return meat.times((model.df.counted_rows - 1) / max(model.df.error, 1))
    return meat


def _meat_of_totals(model: Model, totals: Influences) -> Meat:
    """Not multiplying the a's out is quicker, but every later result and a saved file then carry them all."""
    if totals.a is None or totals.a.shape[1] ** 2 <= totals.a.nnz:  # even a full a a' is the smaller
        return totals.meat()
    by_level = model.solution.inverse.by_level
    return totals.meat(most_entries=_FEW_LEVELS * (by_level.slots if by_level else 1))


def _of_all_ways(meats: list[Meat]) -> Meat:
    """For two ways, each one's meat less that of their intersection (Cameron, Gelbach and Miller, 2011)."""
    if len(meats) == 1:
        return meats[0]
    first, second, intersection = meats
    return first + second + intersection.times(-1.0)


class _Dummies(NamedTuple):
    """What follows where the model has a dummy for some of the clusters."""

    exact_fits: list[ExactFits]
    cause: str  # of any blind spot
    has_fixed_effects: bool


def _clusters_with_dummies(ways: list[Way], groupings: list[Clusters]) -> _Dummies:
    exact_fits = []
    has_fixed_effects = False
    cause = "the clusters' residuals cancel in them, as when each cluster has coefficients of its own"
    for way, clusters in zip(ways, groupings, strict=False):
        for shifts in clusters.totals.shifts:
            fits = shifts.fitted_exactly()
            exact_fits.append(fits)
            has_fixed_effects |= fits.number == clusters.number
            if fits.number:
                which = "each" if fits.number == clusters.number else f"{fits.number:,}"
                cause = f"the model has a dummy for {which} of the clusters of {way.label}, so their residuals cancel"
    return _Dummies(exact_fits, cause, has_fixed_effects)


def _advice_on_few_clusters(model: Model, clusters: int) -> str:
    if clusters >= _FEW_CLUSTERS:
        return ""
    advice = f"With only {clusters} clusters these standard errors tend to be too small."
    if model.glm and model.frame.is_in_memory:
        advice += ' To correct for that, give vcov="HC3" together with cluster=.'
    return advice


def _advice_on_overstated_errors(
    model: Model, estimator: str, blind_spots: BlindSpots, of_residuals: FactoredMatrix
) -> str:
    """R corrects the weighted residuals, which passes those of heavy rows on to light ones."""
    variances = of_residuals.variances()
    is_judged = model.parameters.is_regular & (variances > 0) & ~blind_spots.are_blind(FactoredMatrix.variances)
    ratio = np.sqrt((blind_spots.robust.variances()[is_judged] / variances[is_judged]).max(initial=0))
    if ratio <= _MOST_OVERSTATED:
        return ""
    return (
        f"As in R's vcovCL, {estimator} overstates standard errors where the means or weights within a cluster differ "
        f'widely: here up to {ratio:.1f} times. vcov="CR3" is the jackknife of the clusters, which does not.'
    )


def _blind_spots(
    model: Model,
    matrix: FactoredMatrix,
    exact_fits: list[ExactFits],
    sums: ScoreSums,
    cause: str,
    has_fixed_effects: bool,
) -> BlindSpots:
    inverse = model.solution.inverse
    unseen = [fits.meat.sandwich(inverse) for fits in exact_fits if fits.number]
    leverage = max(fits.largest_leverage for fits in exact_fits)
    model_based = model_based_for_sandwich(model)
    return BlindSpots(matrix, model_based, unseen, _noise(model, sums), cause, has_fixed_effects, leverage)


def model_based_for_sandwich(model: Model) -> FactoredMatrix:
    """What a sandwich is compared with. That of a GLM takes any shape as known, so this gives it no variance either."""
    inverse = model.solution.inverse
    root = inverse.root
    if model.glm and (shape := model.parameters.shape):
        root = root.copy()
        root[shape.column] = 0
    return FactoredMatrix.of_inverse(replace(inverse, root=root))


def _noise(model: Model, sums: ScoreSums) -> float:
    """How large a robust variance that is truly zero can come out, as a multiple of the model-based variance.

    The iterations stop at a score s that is not quite zero. That adds at most the Newton decrement s'B s.
    """
    if model.glm and model.glm.deviance == 0:
        return np.inf
    inverse = model.solution.inverse
    usual_ratio = sums.squared_scores / sums.information if sums.information else 0.0
    rounding = usual_ratio * (_ROUNDING + _ROUNDING_PER_ROOT_CONDITION * inverse.largest_inflation**0.5)
    stopping_error = _STOPPING_MARGIN * sums.decrement
    return float(min(rounding + stopping_error, _MOST_NOISE * usual_ratio))
