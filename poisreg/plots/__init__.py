"""Figures from plain data. Importing this package imports matplotlib, so that is left until the first plot."""

from poisreg.errors import PoisregError

try:
    import matplotlib  # noqa: F401
except ImportError:
    raise PoisregError(
        "Plots need matplotlib, which comes with the plot extra. Install it with "
        'pip install "/path/to/poisreg[plot]", giving the folder of your copy of poisreg.'
    ) from None

from poisreg.plots.calibration import draw_calibration
from poisreg.plots.caterpillars import Caterpillar, draw_caterpillars
from poisreg.plots.counts import draw_mean_variance, draw_rootogram
from poisreg.plots.effects import draw_effect
from poisreg.plots.estimates import draw_profiles
from poisreg.plots.forest import ForestRow, draw_coefficients
from poisreg.plots.residuals import draw_autocorrelations, draw_residual_panels, draw_residuals

__all__ = [
    "Caterpillar",
    "ForestRow",
    "draw_autocorrelations",
    "draw_calibration",
    "draw_caterpillars",
    "draw_coefficients",
    "draw_effect",
    "draw_mean_variance",
    "draw_profiles",
    "draw_residual_panels",
    "draw_residuals",
    "draw_rootogram",
]
