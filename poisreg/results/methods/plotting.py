"""The methods of `Fit` that draw. Each imports plots/ when it is called: matplotlib is optional and slow to import."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from poisreg.diagnostics.autocorrelation import autocorrelations
from poisreg.diagnostics.calibration import calibration
from poisreg.diagnostics.panels import Panels
from poisreg.diagnostics.simulation import Seed
from poisreg.effects.curves import EffectRequest, effect_curves
from poisreg.effects.uncertainty import error_remarks
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.profile_curves import profile_curves
from poisreg.results.group_choice import for_groups, with_covariance
from poisreg.results.guards import guarded, require_true_or_false

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from poisreg.results.fit import Fit


@guarded
def plot(self: "Fit", which: object = None, *, seed: Seed = None, ax: object = None) -> "Figure | Axes":
    """R's diagnostic panels, with the three most extreme rows named.

    Args:
        which: One or more of 1 (residuals against fitted values), 2 (Q-Q), 3 (scale-location), 4 (Cook's
            distances), 5 (residuals against leverage) and 6 (Cook's distance against leverage). The default
            is 1, 2, 3 and 5. Two-part, truncated and mixed fits have 1 to 3, with quantile residuals in 2.
        seed: For those quantile residuals, which are randomised.
        ax: One matplotlib Axes for each panel; by default those of a new figure.

    Returns:
        The Figure of several panels, or the Axes of one.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> fit.plot(1).get_title()
        'Residuals vs Fitted'
    """
    from poisreg import plots

    panels = self._panels_class(self._model, "plot()", seed).numbered(which)
    return plots.draw_residual_panels(ax, panels, self.formula)


@guarded
def plot_tukey_anscombe(self: "Fit", *, ax: object = None) -> "Axes":
    """Pearson residuals against the linear predictor, with a robust curve as R's `loess.smooth` draws it.

    Most residuals of a model that fits lie between the guides at -2 and 2. Where the response has a unit
    (`lm`, Gaussian, Gamma and so on), the guides are at twice the residual standard deviation.

    Args:
        ax: The matplotlib Axes to draw on; by default those of a new figure.

    Returns:
        The Axes.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> fit.plot_tukey_anscombe().get_ylabel()
        'Pearson residuals'
    """
    from poisreg import plots

    return plots.draw_residuals(ax, self._panels_class(self._model, "plot_tukey_anscombe()").tukey_anscombe())


@guarded
def plot_qq(self: "Fit", *, seed: Seed = None, ax: object = None) -> "Axes":
    """A normal Q-Q plot of quantile residuals, which follow the diagonal if the model is right.

    It needs a family with a distribution, which a quasi family has not.

    Args:
        seed: An integer or a NumPy generator, to make the randomised residuals of counts repeatable.
        ax: The matplotlib Axes to draw on; by default those of a new figure.

    Returns:
        The Axes.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> fit.plot_qq(seed=1).get_ylabel()
        'Randomised quantile residuals'
    """
    from poisreg import plots

    return plots.draw_residuals(ax, Panels(self._model, "plot_qq()", seed).quantile_qq())


@guarded
def plot_acf(
    self: "Fit", order_by: object = None, *, lags: int | None = None, ax: object = None, data: object = None
) -> "Axes":
    """The autocorrelations of the Pearson residuals, as R's `acf` gives them.

    Spikes beyond the dashed bounds say that the rows are not independent. `newey_west` allows for that.

    Args:
        order_by: The column of times, or a time for each row. By default that of the fit's `newey_west`, or else
            the rows as they stand.
        lags: The greatest lag; by default 10 log10(nobs), as in R.
        ax: The matplotlib Axes to draw on; by default those of a new figure.
        data: The frame that holds the times, for a fit that was pickled.

    Returns:
        The Axes.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("DriversKilled ~ law", datasets.load("seatbelts"), "poisson")
        >>> fit.plot_acf("time").get_title()
        'Autocorrelation of the Pearson residuals'
    """
    from poisreg import plots

    return plots.draw_autocorrelations(ax, autocorrelations(self._model, order_by, lags, data))


@guarded
def plot_calibration(
    self: "Fit", newdata: object = None, by: object = None, *, random: str | None = None, ax: object = None
) -> "Axes":
    """Observed against expected responses in groups of rows, with a bar for each group's exposure or size.

    With an exposure both are rates. If the model is right, about 95% of the points lie in their shaded ranges.

    Args:
        newdata: Rows with their responses, as in `evaluate`. By default the fit's own.
        by: A column to group by; one with over 24 numbers is cut into deciles. By default the groups are the
            deciles of the prediction.
        random: For a mixed model, as in `evaluate`. The ranges allow for the variation between new groups.
        ax: The matplotlib Axes to draw on; by default those of a new figure.

    Returns:
        The Axes.

    Examples:
        >>> from poisreg import datasets, glm
        >>> claims = datasets.load("insurance")
        >>> fit = glm("Claims ~ District + Group", claims, "poisson", exposure="Holders")
        >>> fit.plot_calibration(by="Age").get_ylabel()
        'Claims per unit of Holders'
    """
    from poisreg import plots

    return plots.draw_calibration(ax, calibration(for_groups(self._model, random, "fitted"), newdata, by))


@guarded
def plot_effect(
    self: "Fit",
    term: object,
    by: object = None,
    level: float = 0.95,
    *,
    at: Mapping[str, object] | None = None,
    points: str | bool | None = True,
    log_y: bool = False,
    weights: str = "equal",
    part: str | None = None,
    random: str | None = None,
    ax: object = None,
    dispersion: float | str | None = None,
    vcov: object = None,
    cluster: object = None,
    data: object = None,
) -> "Axes":
    """The expected response against one predictor, with its confidence band and the data.

    As in `emmeans`, other numbers are held at their means and other factors are averaged over. Curve and data
    are both at the exposure that the y axis states, and a response such as log(y) is transformed back. Each
    curve spans the rows of its own group. Points so high that they would flatten it are marked at the edge.

    Args:
        term: A column, or a term such as "log(x)" or "x:g". A logged predictor gets a log axis.
        by: Columns whose levels get a curve each. A number gets three, at the middles of its thirds.
        level: The coverage of the band.
        at: Values for any column or the exposure, as in `emmeans`. For a number on the x axis, its range.
        points: "observed" for the responses, "partial" for partial residuals, which adjust them for the other
            predictors, "grouped" for the observed rate at each level or in each decile, or False for none.
            True is "observed", unless the events are so rare that many points would lie far above the curve.
        log_y: Give the y axis a log scale.
        weights, part: As in `emmeans`. One part of a model is drawn without points.
        random: As in `emmeans`. With "fitted", and the groups as `by`, each group gets its own curve.
        ax: The matplotlib Axes to draw on; by default those of a new figure.
        dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

    Returns:
        The Axes.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> fit.plot_effect("W").get_xlabel()
        'W'
    """
    from poisreg import plots

    require_true_or_false(log_y=log_y)
    model, covariance = with_covariance(self._model, random, "zero", ErrorChoice(dispersion, vcov, cluster, data))
    curves = effect_curves(model, covariance, EffectRequest(term, by, at, points, weights, part), level)
    return plots.draw_effect(ax, curves, log_y, error_remarks(model, covariance))


@guarded
def plot_coef(
    self: "Fit",
    parm: object = None,
    level: float = 0.95,
    method: str | None = None,
    *,
    exponentiate: bool = False,
    labels: Mapping[str, str] | None = None,
    ax: object = None,
    dispersion: float | str | None = None,
    vcov: object = None,
    cluster: object = None,
    data: object = None,
) -> "Axes":
    """The coefficients with their confidence intervals, each level under its factor and its reference level.

    Args:
        parm: The coefficients or terms to show; by default all but intercepts and the bases of splines and `poly`.
        level: The coverage of the intervals.
        method: "profile" or "wald". The default is that of `confint`, but "wald" for more than 50
            coefficients, or where rows times coefficients exceed 200,000. The axis says which.
        exponentiate: Show exp(coefficient), such as a rate ratio, on a log axis.
        labels: Names for variables, terms or coefficients, such as {"W": "Width (cm)"}.
        ax: The matplotlib Axes to draw on; by default those of a new figure.
        dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

    Returns:
        The Axes.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("breaks ~ wool + tension", datasets.load("warpbreaks"), "poisson")
        >>> fit.plot_coef(exponentiate=True).get_xscale()
        'log'
    """
    from poisreg import plots
    from poisreg.results.forest import forest

    require_true_or_false(exponentiate=exponentiate)
    errors = ErrorChoice(dispersion, vcov, cluster, data)
    rows, interval, notes = forest(self._model, parm, level, method, labels, errors)
    return plots.draw_coefficients(ax, rows, interval, exponentiate, notes)


@guarded
def plot_profile(
    self: "Fit",
    parm: object = None,
    level: float = 0.95,
    *,
    ax: object = None,
    dispersion: float | str | None = None,
    vcov: object = None,
    cluster: object = None,
    data: object = None,
) -> "Figure | Axes":
    """The profile likelihood as a signed root, which is straight where the Wald interval is right.

    Args:
        parm: The coefficients or terms; by default all but the intercept.
        level: The coverage of the interval that is marked.
        ax: One matplotlib Axes for each coefficient; by default those of a new figure.
        dispersion: A number, "pearson" or "deviance", in place of the fit's own.
        vcov, cluster, data: A profile has no robust form, so for robust errors use `plot_coef`.

    Returns:
        The Figure of several coefficients, or the Axes of one.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> fit.plot_profile("W").get_xlabel()
        'Coefficient (95% interval: 0.1247 to 0.203)'
    """
    from poisreg import plots

    errors = ErrorChoice(dispersion, vcov, cluster, data)
    curves = profile_curves(self._model, parm, level, errors)
    return plots.draw_profiles(ax, curves, chosen_covariance(self._model, errors).remarks, self.formula)
