"""The functions that fit models. Each reads its arguments into a model frame, fits a model, and wraps it in a fit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from poisreg.arrays import Floats
from poisreg.engine.control import Control
from poisreg.errors import ArgumentError, FormulaError, choose
from poisreg.families.distribution import Distribution
from poisreg.families.family import Family
from poisreg.families.glm_families import family_of, gaussian, negative_binomial, read_family
from poisreg.families.hurdle import Hurdle
from poisreg.families.links import LINKS, PROBABILITY_LINKS
from poisreg.families.negative_binomial import NegativeBinomial
from poisreg.families.registry import COUNT_DISTRIBUTIONS
from poisreg.families.truncated import ZeroTruncated
from poisreg.families.zero_inflated import ZeroInflated
from poisreg.formula.formula import Formula, read_formula
from poisreg.frame.model_frame import ModelFrame, model_frame
from poisreg.frame.spec import for_hurdle, model_spec, warn_of_idle_contrasts
from poisreg.frame.table import open_data
from poisreg.inference.coefficients import read_coefficients
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance, read_default_errors
from poisreg.models.counts import CountModel
from poisreg.models.glm import GlmModel
from poisreg.models.linear import LinearModel
from poisreg.models.model import Model
from poisreg.models.negative_binomial import NegativeBinomialModel
from poisreg.models.notes import warn_of_notes
from poisreg.models.offsets import warn_of_forgotten_log
from poisreg.report import summaries
from poisreg.results.call import Call
from poisreg.results.glm import GlmFit
from poisreg.results.guards import guarded
from poisreg.results.linear import LinearFit
from poisreg.results.two_part import TwoPartFamily, TwoPartFit

_GAUSSIAN = gaussian()
_DEFAULT_CONTROL = Control()


class _FrameArguments(NamedTuple):
    """What a user says about the rows and the columns of the model frame, as yet unchecked."""

    weights: object = None
    offset: object = None
    exposure: object = None
    subset: object = None
    contrasts: object = None
    na_action: object = "omit"
    env: object = None
    vcov: object = None
    cluster: object = None


@guarded
def glm(
    formula: str,
    data: object,
    family: str | Family | None = None,
    *,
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
    control = _read_control(control)
    arguments = _FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster)
    frame = _read_frame(formula, data, family, arguments, control)
    model = GlmModel.fit(frame, family, control, _read_start(start, frame))
    _report(model)
    return GlmFit(model, Call(glm, {"family": family}))


@guarded
def lm(
    formula: str,
    data: object,
    *,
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
        formula, data: As in `glm`.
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
    control = _read_control(control)
    arguments = _FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster)
    frame = _read_frame(formula, data, _GAUSSIAN, arguments, control)
    model = LinearModel.fit(frame, _GAUSSIAN, control, _read_start(start, frame))
    _report(model)
    return LinearFit(model, Call(lm, {}))


@guarded
def glm_nb(
    formula: str,
    data: object,
    *,
    link: str = "log",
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
        formula, data: As in `glm`.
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
    control = _read_control(control)
    arguments = _FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster)
    # The family only gives the response and the weights their meaning, which any finite theta does.
    frame = _read_frame(formula, data, negative_binomial(1, link), arguments, control)
    model = NegativeBinomialModel.fit(frame, NegativeBinomial(LINKS[link]), control, _read_start(start, frame))
    _report(model)
    return GlmFit(model, Call(glm_nb, {"link": link}))


@guarded
def zeroinfl(
    formula: str,
    data: object,
    *,
    dist: str = "poisson",
    link: str = "logit",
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
) -> TwoPartFit:
    """Fit a zero-inflated model, as `pscl::zeroinfl` does: a count that may be replaced by an excess zero.

    Args:
        formula: "y ~ count terms | zero terms". Without the bar both parts get the same terms.
        data: As in `glm`.
        dist: The distribution of the counts: "poisson", "negbin" or "geometric".
        link: For the probability of an excess zero: "logit", "probit", "cloglog" or "cauchit".
        offset, exposure: As in `glm`. They belong to the count part.
        weights, subset, contrasts, na_action, vcov, cluster, start, control, env: As in `glm`.

    Returns:
        The fit. The names of its coefficients begin with `count_` or `zero_`.

    Examples:
        >>> from poisreg import datasets
        >>> zeroinfl("Sa ~ 1 | W", datasets.load("crabs")).coef.round(2).to_dict()
        {'count_(Intercept)': 1.5, 'zero_(Intercept)': 12.53, 'zero_W': -0.51}
    """
    dist = choose("dist", dist, COUNT_DISTRIBUTIONS)
    link = choose("link", link, PROBABILITY_LINKS)
    distribution = ZeroInflated(COUNT_DISTRIBUTIONS[dist], LINKS[link])
    arguments = _FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster)
    model = _fit_counts(formula, data, distribution, arguments, start, _read_control(control))
    return TwoPartFit(model, Call(zeroinfl, {"dist": dist, "link": link}))


@guarded
def hurdle(
    formula: str,
    data: object,
    *,
    dist: str = "poisson",
    link: str = "logit",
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
) -> TwoPartFit:
    """Fit a hurdle model, as `pscl::hurdle` does: whether the count is positive, and if so how large.

    Args:
        formula: "y ~ count terms | zero terms". Without the bar both parts get the same terms.
        data: As in `glm`.
        dist: The distribution of the counts before truncation: "poisson", "negbin" or "geometric".
        link: For the probability of a positive count: "logit", "probit", "cloglog" or "cauchit".
        offset: As in `glm`. It belongs to the count part.
        exposure: Multiplies the mean of the count part. With `exposure="t"` the zero part gets the term `log(t)`,
            unless it already uses `t` or takes that term out with `- log(t)`.
        weights, subset, contrasts, na_action, vcov, cluster, start, control, env: As in `glm`.

    Returns:
        The fit. The names of its coefficients begin with `count_` or `zero_`.

    Examples:
        >>> from poisreg import datasets
        >>> hurdle("Sa ~ 1 | W", datasets.load("crabs")).coef.round(2).to_dict()
        {'count_(Intercept)': 1.5, 'zero_(Intercept)': -12.35, 'zero_W': 0.5}
    """
    dist = choose("dist", dist, COUNT_DISTRIBUTIONS)
    link = choose("link", link, PROBABILITY_LINKS)
    distribution = Hurdle(COUNT_DISTRIBUTIONS[dist], LINKS[link])
    arguments = _FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster)
    model = _fit_counts(formula, data, distribution, arguments, start, _read_control(control))
    return TwoPartFit(model, Call(hurdle, {"dist": dist, "link": link}))


@guarded
def zerotrunc(
    formula: str,
    data: object,
    *,
    dist: str = "poisson",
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
) -> TwoPartFit:
    """Fit counts that cannot be zero, with the probabilities f(y) / (1 - f(0)).

    Args:
        formula, data: As in `glm`.
        dist: The distribution f of the counts before truncation: "poisson", "negbin" or "geometric".
        weights, offset, exposure, subset, contrasts, na_action, vcov, cluster, start, control, env: As in `glm`.

    Returns:
        The fit. Its coefficients describe the log of the mean before truncation.

    Examples:
        >>> from poisreg import datasets
        >>> zerotrunc("Sa ~ W", datasets.load("crabs"), subset="Sa > 0").coef.round(3).to_dict()
        {'(Intercept)': 0.589, 'W': 0.034}
    """
    dist = choose("dist", dist, COUNT_DISTRIBUTIONS)
    distribution = ZeroTruncated(COUNT_DISTRIBUTIONS[dist])
    arguments = _FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster)
    model = _fit_counts(formula, data, distribution, arguments, start, _read_control(control))
    return TwoPartFit(model, Call(zerotrunc, {"dist": dist}))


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
    frame = _read_frame(formula, data, None, _FrameArguments(contrasts=contrasts, env=env), _DEFAULT_CONTROL)
    return frame.model_matrix(frame.columns.names["mean"])


def _fit_counts(
    formula: str, data: object, distribution: Distribution, arguments: _FrameArguments, start: object, control: Control
) -> CountModel:
    frame = _read_frame(formula, data, family_of(distribution), arguments, control, distribution)
    model = CountModel.fit(frame, distribution, control, _read_start(start, frame))
    _report(model)
    return model


def _read_frame(
    formula: object,
    data: object,
    family: Family | None,
    arguments: _FrameArguments,
    control: Control,
    distribution: Distribution | None = None,
) -> ModelFrame:
    """The rows and columns that a model is fitted to.

    `family` is None if only the model matrix is wanted. `distribution` is that of a two-part or truncated model.
    """
    if not isinstance(formula, str | Formula):  # update() passes a formula that is already read
        raise ArgumentError(f'The formula comes first, as text such as "y ~ x", not as a {type(formula).__name__}.')
    has_zero_part = distribution is not None and "zero" in distribution.predictors
    source = open_data(data)
    if isinstance(formula, str):
        formula = read_formula(formula, source.names, parts=2 if has_zero_part else 1)
    if family and formula.response is None:
        raise FormulaError(f"The formula {formula.text} has no response on the left of ~.")

    if formula.random_terms:
        raise FormulaError(
            f"{formula.random_terms[0].node} is a random effect, which is for glmer(), glmer_nb() and lmer(). "
            "A logical 'or' is written I(a | b)."
        )

    least_count = None
    if distribution:
        least_count = 0 if has_zero_part else 1
    spec = model_spec(formula, family, arguments._asdict(), least_count)
    if distribution and distribution.is_hurdle:
        spec = for_hurdle(spec)
    if errors := read_default_errors(arguments.vcov, arguments.cluster, source.names):
        spec = replace(spec, errors=errors)
    warn_of_idle_contrasts(spec)

    frame = model_frame(spec, source, control.threads)
    warn_of_forgotten_log(frame)
    return frame


def _read_control(control: object) -> Control:
    if control is None:
        return _DEFAULT_CONTROL
    if not isinstance(control, Control):
        raise ArgumentError("control must be a Control, as in control=Control(maxit=50).")
    return control


def _read_start(start: object, frame: ModelFrame) -> Floats | None:
    return None if start is None else read_coefficients(start, frame.columns.coefficient_names, "start")


def _report(model: Model) -> None:
    """Print the iterations if that was asked for, and warn of whatever is amiss with the fit."""
    if model.control.trace:
        for number, iterate in enumerate(model.solution.history, 1):
            print(summaries.iteration(number, iterate.objective, model.objective_is_deviance))
    warn_of_notes(model)
    if model.frame.spec.errors:
        chosen_covariance(model, ErrorChoice())  # so that errors which cannot be had are refused where they are chosen
