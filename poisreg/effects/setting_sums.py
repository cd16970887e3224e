"""The weighted sum of the rows' means with all rows at one setting, such as a level of g, and then at each other.

The plain way takes a pass over the rows for each setting. But a setting only adds `a + numbers @ b` to the predictors
in a pool of rows (pools.py), and the pool's sum is a smooth function of a and b. Under the log link it is proportional
to exp(a). What is left of that function is interpolated, so that a few passes serve any number of settings.

To find a setting's a and b, the formula is evaluated at that setting in only a few rows of the pool: its anchors.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from poisreg import limits
from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.effects.crossed_sums import CrossedShifts, can_cross, crossed_sums, passes_for
from poisreg.effects.expected import ExpectedResponse, ShiftedSums
from poisreg.effects.fitted_rows import ChangeableRows, Settings
from poisreg.effects.interpolation import at_all_points
from poisreg.effects.pools import Pool, moderators_of, pools_of
from poisreg.effects.sums import RowGroups, Sums, in_columns, scaled_rows
from poisreg.formula.syntax import Name
from poisreg.inference.estimability import combination_estimates
from poisreg.predictors import Predictor
from poisreg.progress import progress

# Pooling costs as much as a few passes, and has a fixed cost for each pool that is worth some thousands of rows.
_FEWEST_SETTINGS = 5
_FEWEST_ROWS_SAVED = 30_000
_SAME_SHIFT = 1e-9  # rows whose shifts differ by less differ by rounding
_BETWEEN = -1e-9  # a row between the anchors is a mix of them with weights of 0 or more, or this after rounding
_STEEP = 100  # a slope beyond this, over a number's range, might overflow exp() without its intercept
_SHIFTS_AT_ONCE = 32  # bounds the memory of a pass
_COPIES_OF_GRADIENTS = 6  # dense and sparse, while they are put together


class SettingSums:
    """`weights` and `groups` are those of the `rows`.

    Attributes:
        pools: Empty if each setting takes a pass.
    """

    def __init__(
        self, expected: ExpectedResponse, rows: ChangeableRows, settings: Settings, weights: Floats, groups: RowGroups
    ) -> None:
        self._expected = expected
        self._rows = rows
        self._settings = settings
        self._weights = weights
        self._groups = groups
        self.pools: list[Pool] = []
        if settings.count >= _FEWEST_SETTINGS and (moderators := moderators_of(expected.model, rows, settings.values)):
            most_pools = min(settings.count, 1 + settings.count * rows.count // _FEWEST_ROWS_SAVED)
            self.pools = pools_of(moderators, rows, weights, groups, most_pools)

    def sums(self) -> Sums:
        """For the first setting in each group, then for the second, and so on."""
        settings = self._settings
        if not self.pools:
            return _pass_by_pass(self._expected, self._rows, settings, self._weights, self._groups)
        by_group: dict[int, Sums] = {}
        for pool in progress(self.pools, "Averaging"):
            sums = _PoolSums(self._expected, pool, self._rows.at(pool.rows), settings, self._weights[pool.rows]).sums()
            by_group[pool.group] = by_group[pool.group].plus(sums) if pool.group in by_group else sums
        group_by_group = Sums.joined([by_group[group] for group in range(self._groups.count)])
        return group_by_group.at(np.arange(len(group_by_group.values)).reshape(-1, settings.count).T.ravel())


def _pass_by_pass(
    expected: ExpectedResponse, rows: ChangeableRows, settings: Settings, weights: Floats, groups: RowGroups
) -> Sums:
    each_setting = progress(range(settings.count), "Averaging")
    return Sums.joined([expected.sums(rows.block_at(settings.one(code)), weights, groups) for code in each_setting])


class _Kind(NamedTuple):
    """Settings that put the same predictors at the same limits, as all levels with only zeros do. Most have none."""

    settings: Integers
    shifts: Floats  # settings x predictors x anchors, from the first of these settings; 0 for a predictor at its limit
    moves_as_one: bool  # whether all rows of the pool follow the anchors

    def with_typical_first(self) -> "_Kind":
        """Shifts are measured from the first setting. From an outlier, all the others would look steep."""
        distances = np.abs(self.shifts - np.median(self.shifts, axis=0)).sum(axis=(1, 2))
        order = np.roll(np.arange(len(self.settings)), -distances.argmin())
        return _Kind(self.settings[order], self.shifts[order] - self.shifts[order[0]], self.moves_as_one)


class _PoolSums:
    """One pool's part of the sums. Here `rows` and `weights` are the pool's own."""

    def __init__(
        self, expected: ExpectedResponse, pool: Pool, rows: ChangeableRows, settings: Settings, weights: Floats
    ) -> None:
        self._expected = expected
        self._model = expected.model
        self._pool = pool
        self._rows = rows
        self._settings = settings
        self._weights = weights
        self._all_in_one = RowGroups.all_in_one(rows.count)
        self._predictors = list(self._model.frame.columns.terms)
        self._at_anchors = rows.at(pool.anchors).block_at_each(settings)
        self._rows_of_x = {name: expected.predictor_gradients(self._at_anchors, name) for name in self._predictors}
        # Times the shifts of the anchors, this gives a and b.
        self._from_anchors = np.linalg.pinv(pool.regressors(pool.anchors))

    def sums(self) -> Sums:
        kinds = [kind.with_typical_first() for kind in self._kinds()]
        in_order_of_kinds = Sums.joined([self._sums_of(kind) for kind in kinds])
        return in_order_of_kinds.at(np.argsort(np.concatenate([kind.settings for kind in kinds])))

    def _changes(self, predictor: Predictor, settings: Integers, origin: int) -> sparse.csr_array:
        """How each anchor's row of X changes from the setting `origin` to each of these."""
        anchors = np.arange(len(self._pool.anchors))
        ends = (settings[:, None] * len(anchors) + anchors).ravel()
        starts = np.tile(origin * len(anchors) + anchors, len(settings))
        return self._rows_of_x[predictor][ends] - self._rows_of_x[predictor][starts]

    # Which settings go together

    def _kinds(self) -> list[_Kind]:
        count = self._settings.count
        finite_counts = self._are_finite(self._at_anchors).reshape(count, -1).sum(axis=1)
        origin = int(finite_counts.argmax())  # a setting that is at no limit, if there is one
        by_predictor = [self._estimates_of(self._changes(name, np.arange(count), origin)) for name in self._predictors]
        shifts = np.stack([np.reshape(estimates, (count, -1)) for estimates in by_predictor], axis=1)
        if np.isfinite(shifts).all():
            return [_Kind(np.arange(count), shifts - shifts[0], moves_as_one=True)]

        means = self._expected.means(self._at_anchors).reshape(count, -1)
        # Settings are of one kind if their anchors' shifts and means are finite, infinite, missing or 0 alike.
        signatures = np.hstack([_limit_codes(shifts).reshape(count, -1), _limit_codes(means), means == 0])
        distinct, kind_of_setting = np.unique(signatures, axis=0, return_inverse=True)
        # A row that is at a limit already need not follow the anchors to another.
        are_all_finite = self._are_finite(self._rows.block_at(self._settings.one(origin))).all()
        kinds = []
        for settings in RowGroups(kind_of_setting.ravel(), len(distinct)).members():
            first = settings[0]
            if not np.isfinite(means[first]).all():  # one such row settles the sum
                kinds.append(_Kind(settings, np.zeros_like(shifts[settings]), moves_as_one=True))
                continue
            is_finite = np.isfinite(shifts[first])
            moves_as_one = is_finite.all() or (are_all_finite and self._do_anchors_tell(shifts[first]))
            kinds.append(_Kind(settings, np.where(is_finite, shifts[settings] - shifts[first], 0), bool(moves_as_one)))
        return kinds

    def _are_finite(self, block: Block) -> Mask:
        """Rows x predictors."""
        eta = self._expected.determined_predictors(block)
        return np.column_stack([np.isfinite(eta[name]) for name in self._predictors])

    def _estimates_of(self, changes: sparse.csr_array) -> Floats:
        model = self._model
        estimates = combination_estimates(model, changes[:, : model.parameters.size])
        if model.random_effects and model.frame.spec.random == "fitted":
            estimates += changes[:, model.parameters.size :] @ np.concatenate(model.random_effects.effects, axis=None)
        return estimates

    def _do_anchors_tell(self, shifts: Floats) -> bool:
        """Rows that lie between the anchors share a limit that all of those have. `shifts` are predictors x anchors."""
        codes = _limit_codes(shifts)
        weights_on_anchors = self._pool.regressors(slice(None)) @ self._from_anchors
        return bool((codes == codes[:, :1]).all() and weights_on_anchors.min() >= _BETWEEN)

    # The sums of one kind

    def _sums_of(self, kind: _Kind) -> Sums:
        if kind.moves_as_one and len(kind.settings) > 1:
            at_first = self._rows.block_at(self._settings.one(kind.settings[0]))
            coefficients = kind.shifts @ self._from_anchors.T  # settings x predictors x (a and b)
            if not kind.shifts.any() or self._is_confirmed(at_first, kind.settings[-1], coefficients[-1]):
                return self._by_shifting(at_first, kind.settings, coefficients)
        settings = self._settings.at(kind.settings)
        return _pass_by_pass(self._expected, self._rows, settings, self._weights, self._all_in_one)

    def _is_confirmed(self, at_first: Block, setting: int, coefficients: Floats) -> bool:
        """Tries one setting on all rows, since a user's function in the formula may do anything."""
        readers = [node for node in self._rows.nodes.values() if self._settings.changes(node)]
        if len(self._pool.anchors) == 1 and all(isinstance(node, Name) for node in readers):
            return True  # without a function or a slope, nothing in the pool can differ from its anchor
        before = self._model.predictors(at_first)
        after = self._model.predictors(self._rows.block_at(self._settings.one(setting)))
        for name, own in zip(self._predictors, coefficients, strict=True):
            misses = np.abs(after[name] - before[name] - own[0] - self._pool.numbers @ own[1:])  # NaN at a limit
            if (misses > _SAME_SHIFT * (1 + np.abs(before[name]) + np.abs(after[name]))).any():
                return False
        return True

    def _by_shifting(self, at_first: Block, settings: Integers, coefficients: Floats) -> Sums:
        """The sums at these settings, from the rows at the first of them and each setting's a and b."""
        factors, coefficients = self._factored(coefficients)
        used = self._expected.columns_in_gradient(at_first)
        limits.require_memory(
            _COPIES_OF_GRADIENTS * len(settings) * len(used), f"A table of {len(settings):,} means", "Ask for fewer."
        )
        points = coefficients.reshape(len(settings), -1)
        # Risks near 1 have their digits long before their errors do, so the derivative by each a is watched too.
        derivatives_by_a = range(1, 1 + points.shape[1], coefficients.shape[2])
        totals_at = partial(self._totals_at, at_first, used)
        totals = factors[:, None] * at_all_points(totals_at, points, [0, *derivatives_by_a], self._passes_for_grid)
        values, slopes, in_used = np.hsplit(totals, [1, 1 + points.shape[1]])

        # So far the gradients are those for the first setting's rows of X. Each setting's own rows differ from these
        # as its anchors' do, so the chain rule adds each anchor's change times the derivative by that anchor's shift.
        gradients = in_columns(in_used, used, self._rows_of_x["mean"].shape[1])
        by_anchors = slopes.reshape(coefficients.shape) @ self._from_anchors
        over_anchors = sparse.kron(sparse.eye_array(len(settings)), np.ones((1, by_anchors.shape[2])), format="csr")
        for place, name in enumerate(self._predictors):
            changes = self._changes(name, settings, settings[0])
            gradients += over_anchors @ scaled_rows(changes, by_anchors[:, place].ravel())
        return Sums(values.ravel(), gradients)

    def _factored(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each setting's exp(a), where that only multiplies its sum, and the coefficients without that a."""
        if not self._expected.is_proportional:
            return np.ones(len(coefficients)), coefficients
        mean = self._predictors.index("mean")
        is_steep = np.abs(coefficients[:, mean, 1:]).sum(axis=1) > _STEEP
        taken_out = np.where(is_steep, 0, coefficients[:, mean, 0])
        remaining = coefficients.copy()
        remaining[:, mean, 0] -= taken_out
        return np.exp(taken_out), remaining

    def _totals_at(self, block: Block, used: Integers, points: Floats) -> Floats:
        """A point has a and b for each predictor. Its row has the sum, the derivatives by those, and the gradient."""
        totals = []
        for sums, slopes in self._shifted_sums(block, points):
            by_shifts = [slopes[name] for name in self._predictors]
            totals.append(np.column_stack([sums.values, *by_shifts, sums.gradients[:, used].toarray()]))
        return np.vstack(totals)

    def _shifted_sums(self, block: Block, points: Floats) -> Iterator[ShiftedSums]:
        """At some of the points at a time."""
        numbers = self._pool.numbers
        if can_cross(self._expected):
            by_part = self._by_predictor(points)
            crossed = CrossedShifts.of(by_part["mean"], by_part["zero"])
            if crossed.saves_passes():
                yield crossed_sums(self._expected, block, self._weights, numbers, crossed)
                return
        for start in progress(range(0, len(points), _SHIFTS_AT_ONCE), "Averaging"):
            shifts = [self._by_predictor(point) for point in points[start : start + _SHIFTS_AT_ONCE]]
            yield self._expected.shifted_sums(block, self._weights, self._all_in_one, numbers, shifts)

    def _passes_for_grid(self, node_counts: Integers) -> float:
        """With so many nodes along each coordinate of the points."""
        passes = float(node_counts.prod(dtype=float))
        if not can_cross(self._expected):
            return passes
        by_part = self._by_predictor(node_counts)
        return min(passes, passes_for(by_part["mean"].prod(dtype=float), by_part["zero"].prod(dtype=float)))

    def _by_predictor(self, coordinates: NDArray[Any]) -> dict[Predictor, NDArray[Any]]:
        return dict(zip(self._predictors, np.split(coordinates, len(self._predictors), axis=-1), strict=True))


def _limit_codes(values: Floats) -> Integers:
    """Tells apart the finite, the two infinities and NaN."""
    return np.select([values == -np.inf, values == np.inf, np.isnan(values)], [1, 2, 3], default=0)
