"""The residual plots of a mixed model.

A residual about the fitted value rises with that value, since the row has pulled its group's effect towards itself.
These panels set each row against what the other rows predict for it, where a correct model shows no trend.
"""

from functools import cached_property

from poisreg.arrays import Floats
from poisreg.diagnostics.mixed.left_out_rows import LeftOutRows, left_out_rows
from poisreg.diagnostics.panels import Coordinate, Panels


class MixedPanels(Panels):
    _why_no_more = " The others need Cook's distances, which a mixed model does not have."
    _notes = ("each row as the other rows predict it",)

    @cached_property
    def _left_out(self) -> LeftOutRows:
        return left_out_rows(self._model)

    @property
    def _residual_sd(self) -> float:
        return 1.0

    @cached_property
    def _pearson(self) -> Floats:
        return self._left_out.residuals

    @cached_property
    def _scaled_residuals(self) -> Coordinate:
        is_measured = self._model.family.estimates_dispersion
        return Coordinate("Standardised residuals" if is_measured else "Pearson residuals", self._pearson)

    @property
    def _plain_residuals(self) -> Coordinate:
        return self._scaled_residuals

    @property
    def _residual_label(self) -> str:
        return self._scaled_residuals.label

    @cached_property
    def _linear_predictor(self) -> Floats:
        return self._left_out.linear_predictor

    @cached_property
    def _fitted(self) -> Coordinate:
        return Coordinate("Predicted values", self._left_out.mean)
