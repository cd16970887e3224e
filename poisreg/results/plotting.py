"""The plots. Each method imports `plots`, and with it matplotlib, only when it is called."""

from typing import TYPE_CHECKING, Any, Unpack

from poisreg.diagnostics import count_curves
from poisreg.diagnostics.adequacy import count_distribution
from poisreg.diagnostics.panels import Panels, RegressionPanels
from poisreg.effects.curves import effect_curves
from poisreg.inference.covariance import resolve
from poisreg.inference.profile_curves import coefficient_intervals, profile_curves
from poisreg.results.base import FitBase
from poisreg.results.error_keywords import ErrorOptions, read_errors

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Plotting(FitBase):
    _panels: type[Panels] = Panels

    def plot(self, which: Any = None, *, seed: Any = None, ax: Any = None) -> "Figure | Axes":
        """R's diagnostic panels, with the three most extreme rows named. Several give a Figure, and one its Axes.

        Args:
            which: One or more of 1 (residuals against fitted values), 2 (Q-Q), 3 (scale-location), 4 (Cook's
                distances), 5 (residuals against leverage) and 6 (Cook's distance against leverage). The default
                is 1, 2, 3 and 5. Two-part and truncated fits have 1 to 3, with quantile residuals in 2.
            seed: For those quantile residuals, which are randomised.
            ax: One matplotlib Axes for each panel.
        """
        from poisreg import plots

        panels = self._panels(self._model, "plot()", seed).numbered(which)
        return plots.draw_residual_panels(ax, panels, self.formula)

    def plot_tukey_anscombe(self, *, ax: Any = None) -> "Axes":
        """Pearson residuals against the linear predictor, with a robust curve as R's `loess.smooth` draws it.

        Most residuals of a model that fits lie between the guides at -2 and 2. Where the response has a unit
        (`lm`, Gaussian, Gamma and so on), the guides are at twice the residual standard deviation.
        """
        from poisreg import plots

        return plots.draw_residuals(ax, self._panels(self._model, "plot_tukey_anscombe()").tukey_anscombe())

    def plot_effect(
        self, term: Any, by: Any = None, level: float = 0.95, *, ax: Any = None, **errors: Unpack[ErrorOptions]
    ) -> "Axes":
        """The expected response against one predictor, with its confidence band and the data.

        As in `emmeans`, other numbers are held at their means and other factors are averaged over. The data are
        not adjusted for them. Curve and data are both at the exposure that the y axis states, and a response
        such as log(y) is transformed back.

        Args:
            term: A column, or a term such as "log(x)" or "x:g". A logged predictor gets a log axis.
            by: Columns whose levels get a curve each. A number gets three, at the middles of its thirds.
            level: The coverage of the band.
            ax: The matplotlib Axes to draw on.
            **errors: As in `summary`.
        """
        from poisreg import plots

        covariance = resolve(self._model, read_errors(errors))
        return plots.draw_effect(ax, effect_curves(self._model, covariance, term, by, level), covariance.remarks)

    def plot_coef(
        self,
        parm: Any = None,
        level: float = 0.95,
        method: str | None = None,
        *,
        exponentiate: bool = False,
        ax: Any = None,
        **errors: Unpack[ErrorOptions],
    ) -> "Axes":
        """The coefficients with their confidence intervals.

        Args:
            parm: The coefficients or terms to show; by default all but the intercept.
            level: The coverage of the intervals.
            method: "profile" or "wald". The default is that of `confint`, but "wald" for more than 50
                coefficients, or where rows times coefficients exceed 200,000. The axis says which.
            exponentiate: Show exp(coefficient), such as a rate ratio, on a log axis.
            ax: The matplotlib Axes to draw on.
            **errors: As in `summary`.
        """
        from poisreg import plots

        intervals = coefficient_intervals(self._model, parm, level, method, read_errors(errors))
        remarks = resolve(self._model, read_errors(errors)).remarks
        return plots.draw_coefficients(ax, intervals, exponentiate, remarks)

    def plot_profile(
        self, parm: Any = None, level: float = 0.95, *, ax: Any = None, **errors: Unpack[ErrorOptions]
    ) -> "Figure | Axes":
        """The profile likelihood as a signed root, which is straight where the Wald interval is right.

        Args:
            parm: The coefficients or terms; by default all but the intercept. One coefficient gives its Axes,
                and several a Figure.
            level: The coverage of the interval that is marked.
            ax: One matplotlib Axes for each coefficient.
            **errors: `dispersion=`, as in `summary`. A profile has no robust form.
        """
        from poisreg import plots

        curves = profile_curves(self._model, parm, level, read_errors(errors))
        remarks = resolve(self._model, read_errors(errors)).remarks
        return plots.draw_profiles(ax, curves, remarks, self.formula)


class RegressionPlotting(Plotting):
    _panels = RegressionPanels


class CountPlotting(Plotting):
    def plot_qq(self, *, seed: Any = None, ax: Any = None) -> "Axes":
        """A normal Q-Q plot of randomised quantile residuals, which follow the diagonal if the model is right."""
        from poisreg import plots

        count_distribution(self._model, "plot_qq()")
        return plots.draw_residuals(ax, Panels(self._model, "plot_qq()", seed).quantile_qq())

    def plot_rootogram(self, *, ax: Any = None) -> "Axes":
        """Observed frequencies hanging from the expected ones, both as square roots.

        A bar that reaches below zero marks a count that occurs more often than the model expects. Where counts
        range widely, each bar holds several.
        """
        from poisreg import plots

        return plots.draw_rootogram(ax, count_curves.rootogram(self._model))

    def plot_mean_variance(self, *, ax: Any = None) -> "Axes":
        """The variance about the fit in groups of rows with similar means, beside what the model expects."""
        from poisreg import plots

        return plots.draw_mean_variance(ax, count_curves.mean_variance(self._model))
