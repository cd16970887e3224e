"""The way that the other parameters go as one coefficient is moved from its estimate, for many coefficients at once.

Hold a coefficient t standard errors from its estimate. The others, refitted, follow it along the path

    beta + t line + t^2 bend + ...

whose line comes from the covariance, and whose bend from the likelihood's third derivatives.
"""

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.engine.normal_equations import Step
from poisreg.engine.taylor import HigherTerms, Precision, higher_terms
from poisreg.models.model import Model

_WELL_CONDITIONED_FOR_SINGLE = 1e5  # a variance inflation that leaves the moves five digits in single precision


class ProfilePaths:
    """Every vector has an entry, and every matrix a column, for each of the coefficients in `columns`.

    Attributes:
        maximum: The last step of Newton's method, which has the observed information.
        std_errors: At a dispersion of 1. They are the units of t.
        along_line: The likelihood's terms in t^3 and t^4 if the others kept to the line, and the gradient of the first.
        bend_gain: Following the bend lowers half the deviance by this times t^4.
    """

    def __init__(self, model: Model, maximum: Step, columns: Integers) -> None:
        self.model = model
        self.maximum = maximum
        self.columns = columns
        self.beta = maximum.beta + maximum.change
        self._inverse = maximum.inverse.embedded(maximum.columns, len(self.beta))
        self.estimates = self.beta[columns].astype(float)
        self.std_errors = np.sqrt(self._inverse.variances()[columns])
        self.line = self._inverse.columns(columns) / self.std_errors
        self.along_line = self.higher_terms(self.line, degree=4)
        self.bend, self.bend_gain = self.step_of_the_others(self.along_line.gradient, np.arange(len(columns)))

    def changes(self, t: Floats | float, places: Integers | int) -> Floats:
        """Of beta, at t on the paths of the coefficients at these places in `columns`."""
        return t * self.line[:, places] + t**2 * self.bend[:, places]

    def higher_terms(self, changes: Floats, degree: int) -> HigherTerms:
        is_well_conditioned = largest_inflation(self.maximum) < _WELL_CONDITIONED_FOR_SINGLE
        precision: Precision = np.float32 if is_well_conditioned and not self.model.absorbed else np.float64
        return higher_terms(self.model.problem, self.beta, changes, degree, precision)

    def step_of_the_others(self, gradients: Floats, places: Integers) -> tuple[Floats, Floats]:
        """Newton's step against each gradient with its coefficient held, and what it takes off half the deviance."""
        inverse = self._inverse
        if absorbed := self.model.absorbed:
            assert self.maximum.row_weights is not None
            inverse = absorbed.inverse_along(inverse, self.maximum.row_weights, gradients.T)
        free_steps = -np.column_stack([inverse.times(gradient) for gradient in gradients.T])
        # A free step moves the held coefficient too, so go back along its line until it is where it was.
        line = self.line[:, places]
        steps = free_steps + line * np.vecdot(line.T, gradients.T)
        return steps, -np.vecdot(steps.T, gradients.T) / 2


def largest_inflation(step: Step) -> float:
    """That of the coefficients themselves, even if the step was solved for in a better basis."""
    return float((step.inverse.variances() * step.information_diagonal).max())
