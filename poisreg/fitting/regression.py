"""`glm`, `lm` and `glm_nb`, and the model matrix of a formula."""

from collections.abc import Mapping, Sequence

import pandas as pd
from numpy.typing import ArrayLike

from poisreg.engine.control import Control
from poisreg.errors import ArgumentError, choose
from poisreg.families.family import Family
from poisreg.families.glm_families import gaussian, negative_binomial, read_family
from poisreg.families.links import LINKS
from poisreg.families.negative_binomial import NegativeBinomial
from poisreg.fitting.arguments import DEFAULT_CONTROL, FrameArguments, read_control, read_frame, read_start, report
from poisreg.models.glm import GlmModel
from poisreg.models.linear import LinearModel
from poisreg.models.negative_binomial import NegativeBinomialModel
from poisreg.results.call import Call
from poisreg.results.glm import GlmFit
from poisreg.results.guards import guarded
from poisreg.results.linear import LinearFit
from poisreg.results.two_part import TwoPartFamily

_GAUSSIAN = gaussian()


@guarded
def glm(
    formula: str,
    data: object,
    family: str | Family | None = None,
    *,
    absorb: str | Sequence[str] | None = None,
    weights: object = None,
    offset: object = None,
    exposure: object = None,
    subset: object = None,
    contrasts: Mapping[str, object] | None = None,
    na_action: str = "omit",
    vcov: object = None,
    cluster: object = None,
    start: ArrayLike | None = None,
    control: Control | None = None,
    env: Mapping[str, object] | None = None,
) -> GlmFit:
    """Fit a generalised linear model by iteratively reweighted least squares (IRLS), as R's `glm` does.

    Args:
        formula: In R's language, such as "y ~ log(x) + a * b".
        data: A pandas, polars, Arrow or Dask frame, or a dict of columns.
        family: Required. A name such as "poisson", or a family such as `poisson("sqrt")`.
        absorb: Factors whose levels get an effect each but no coefficient, as in "firm + year" or "origin:year".
            The fit is that with their dummies, however many those are. `absorbed()` gives the effects.
        weights: R's prior weights: trials for a proportion, frequencies for whole counts, exposures for a
            rate, and precisions otherwise. This and the next three take an expression over the columns, an
            array (matched by position) or a Series (matched by index).
        offset: Added to the linear predictor.
        exposure: Multiplies the mean; under the log link `exposure="t"` is `offset="log(t)"`. Poisson and
            quasi-Poisson fits take it under any link, other families under the log link, and the binomial
            under cloglog too.
        subset: True for the rows to use.
        contrasts: By variable, such as `{"g": "contr.sum"}`: treatment, sum, helmert, poly, SAS, or a matrix.
        na_action: "omit" drops rows with missing values, "exclude" also keeps their place in per-row
            results, and "fail" refuses them.
        vcov: "HC0" to "HC3", "CR3" or `newey_west(lag)`, for robust errors in `std_errors` and in every method that
            is not asked for others.
        cluster: Likewise, for errors that allow for dependence within groups: a column, "a:b" for the
            combinations of two, or ["a", "b"] for two ways of clustering.
        start: Starting coefficients.
        control: A `Control`, with the settings of the iterations.
        env: Further names for the formula: values and functions.

    Returns:
        The fit.

    Examples:
        >>> from poisreg import datasets
        >>> glm("Sa ~ W", datasets.load("crabs"), "poisson").coef.round(3).to_dict()
        {'(Intercept)': -3.305, 'W': 0.164}
    """
    if family is None:
        raise ArgumentError('glm() needs a family, as in family="poisson". For a linear model use lm().')
    if isinstance(family, TwoPartFamily):
        raise ArgumentError(f"The {family.name} is no GLM family. Use zeroinfl(), hurdle() or zerotrunc().")
    family = read_family(family)
    control = read_control(control)
    arguments = FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster, absorb)
    frame = read_frame(formula, data, family, arguments, control)
    model = GlmModel.fit(frame, family, control, read_start(start, frame))
    report(model)
    return GlmFit(model, Call(glm, {"family": family}))


@guarded
def lm(
    formula: str,
    data: object,
    *,
    absorb: str | Sequence[str] | None = None,
    weights: object = None,
    offset: object = None,
    exposure: object = None,
    subset: object = None,
    contrasts: Mapping[str, object] | None = None,
    na_action: str = "omit",
    vcov: object = None,
    cluster: object = None,
    start: ArrayLike | None = None,
    control: Control | None = None,
    env: Mapping[str, object] | None = None,
) -> LinearFit:
    """Fit a linear model by least squares, as R's `lm` does.

    Args:
        formula, data, absorb: As in `glm`.
        weights: Precisions: the variance of a row is sigma^2 over its weight.
        offset, subset, contrasts, na_action, vcov, cluster, start, control, env: As in `glm`.
        exposure: Refused, since it has no meaning under the identity link of this model.

    Returns:
        The fit.

    Examples:
        >>> from poisreg import datasets
        >>> lm("Wt ~ W", datasets.load("crabs")).coef.round(2).to_dict()
        {'(Intercept)': -3.94, 'W': 0.24}
    """
    control = read_control(control)
    arguments = FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster, absorb)
    frame = read_frame(formula, data, _GAUSSIAN, arguments, control)
    model = LinearModel.fit(frame, _GAUSSIAN, control, read_start(start, frame))
    report(model)
    return LinearFit(model, Call(lm, {}))


@guarded
def glm_nb(
    formula: str,
    data: object,
    *,
    link: str = "log",
    absorb: str | Sequence[str] | None = None,
    weights: object = None,
    offset: object = None,
    exposure: object = None,
    subset: object = None,
    contrasts: Mapping[str, object] | None = None,
    na_action: str = "omit",
    vcov: object = None,
    cluster: object = None,
    start: ArrayLike | None = None,
    control: Control | None = None,
    env: Mapping[str, object] | None = None,
) -> GlmFit:
    """Fit a negative binomial GLM with theta by maximum likelihood, as `MASS::glm.nb` does.

    The variance is mu + mu^2 / theta. With no overdispersion theta is inf, the fit is the Poisson's, and a warning
    says so.

    Args:
        formula, data, absorb: As in `glm`.
        link: "log", "sqrt" or "identity".
        weights, offset, exposure, subset, contrasts, na_action, vcov, cluster, start, control, env: As in `glm`.

    Returns:
        The fit, with its `theta` and `theta_se`.

    Examples:
        >>> from poisreg import datasets
        >>> round(glm_nb("Sa ~ W", datasets.load("crabs")).theta, 3)
        0.905
    """
    link = choose("link", link, ("log", "sqrt", "identity"))
    control = read_control(control)
    arguments = FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster, absorb)
    # The family only gives the response and the weights their meaning, which any finite theta does.
    frame = read_frame(formula, data, negative_binomial(1, link), arguments, control)
    model = NegativeBinomialModel.fit(frame, NegativeBinomial(LINKS[link]), control, read_start(start, frame))
    report(model)
    return GlmFit(model, Call(glm_nb, {"link": link}))


@guarded
def model_matrix(
    formula: str,
    data: object,
    *,
    contrasts: Mapping[str, object] | None = None,
    env: Mapping[str, object] | None = None,
) -> pd.DataFrame:
    """The design matrix X of a formula, as R's `model.matrix` gives it.

    Args:
        formula: In R's language. It needs no response.
        data, contrasts, env: As in `glm`.

    Returns:
        A frame with R's columns and names. Rows with missing values are left out.

    Examples:
        >>> model_matrix("~ g + I(x^2)", {"g": ["a", "b", "b"], "x": [1, 2, 3]})
           (Intercept)   gb  I(x^2)
        0          1.0  0.0     1.0
        1          1.0  1.0     4.0
        2          1.0  1.0     9.0
    """
    frame = read_frame(formula, data, None, FrameArguments(contrasts=contrasts, env=env), DEFAULT_CONTROL)
    return frame.model_matrix(frame.columns.names["mean"])
