"""The functions that fit models."""

from collections.abc import Mapping
from typing import Any, TypedDict, TypeVar, Unpack

import numpy as np
import pandas as pd

from poisreg.engine.control import Control
from poisreg.errors import ArgumentError, FormulaError, choose, suggestion
from poisreg.families.distribution import Distribution
from poisreg.families.family import Family
from poisreg.families.glm_families import family_of, gaussian, negative_binomial, read_family
from poisreg.families.hurdle import Hurdle
from poisreg.families.links import LINKS, PROBABILITY_LINKS
from poisreg.families.negative_binomial import NegativeBinomial
from poisreg.families.registry import COUNT_DISTRIBUTIONS
from poisreg.families.truncated import ZeroTruncated
from poisreg.families.zero_inflated import ZeroInflated
from poisreg.formatting import format_number
from poisreg.formula.formula import Formula, read_formula
from poisreg.frame.model_frame import ModelFrame, model_frame
from poisreg.frame.spec import for_hurdle, model_spec, warn_of_idle_contrasts
from poisreg.frame.table import open_data
from poisreg.inference.coefficients import read_coefficients
from poisreg.models.counts import CountModel
from poisreg.models.glm import GlmModel
from poisreg.models.linear import LinearModel
from poisreg.models.model import Model
from poisreg.models.negative_binomial import NegativeBinomialModel
from poisreg.models.notes import warn_of_notes
from poisreg.models.offsets import warn_of_forgotten_log
from poisreg.results.call import Call
from poisreg.results.fit import Fit
from poisreg.results.generalised import GlmFit
from poisreg.results.guards import guarded
from poisreg.results.linear import LinearFit
from poisreg.results.two_part import TwoPartFit

Result = TypeVar("Result", bound=Fit)

_OWNERS = {
    "family": "glm()",
    "dist": "zeroinfl(), hurdle() and zerotrunc(); for a negative binomial GLM use glm_nb()",
    "link": 'glm_nb(), zeroinfl() and hurdle(); glm() takes it in the family, as in poisson("sqrt")',
}
_GAUSSIAN = gaussian()
_DEFAULT_CONTROL = Control()


class Options(TypedDict, total=False):
    """The keywords that every fitting function takes. `glm` describes them."""

    weights: Any
    offset: Any
    exposure: Any
    subset: Any
    contrasts: Mapping[str, Any] | None
    na_action: str
    start: Any
    control: Control | None
    env: Mapping[str, Any] | None


@guarded
def glm(formula: str, data: Any, family: Any = None, **options: Unpack[Options]) -> GlmFit:
    """Fit a generalised linear model, as R's `glm` does.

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
        start: Starting coefficients.
        control: A `Control`.
        env: Further names for the formula: values and functions.

    >>> from poisreg import datasets
    >>> glm("Sa ~ W", datasets.load("crabs"), "poisson").coef.round(3).to_dict()
    {'(Intercept)': -3.305, 'W': 0.164}
    """
    if family is None:
        raise ArgumentError('glm() needs a family, as in family="poisson". For a linear model use lm().')
    chosen = read_family(family)
    frame, control, start = _prepare(formula, data, chosen, options)
    return _result(GlmFit, GlmModel.fit(frame, chosen, control, start), Call(glm, {"family": chosen}))


@guarded
def lm(formula: str, data: Any, **options: Unpack[Options]) -> LinearFit:
    """Fit a linear model by least squares, as R's `lm` does. The keywords are those of `glm`."""
    frame, control, start = _prepare(formula, data, _GAUSSIAN, options)
    return _result(LinearFit, LinearModel.fit(frame, _GAUSSIAN, control, start), Call(lm, {}))


@guarded
def glm_nb(formula: str, data: Any, *, link: str = "log", **options: Unpack[Options]) -> GlmFit:
    """Fit a negative binomial GLM with theta by maximum likelihood, as `MASS::glm.nb` does.

    With no overdispersion theta is inf, the fit is the Poisson's, and a warning says so. `link` is "log",
    "sqrt" or "identity", and the other keywords are those of `glm`.
    """
    link = choose("link", link, ("log", "sqrt", "identity"))
    distribution = NegativeBinomial(LINKS[link])
    # Any finite theta gives the response and the weights their meaning.
    frame, control, start = _prepare(formula, data, negative_binomial(1, link), options)
    model = NegativeBinomialModel.fit(frame, distribution, control, start)
    return _result(GlmFit, model, Call(glm_nb, {"link": link}))


@guarded
def zeroinfl(
    formula: str, data: Any, *, dist: str = "poisson", link: str = "logit", **options: Unpack[Options]
) -> TwoPartFit:
    """Fit a zero-inflated model, as `pscl::zeroinfl` does: a count that may be replaced by an excess zero.

    Args:
        formula: "y ~ count terms | zero terms". Without the bar both parts get the same terms.
        data: As in `glm`.
        dist: The counts' distribution: "poisson", "negbin" or "geometric".
        link: For the probability of an excess zero: "logit", "probit", "cloglog" or "cauchit".
        **options: As in `glm`. `offset` and `exposure` belong to the count part.
    """
    choices = _two_part_choices(dist, link)
    distribution = ZeroInflated(COUNT_DISTRIBUTIONS[choices["dist"]], LINKS[choices["link"]])
    return _count_fit(formula, data, distribution, options, Call(zeroinfl, choices))


@guarded
def hurdle(
    formula: str, data: Any, *, dist: str = "poisson", link: str = "logit", **options: Unpack[Options]
) -> TwoPartFit:
    """Fit a hurdle model, as `pscl::hurdle` does: whether the count is positive, and if so how large.

    The zero part models the probability of a positive count. The arguments are those of `zeroinfl`, but with
    `exposure="t"` the zero part gets the term `log(t)`, unless it already uses `t`.
    """
    choices = _two_part_choices(dist, link)
    distribution = Hurdle(COUNT_DISTRIBUTIONS[choices["dist"]], LINKS[choices["link"]])
    return _count_fit(formula, data, distribution, options, Call(hurdle, choices))


@guarded
def zerotrunc(formula: str, data: Any, *, dist: str = "poisson", **options: Unpack[Options]) -> TwoPartFit:
    """Fit counts that cannot be zero. `dist` is as in `zeroinfl`, and the other keywords as in `glm`."""
    dist = choose("dist", dist, COUNT_DISTRIBUTIONS)
    return _count_fit(formula, data, ZeroTruncated(COUNT_DISTRIBUTIONS[dist]), options, Call(zerotrunc, {"dist": dist}))


@guarded
def model_matrix(
    formula: str,
    data: Any,
    *,
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The design matrix with R's columns and names. Rows with missing values are left out.

    >>> model_matrix("~ g + I(x^2)", {"g": ["a", "b", "b"], "x": [1, 2, 3]})
       (Intercept)   gb  I(x^2)
    0          1.0  0.0     1.0
    1          1.0  1.0     4.0
    2          1.0  1.0     9.0
    """
    frame = _prepare(formula, data, None, {"contrasts": contrasts, "env": env})[0]
    return frame.model_matrix(frame.columns.names["mean"])


def _two_part_choices(dist: str, link: str) -> dict[str, str]:
    return {"dist": choose("dist", dist, COUNT_DISTRIBUTIONS), "link": choose("link", link, PROBABILITY_LINKS)}


def _count_fit(formula: str, data: Any, distribution: Distribution, options: Options, call: Call) -> TwoPartFit:
    has_zero_part = "zero" in distribution.predictors
    frame, control, start = _prepare(
        formula,
        data,
        family_of(distribution),
        options,
        parts=2 if has_zero_part else 1,
        least_count=0 if has_zero_part else 1,
        is_hurdle=distribution.is_hurdle,
    )
    return _result(TwoPartFit, CountModel.fit(frame, distribution, control, start), call)


def _prepare(
    formula: str | Formula,
    data: Any,
    family: Family | None,
    options: Options,
    parts: int = 1,
    least_count: int | None = None,
    is_hurdle: bool = False,
) -> tuple[ModelFrame, Control, np.ndarray | None]:
    for keyword in options.keys() - Options.__annotations__:
        hint = suggestion(keyword, Options.__annotations__)
        if keyword in _OWNERS:
            hint = f" It belongs to {_OWNERS[keyword]}."
        raise ArgumentError(f"There is no argument {keyword}.{hint}")
    control = _DEFAULT_CONTROL if options.get("control") is None else options["control"]
    if not isinstance(control, Control):
        raise ArgumentError("control must be a Control, as in control=Control(maxit=50).")
    if not isinstance(formula, str | Formula):
        raise ArgumentError(f'The formula comes first, as text such as "y ~ x", not as a {type(formula).__name__}.')
    table = open_data(data)
    parsed = formula if isinstance(formula, Formula) else read_formula(formula, table.names, parts)
    if family and parsed.response is None:
        raise FormulaError(f"The formula {parsed.text} has no response on the left of ~.")
    spec = model_spec(parsed, family, options, least_count)
    if is_hurdle:
        spec = for_hurdle(spec)
    warn_of_idle_contrasts(spec)
    frame = model_frame(spec, table, control.threads)
    warn_of_forgotten_log(frame)
    start = options.get("start")
    return (
        frame,
        control,
        None if start is None else read_coefficients(start, frame.columns.coefficient_names, "start"),
    )


def _result(kind: type[Result], model: Model, call: Call) -> Result:
    if model.control.trace:
        name = "Deviance" if model.objective_is_deviance else "-2 log-likelihood"
        for number, iterate in enumerate(model.solution.history, 1):
            print(f"{name} = {format_number(iterate.objective)} Iterations - {number}")
    warn_of_notes(model)
    return kind(model, call)
