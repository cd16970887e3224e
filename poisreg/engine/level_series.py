"""The likelihood of a large factor's levels as a short series in the coefficients that they share.

Each level has a few coefficients of its own, but for the reference level. When the shared coefficients change a little,
a level's own follow them and take out what they can of its rows' moves. What is left of those is tiny, so three
terms of a series give its likelihood. They are summed over all levels once, however many profiles then use them.

Arrays here are levels x rows x shared coefficients, or a part of that. A sum over all levels is that of one long level.
"""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.design.sums import Largest
from poisreg.engine.levels import Columns, Levels
from poisreg.engine.poles import has_pole, predictor_units
from poisreg.engine.problem import RowTerms
from poisreg.engine.taylor import Expansion
from poisreg.predictors import Predictor

_RIDGE = 1e-12  # of the information's diagonal; it keeps the intercept, which the levels take out, from a division by 0
_LARGEST_MOVE = 0.5  # of any row in its unit, beyond which a series' first terms say little of the later ones


class Quadratic(NamedTuple):
    """The first two derivatives of minus the log-likelihood, for each level."""

    gradient: Floats
    information: Floats


def quadratic_of(columns: Columns, terms: RowTerms, is_counted: Mask) -> Quadratic:
    """`terms` are those of all levels' rows end to end."""

    def by_level(values: Floats) -> Floats:
        return np.where(is_counted, values.reshape(is_counted.shape), 0)[:, None, :]

    gradient = -reduce(np.add, (by_level(score) @ columns[name] for name, score in terms.scores.items()))
    parts = []
    for (first, second), weights in terms.information.items():
        part = (columns[first].mT * by_level(weights)) @ columns[second]
        parts.append(part if first == second else part + part.mT)
    return Quadratic(gradient[:, 0], reduce(np.add, parts))


class LevelSeries:
    """The series' terms, summed over all levels.

    The reference level has no coefficients of its own to take out its rows' moves, so those may be too large for a
    series. Its rows are in the sums only if `has_reference`.

    Attributes:
        of_reference: The places among the shared coefficients of those that the levels' own take out in full, such as
            the intercept. They move only the reference level's rows.
        centred_columns: As `Levels.centring` gives them.
    """

    def __init__(self, levels: Levels, has_reference: bool) -> None:
        self.levels = levels
        self.has_reference = has_reference
        self.centred_columns = levels.centring()
        self._predictors = levels.problem.predictors(levels.beta)
        self._expansion = Expansion(levels.problem, levels.beta, degree=4, precision=np.float64)
        blocks = levels.problem.blocks
        self.total = blocks.reduce(lambda rows: self.quadratic_of(rows, self.is_counted(rows)), width=levels.width)
        diagonal = np.abs(levels.shared_diagonal)  # 0 for a column that has only separated rows
        self.of_reference = np.flatnonzero(np.abs(self.total.information[0].diagonal()) <= _RIDGE * diagonal)
        self._information = self.total.information[0] + np.diag(_RIDGE * np.where(diagonal > 0, diagonal, 1))
        self._inverse = np.linalg.inv(self._information)
        higher_sums = blocks.reduce(self._higher_sums, width=levels.width**2)
        self._cubic, self._quartic_bound, self._largest_leverage = higher_sums

    def quadratic_of(self, rows: Block, is_counted: Mask) -> Quadratic:
        """Some levels' shares of `total`."""
        terms = self.levels.problem.likelihood.observed_terms(rows, self._predictors(rows))
        return quadratic_of(self.centred_columns(rows, len(is_counted)), terms, is_counted)

    def cubic_without(self, rows: Block, is_counted: Mask, changes: Floats) -> Floats:
        """For each of some levels, the cubic term of all the others at its change of the shared coefficients."""
        total = np.vecdot(_pairwise_products(changes, changes) @ self._cubic, changes)
        columns = self.centred_columns(rows, len(changes))
        moves = {name: np.vecdot(values, changes[:, None, :]) for name, values in columns.items()}
        for product, coefficients in self._cubic_coefficients(rows, is_counted).items():
            total -= np.vecdot(coefficients, np.prod([moves[name] for name in product], axis=0))
        return total

    def is_exact(self, changes: Floats, tolerances: Floats, may_take_pass: bool) -> Mask:
        """Whether the terms after the cubic add less than a tolerance to the deviance, for each row of `changes`.

        A row of information w that moves by m units adds at most w m^4 / 12 itself. The other coefficients' answer to
        its cubic term takes off at most w m^4 / 4. And m^2 <= its leverage times `size`, the sum of w m^2 over all
        rows. With more levels that bound leaves fewer changes in doubt. For those, a pass can sum w m^4 itself.

        No series shows that a level's inflation reaches 0, or leaves it. That happens to about one level at most, and
        changes the deviance by less than that level's share of `size`.
        """
        size = np.abs(np.vecdot(changes @ self._information, changes))
        if self.levels.have_own_inflation:
            tolerances = tolerances - size / self.levels.blocks.levels
        bounds = size * np.vecdot(changes @ self._quartic_bound, changes) / 3
        is_exact = (bounds <= tolerances) & (size * self._largest_leverage < _LARGEST_MOVE**2)
        in_doubt = np.flatnonzero(~is_exact & (tolerances > 0) & np.isfinite(size))
        if may_take_pass and len(in_doubt):
            sums_in = partial(self._quartic_sums, changes[in_doubt])
            bounds = self.levels.problem.blocks.reduce(sums_in, width=self.levels.width + len(in_doubt)) / 3
            is_exact[in_doubt] = bounds <= tolerances[in_doubt]
        return is_exact

    def is_counted(self, rows: Block) -> Mask:
        """Which rows are in the sums, as one long level."""
        return (self.has_reference | ~self.levels.is_reference(rows))[None, :]

    def _cubic_coefficients(self, rows: Block, is_counted: Mask) -> dict[tuple[Predictor, ...], Floats]:
        return {
            product: np.where(is_counted, values.reshape(is_counted.shape), 0)
            for product, values in self._expansion.series_of(rows).coefficients.items()
            if len(product) == 3
        }

    def _higher_sums(self, rows: Block) -> tuple[Floats, Floats, Largest]:
        """The cubic term's array; the information with each row weighted by its leverage; and the largest leverage."""
        columns = self._counted_columns(rows)
        width = self.levels.width
        cubic = np.zeros((width**2, width))
        for (first, second, third), coefficients in self._cubic_coefficients(rows, self.is_counted(rows)).items():
            cubic += _pairwise_products(columns[first], columns[second]).T @ (coefficients.T * columns[third])

        in_units = self._in_units(rows, columns)
        leverages = np.max([np.abs(np.vecdot(x @ self._inverse, x)) for x, _ in in_units], axis=0)
        weighted = [(x.T * (weights * leverages)) @ x for x, weights in in_units]
        return cubic, np.sum(weighted, axis=0), Largest(leverages.max())

    def _quartic_sums(self, changes: Floats, rows: Block) -> Floats:
        """The sum of w m^4 by change. On its way a row's information may grow by exp(m), or near a pole by more."""
        sums = np.zeros(len(changes))
        for columns, weights in self._in_units(rows, self._counted_columns(rows)):
            moves = np.abs(columns @ changes.T)
            sums += weights @ (np.square(np.square(moves)) * np.exp(moves))
            if has_pole(self.levels.problem.family):
                sums[moves.max(axis=0) > _LARGEST_MOVE] = np.inf
        return sums

    def _counted_columns(self, rows: Block) -> Columns:
        is_counted = self.is_counted(rows)
        return {name: values[0] * is_counted.T for name, values in self.centred_columns(rows, 1).items()}

    def _in_units(self, rows: Block, columns: Columns) -> list[tuple[Floats, Floats]]:
        """For each predictor, its columns and its rows' information, in the units over which the likelihood bends."""
        eta = self._predictors(rows)
        terms = self.levels.problem.likelihood.observed_terms(rows, eta)
        weights = {name: np.abs(terms.information[name, name]) for name in columns}
        units = predictor_units(self.levels.problem.family, eta["mean"])
        columns = columns | {"mean": columns["mean"] / units[..., None]}
        weights["mean"] *= np.square(units)
        if self.levels.have_own_inflation:
            # A slight inflation moves far on its link's scale, and yet changes little. A row's probability is linear
            # in its inflation, so what counts is the move of its log-likelihood: the score times the predictor's.
            # In the reference level the predictor's own move counts, since every held coefficient is measured from it.
            is_free = ~self.levels.is_reference(rows)
            weights["zero"] = np.where(is_free, rows.row_weights(), weights["zero"])
            scores = terms.scores["zero"] / rows.row_weights()
            columns["zero"] = columns["zero"] * np.where(is_free, scores, 1)[:, None]
        return [(columns[name], weights[name]) for name in columns]


def _pairwise_products(first: Floats, second: Floats) -> Floats:
    """Row by row, each column of one matrix times each of the other."""
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), first.shape[1] * second.shape[1])
