"""The way that the other parameters go as one coefficient is moved from its estimate, for many coefficients at once.

Hold a coefficient t standard errors from its estimate. The others, refitted, follow it along the path

    beta + t line + t^2 bend + ...

whose line comes from the covariance, and whose bend from the likelihood's third derivatives.
"""

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.threads import in_order
from poisreg.engine.taylor import HigherTerms
from poisreg.inference.profile_centre import Centre

# A coefficient's series is quicker from its far rows than in a pass, if they are at most this share of all ...
_MOST_FAR_ROWS = 0.2
_ROWS_FOR_A_CALL = 25_000  # ... with so many more for the cost of the call
_FEWEST_LOCAL = 32  # coefficients with far cells repay the sorting of the rows
_NEGLIGIBLE_CUBIC = 1e-5  # beside the largest move, which is about six times the far rows' cubic term


class ProfilePaths:
    """Every vector has an entry, and every matrix a column, for each of the coefficients in `columns`.

    Attributes:
        std_errors: At a dispersion of 1. They are the units of t.
        along_line: The likelihood's terms in t^3 and t^4 if the others kept to the line, and the gradient of the first.
        missed_cubic: A bound on what the near rows add to the first, where they were skipped.
        bend_gain: Following the bend lowers half the deviance by this times t^4.
    """

    def __init__(self, centre: Centre, columns: Integers) -> None:
        self.centre = centre
        self.columns = columns
        self.estimates = centre.beta[columns].astype(float)
        self.std_errors = np.sqrt(centre.inverse.variances()[columns])
        self.line = centre.inverse.columns(columns) / self.std_errors
        self.far = centre.cells.moved_far(self.line) if centre.cells else None
        self.along_line, self.missed_cubic = self._terms_along_line()
        self.bend, self.bend_gain = self.step_of_the_others(self.along_line.gradient, np.arange(len(columns)))

    def changes(self, t: Floats | float, places: Integers | int) -> Floats:
        """Of beta, at t on the paths of the coefficients at these places in `columns`."""
        return t * self.line[:, places] + t**2 * self.bend[:, places]

    def step_of_the_others(self, gradients: Floats, places: Integers) -> tuple[Floats, Floats]:
        """Newton's step against each gradient with its coefficient held, and what it takes off half the deviance."""
        inverse = self.centre.inverse
        maximum = self.centre.maximum
        if absorbed := self.centre.model.absorbed:
            assert maximum.row_weights is not None
            inverse = absorbed.inverse_along(inverse, maximum.row_weights, gradients.T)
        free_steps = -np.column_stack([inverse.times(gradient) for gradient in gradients.T])
        # A free step moves the held coefficient too, so go back along its line until it is where it was.
        held = (self.columns[places], np.arange(len(places)))
        steps = free_steps - self.line[:, places] * (free_steps[held] / self.std_errors[places])
        steps[held] = 0  # and not just to rounding
        return steps, -np.vecdot(steps.T, gradients.T) / 2

    def _terms_along_line(self) -> tuple[HigherTerms, Floats]:
        """From the cells' moments, or the far rows where those are few and the others add nothing, or all rows."""
        centre, cells, far = self.centre, self.centre.cells, self.far
        missed_cubic: Floats = np.zeros(len(self.columns))
        if not (cells and far):
            return centre.quartic.terms(self.line), missed_cubic
        shares = cells.far_shares(far)
        if np.count_nonzero(shares) >= _FEWEST_LOCAL and centre.cell_series:
            terms = centre.cell_series.terms(self.line)
            # The cells' bound on the largest move is close only where the far cells make up most of it.
            if (moves_all_alike := shares == 0).any():
                terms.put(moves_all_alike, centre.terms_of_kept_rows(self.line[:, moves_all_alike], degree=4))
            return terms, missed_cubic
        is_local = (shares > 0) & (shares + _ROWS_FOR_A_CALL / centre.model.frame.nobs < _MOST_FAR_ROWS)
        if np.count_nonzero(is_local) < _FEWEST_LOCAL:
            return centre.quartic.terms(self.line), missed_cubic

        all_rows = centre.kept_series

        def of_far_rows(place: int) -> HigherTerms:
            series = all_rows.of_rows(cells.far_rows(far, place))
            return centre.quartic.terms_of(series, self.line[:, [place]], degree=4, threads=1)

        terms = HigherTerms.zeros(self.line.shape, degree=4)
        places = np.flatnonzero(is_local).tolist()
        for place, of_place in zip(places, in_order(of_far_rows, places, centre.threads), strict=True):
            terms.put([place], of_place)
        # On a log or logit scale, a row of information w that moves by m has a cubic term of at most w m^3 / 6.
        missed_cubic = np.abs(1 - terms.quadratic) * cells.near_moves(self.line, far) / 6
        needs_all_rows = ~(is_local & (missed_cubic < _NEGLIGIBLE_CUBIC * terms.largest_move))
        if needs_all_rows.any():
            terms.put(needs_all_rows, centre.terms_of_kept_rows(self.line[:, needs_all_rows], degree=4))
        return terms, np.where(needs_all_rows, 0, missed_cubic)
