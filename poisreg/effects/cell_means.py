"""A table of means with their gradients, from which come their standard errors, intervals and comparisons."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from poisreg.arrays import Floats, Integers, Mask, row_sizes
from poisreg.effects.cells import Cells
from poisreg.effects.response import Transformation
from poisreg.effects.sums import scaled_rows
from poisreg.effects.uncertainty import delta_method_errors, df_column, df_of_each, error_remarks
from poisreg.families.links import Link
from poisreg.formatting import format_number
from poisreg.inference.covariance import Covariance
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.prediction import band
from poisreg.inference.tails import critical_values
from poisreg.progress import progress

_ROUNDING = 1e-12  # relative, in an average over some thousands of levels
_ENTRIES_AT_ONCE = 2**21  # in the gradients of differences, which bounds their memory


class Differences(NamedTuple):
    estimates: Floats
    errors: Floats
    own_df: Floats | None  # where each has its own


@dataclass(eq=False)
class CellMeans:
    """One mean for each cell, on the scale of `link`, where it is close to normal."""

    cells: Cells
    estimates: Floats
    gradients: sparse.csr_array  # cells x parameters, with any random part after those
    covariance: Covariance  # of the parameters
    link: Link
    transformation: Transformation  # of the response, by the formula
    description: list[str]  # the lines that say what these are means of
    # Only where the estimates are gradients @ beta + offsets, as the marginal means of a GLM are.
    offsets: Floats | None = None
    # Of the means on the scale of the response, such as the 100,000 of a rate per 100,000.
    multipliers: Floats | None = None
    # After a change of scale. A mean at its limit, such as 0, may be finite on the new one, but has no standard error.
    lacks_error: Mask | None = None

    @property
    def df(self) -> float:
        """Of the t distribution for intervals and tests; inf for the normal.

        R's emmeans uses t for the Gaussian and Gamma families too, though not for the quasi families.
        """
        density = self.cells.grid.model.family.density
        return self.covariance.df if density and density.is_continuous else self.covariance.interval_df

    def table(self, level: float) -> pd.DataFrame:
        return pd.concat([self.cells.labels(), self.on_response_scale(level)], axis=1)

    def on_response_scale(self, level: float) -> pd.DataFrame:
        """The means with delta-method errors, and intervals that are transformed back from the link scale."""
        link_errors = delta_method_errors(self.covariance, self.gradients, np.isfinite(self.estimates))
        df = df_of_each(self.covariance, self.gradients, self.df)
        margins = critical_values(level, df) * link_errors
        ends = self.as_response(np.array(band(self.link, self.estimates, margins)))
        return pd.DataFrame(
            {
                "estimate": self.responses(),
                "std_error": link_errors * np.abs(self._response_derivatives()),
                **df_column(df),
                "conf_low": ends.min(axis=0),
                "conf_high": ends.max(axis=0),
            }
        )

    def responses(self) -> Floats:
        """The means on the scale of the response."""
        return self.as_response(self.link.mean(self.estimates))

    def as_response(self, mu: Floats) -> Floats:
        return self._multiplied(self.transformation.back(mu))

    def _response_derivatives(self) -> Floats:
        """Of `responses()` by the estimates."""
        mu = self.link.mean(self.estimates)
        return self._multiplied(self.link.mu_eta(self.estimates, mu) * self.transformation.back_derivative(mu))

    def _multiplied(self, values: Floats) -> Floats:
        return values if self.multipliers is None else values * self.multipliers

    def on_scale_of(self, link: Link) -> "CellMeans":
        """The same means under another link, by the delta method, as `regrid` in R's emmeans gives them."""
        responses = self.responses()
        estimates = link.linkfun(responses)
        derivatives = self._response_derivatives() / link.mu_eta(estimates, responses)
        return replace(
            self,
            estimates=estimates,
            gradients=scaled_rows(self.gradients, derivatives),
            lacks_error=~(np.isfinite(self.estimates) & np.isfinite(derivatives)),
            link=link,
            transformation=Transformation(self.transformation.original),
            offsets=None,
            multipliers=None,
        )

    def differences(self, firsts: Integers, seconds: Integers) -> Differences:
        """For each pair of cells, the first one's mean less the second one's, on the link scale."""
        entries = np.diff(self.gradients.indptr)
        stretch_count = 1 + (entries[firsts].sum() + entries[seconds].sum()) // _ENTRIES_AT_ONCE
        stretches = np.array_split(np.arange(len(firsts)), min(stretch_count, len(firsts)))
        parts = [self._differences(firsts[pairs], seconds[pairs]) for pairs in progress(stretches, "Comparing")]
        own_df = [part.own_df for part in parts if part.own_df is not None]
        return Differences(
            np.concatenate([part.estimates for part in parts]),
            np.concatenate([part.errors for part in parts]),
            np.concatenate(own_df) if own_df else None,
        )

    def _differences(self, firsts: Integers, seconds: Integers) -> Differences:
        differences = self.estimates[firsts] - self.estimates[seconds]
        of_firsts = self.gradients[firsts]
        contrasts = of_firsts - self.gradients[seconds]
        has_error = np.isfinite(row_sizes(contrasts))
        if self.lacks_error is not None:
            has_error &= ~(self.lacks_error[firsts] | self.lacks_error[seconds])
        # Rounding must not pass for a weight on an infinite coefficient.
        contrasts = sparse.csr_array(contrasts.multiply(abs(contrasts) > _ROUNDING * abs(of_firsts)))
        if self.offsets is not None and (may_cancel := ~np.isfinite(differences)).any():
            # What leaves two means without a finite estimate may cancel between them.
            of_offsets = self.offsets[firsts[may_cancel]] - self.offsets[seconds[may_cancel]]
            differences[may_cancel] = combination_estimates(self.cells.grid.model, contrasts[may_cancel]) + of_offsets
        errors = delta_method_errors(self.covariance, contrasts, has_error & np.isfinite(differences))
        return Differences(differences, errors, self.covariance.df_of(contrasts))

    def remarks(self, level: float) -> list[str]:
        """The lines under the table of means."""
        remarks = list(self.description)
        if self.transformation.function:
            response = self.cells.grid.frame.spec.formula.response
            remarks.append(f"Means of {response} are back-transformed to the scale of {self.transformation.original}")
        return remarks + self.interval_remarks(level)

    def interval_remarks(self, level: float) -> list[str]:
        errors = error_remarks(self.cells.grid.model, self.covariance)
        return [*errors, f"Confidence level used: {format_number(level)}"]
