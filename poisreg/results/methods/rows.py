"""The methods of `Fit` that give something for each row, its own or new ones."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from poisreg.diagnostics import evaluation, simulation
from poisreg.diagnostics.quantile_residuals import quantile_residuals
from poisreg.diagnostics.simulation import Seed
from poisreg.errors import choose
from poisreg.inference import prediction
from poisreg.inference.error_choice import ErrorChoice
from poisreg.results import predictions
from poisreg.results.augmenting import augment_for_groups, augment_new_rows, beside
from poisreg.results.group_choice import for_groups
from poisreg.results.guards import guarded, require_true_or_false

if TYPE_CHECKING:
    from poisreg.results.fit import Fit


@guarded
def residuals(self: "Fit", type: str | None = None, *, seed: Seed = None) -> pd.Series:
    """The residuals of the given type.

    Args:
        type: "deviance", "pearson", "response", "working", or for a family with a distribution "quantile". As
            in R, the default is "deviance" for a GLM, "response" for `lm`, and "pearson" for a two-part or
            truncated fit, which has no deviance or working residuals.
        seed: For the quantile residuals of counts, which are randomised: an integer or a NumPy generator.

    Returns:
        One residual for each row.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> fit.residuals("pearson").head(3).round(2).tolist()
        [2.15, -1.21, 3.95]
    """
    types = self._residual_types
    residual_type = types[0] if type is None else choose("type", type, types)
    if residual_type == "quantile":
        return quantile_residuals(self._model, seed)
    return prediction.residuals(self._model, residual_type)


@guarded
def model_matrix(self: "Fit") -> pd.DataFrame:
    """The matrix X on the fit's rows. Fitting itself never forms it.

    Returns:
        A frame with one column for each coefficient.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> fit.model_matrix().head(2)
           (Intercept)     W
        0          1.0  28.3
        1          1.0  22.5
    """
    return self._model.frame.model_matrix(self._model.parameters.names)


@guarded
def augment(self: "Fit", newdata: object = None, *, random: str | None = None) -> pd.DataFrame:
    """The data beside the fit's results for each row, as `broom::augment` gives them.

    Args:
        newdata: Other rows than the fit's own. They need no response.
        random: For a mixed model, as in `evaluate`.

    Returns:
        For the fit's rows: the columns that the model uses, the fitted means, the residuals, and any measures of
        influence. For new rows: all their columns, the predicted means as `fitted`, and the residuals if they have
        the response and any weights. A result whose name is taken by a column gets a trailing underscore.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> fit.augment().columns.tolist()
        ['Sa', 'W', 'fitted', 'residual', 'hat', 'cooks_distance', 'rstandard']
        >>> fit.augment({"crab": ["small", "large"], "W": [22, 30]}).round(2)
            crab   W  fitted
        0  small  22    1.36
        1  large  30    5.04
    """
    model = for_groups(self._model, random, "fitted")
    default_type = self._residual_types[0]
    assert default_type != "quantile"
    if newdata is not None:
        return augment_new_rows(model, newdata, default_type)
    if model is not self._model:
        return augment_for_groups(model, default_type)
    return beside(model.frame.used_columns("augment()"), self._row_results())


@guarded
def evaluate(self: "Fit", newdata: object = None, *, random: str | None = None) -> pd.DataFrame:
    """How well the fit predicts other rows, such as a hold-out sample. No parameter is estimated anew.

    Args:
        newdata: Rows with the response, the predictors, and any exposure and weights; by default the fit's own.
            Incomplete rows do not count, and the fit's `subset` does not apply.
        random: For a mixed model. "fitted" (the default) gives a row the effects of those of its groups that the
            fit has seen, and averages over any others. "average" does so over all, and `loglik` then has each
            row's probability in a new group. "zero" is for a typical group. The last two need no group column.

    Returns:
        One row with `nobs`, the `observed` and the `expected` total of the response times any weights, `loglik`
        (NaN for a quasi family), and `deviance` where the model has one.

    Examples:
        >>> from poisreg import datasets, glm
        >>> claims = datasets.load("insurance")
        >>> fit = glm("Claims ~ District + Group", claims[::2], "poisson", exposure="Holders")
        >>> fit.evaluate(claims[1::2]).round(1)
           nobs  observed  expected  loglik  deviance
        0    32    2469.0    3157.9  -204.7     231.8
    """
    return evaluation.evaluate(for_groups(self._model, random, "fitted"), newdata)


@guarded
def predict(
    self: "Fit",
    newdata: object = None,
    type: str | None = None,
    se_fit: bool = False,
    interval: str | None = None,
    level: float = 0.95,
    *,
    at: object = None,
    dispersion: float | str | None = None,
    vcov: object = None,
    cluster: object = None,
    data: object = None,
) -> Any:
    """Predictions for the fit's rows or for new ones. A row with a missing value gives NaN.

    Args:
        newdata: A frame, or a dict of columns and scalars. By default the fit's own rows.
        type: "link" (the default), "response", "terms" or "prob". Two-part and truncated models
            default to "response", and add "count" and "zero".
        se_fit: Add the standard errors.
        interval: "confidence" for the mean, or "prediction" for a new response. Where weights are precisions or
            exposures, a new response needs its weight in `newdata`.
        level: The coverage of the interval.
        at: The counts whose probabilities `type="prob"` gives; by default those that cover the data,
            as in `count_table`.
        dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

    Returns:
        A Series. With `se_fit` it is a frame of `fit` and `se_fit`, to which `interval` adds `lwr` and `upr`.
        "terms" gives a frame with a column for each term, and "prob" one with a column for each count.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> fit.predict({"W": [22, 30]}, type="response", interval="confidence").round(2)
            fit  se_fit   lwr   upr
        0  1.36    0.15  1.09  1.68
        1  5.04    0.37  4.36  5.82
    """
    require_true_or_false(se_fit=se_fit)
    errors = ErrorChoice(dispersion, vcov, cluster, data)
    types = self._prediction_types()
    return predictions.predict(self._model, types, newdata, type, se_fit, interval, level, at, errors)


@guarded
def simulate(self: "Fit", nsim: int = 1, seed: Seed = None) -> pd.DataFrame:
    """Draw new responses from the fitted distribution.

    A proportion is drawn with the row's trials, and a rate with its exposure. A row with a frequency gets one
    draw, like any other.

    Args:
        nsim: The number of draws for each row.
        seed: An integer or a NumPy generator, to make the draws repeatable.

    Returns:
        A frame with one column for each draw.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> fit.simulate(2, seed=1).columns.tolist()
        ['sim_1', 'sim_2']
    """
    return simulation.simulate(self._model, nsim, seed)
