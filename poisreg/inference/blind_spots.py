"""The estimates whose variance a sandwich cannot see.

A sandwich measures variance by residuals. Where the model fits a row or a cluster exactly, those are zero whatever
the data, and an estimate that rests on it looks far more precise than it is.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.design.design import Design
from poisreg.inference.factored import FactoredMatrix, RowFactors

# With this share of its variance left out, a test at the 5% level rejects a true hypothesis 13% of the time.
_MOST_UNSEEN = 0.4


@dataclass(eq=False)
class BlindSpots:
    """An estimate is blind if its robust variance is mere noise, or if much of its true variance is unseen.

    Both are judged beside the model-based variance, so they do not depend on any unit.
    """

    robust: FactoredMatrix
    model_based: FactoredMatrix  # at a dispersion of 1
    unseen: list[FactoredMatrix]  # shares of `model_based` that come from rows or clusters which are fitted exactly
    noise: float  # a robust variance below this multiple of the model-based one is rounding, or lack of convergence
    cause: str  # for messages
    has_fixed_effects: bool  # every cluster has its own dummy
    largest_leverage: float = 0.0  # of any row or cluster

    def are_blind(self, variances: Callable[[FactoredMatrix], Floats]) -> Mask:
        """A mask of the blind spots among some estimates, given how their variances follow from a covariance."""
        unseen = [variances(matrix) for matrix in self.unseen]
        return self._is_noise_or_unseen(variances(self.robust), variances(self.model_based), unseen)

    def vanishing_parameters(self) -> Mask:
        """A mask of the parameters with no robust variance at all."""
        return self._is_noise_or_unseen(self.robust.variances(), self.model_based.variances(), [])

    def by_row(self, design: Design) -> Callable[[Block, RowFactors, Floats], Mask]:
        """A function for the mask of the blind spots among predictions, given their robust variances."""
        model_based = self.model_based.by_row(design)
        unseen = [matrix.by_row(design) for matrix in self.unseen]

        def are_blind(block: Block, gradients: RowFactors, robust: Floats) -> Mask:
            return self._is_noise_or_unseen(
                robust, model_based(block, gradients), [part(block, gradients) for part in unseen]
            )

        return are_blind

    def within_span(self, covariance: Callable[[FactoredMatrix], Floats]) -> bool:
        """Whether any combination of some estimates is a blind spot, which leaves them no joint test."""
        model_based = covariance(self.model_based)
        errors = np.sqrt(np.diag(model_based))
        units = np.outer(errors, errors)

        def ratios(matrix: FactoredMatrix) -> Floats:
            """Every combination's variance over its model-based one lies within the range of these eigenvalues."""
            return linalg.eigh(covariance(matrix) / units, model_based / units, eigvals_only=True)

        try:
            is_unseen = any(ratios(matrix).max() > _MOST_UNSEEN for matrix in self.unseen)
            return is_unseen or bool(np.abs(ratios(self.robust)).min() <= self.noise)
        except (linalg.LinAlgError, ValueError):
            return False  # the estimates depend on each other, whatever the errors

    def _is_noise_or_unseen(self, robust: Floats, model_based: Floats, unseen: list[Floats]) -> Mask:
        are_blind = np.abs(robust) <= self.noise * model_based
        for part in unseen:
            are_blind |= part > _MOST_UNSEEN * model_based
        # What the model itself fixes, such as a prediction at the origin, has a true variance of zero.
        return are_blind & (model_based > 0)
