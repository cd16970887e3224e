"""`glmer`, `glmer_nb` and `lmer`: models with random effects, in the formulas of R's package lme4."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from poisreg.engine.control import Control
from poisreg.engine.laplace.quadrature import MOST_NODES
from poisreg.errors import ArgumentError, DataError, FormulaError, choose
from poisreg.families.family import Family
from poisreg.families.glm_families import gaussian, negative_binomial, read_family
from poisreg.families.links import LINKS
from poisreg.families.negative_binomial import NegativeBinomial
from poisreg.fitting.arguments import FrameArguments, read_control, read_frame, read_start, report
from poisreg.frame.model_frame import ModelFrame
from poisreg.models.glm import GlmModel
from poisreg.models.linear import LinearModel
from poisreg.models.linear_mixed import LinearMixedModel
from poisreg.models.mixed import MixedModel
from poisreg.models.model import Model
from poisreg.models.negative_binomial import NegativeBinomialModel
from poisreg.results.call import Call
from poisreg.results.guards import guarded, require_true_or_false
from poisreg.results.linear_mixed import LmerFit
from poisreg.results.mixed_counts import GlmerFit


@guarded
def glmer(
    formula: str,
    data: object,
    family: str | Family | None = None,
    *,
    nagq: int = 1,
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
) -> GlmerFit:
    """Fit a generalised linear mixed model by maximum likelihood, as `lme4::glmer` does.

    Args:
        formula: With random terms: (1 | g) for an intercept in each group, (x | g) for a slope too, (x || g) if the
            two are uncorrelated, and (1 | a/b) for groups within groups.
        data: As in `glm`, but not a Dask frame.
        family: "poisson", "binomial" or `negative_binomial(theta)`, with any of their links.
        nagq: The nodes of adaptive Gauss-Hermite quadrature. 1 is the Laplace approximation. More are more exact
            where groups have few events, and need a model with a single random effect.
        weights, offset, exposure, subset, contrasts, na_action, start, control, env: As in `glm`.
        vcov, cluster: Refused, since the random effects allow for the dependence within groups.

    Returns:
        The fit. Its `coef` has the fixed effects, `varcorr()` the variances and `ranef()` each group's effects.

    Examples:
        >>> from poisreg import datasets
        >>> glmer("count ~ mined + (1 | site)", datasets.load("salamanders"), "poisson").coef.round(2).to_dict()
        {'(Intercept)': -1.51, 'minedno': 2.26}
    """
    family = _read_mixed_family(family)
    control = read_control(control)
    arguments = FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster)
    frame = _read_mixed_frame(formula, data, family, arguments, control, without_groups="glm")
    node_count = _read_node_count(nagq, frame)
    fixed = GlmModel.fit(frame, family, _for_start(control), read_start(start, frame))
    require_variation_within_groups(fixed)
    model = MixedModel.fit(fixed, control, node_count)
    report(model)
    return GlmerFit(model, Call(glmer, {"family": family} | _nagq_choice(node_count)))


@guarded
def glmer_nb(
    formula: str,
    data: object,
    *,
    link: str = "log",
    nagq: int = 1,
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
) -> GlmerFit:
    """Fit a negative binomial mixed model, with theta estimated together with the rest, as glmmTMB's `nbinom2`.

    Args:
        formula, data, nagq, vcov, cluster: As in `glmer`.
        link: "log", "sqrt" or "identity".
        weights, offset, exposure, subset, contrasts, na_action, start, control, env: As in `glm`.

    Returns:
        The fit, with its `theta` and `theta_se`.

    Examples:
        >>> from poisreg import datasets
        >>> round(glmer_nb("count ~ mined + (1 | site)", datasets.load("salamanders")).theta, 2)
        0.64
    """
    link = choose("link", link, ("log", "sqrt", "identity"))
    control = read_control(control)
    arguments = FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster)
    frame = _read_mixed_frame(formula, data, negative_binomial(1, link), arguments, control, without_groups="glm_nb")
    node_count = _read_node_count(nagq, frame)
    distribution = NegativeBinomial(LINKS[link])
    fixed = NegativeBinomialModel.fit(frame, distribution, _for_start(control), read_start(start, frame))
    model = MixedModel.fit(fixed, control, node_count)
    report(model)
    return GlmerFit(model, Call(glmer_nb, {"link": link} | _nagq_choice(node_count)))


@guarded
def lmer(
    formula: str,
    data: object,
    *,
    reml: bool = True,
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
) -> LmerFit:
    """Fit a linear mixed model, as `lme4::lmer` does, with the t and F tests of R's package lmerTest.

    Args:
        formula, data, vcov, cluster: As in `glmer`.
        reml: Estimate the variances by restricted maximum likelihood, which allows for the fixed effects being
            estimated. False gives maximum likelihood.
        weights, offset, exposure, subset, contrasts, na_action, start, control, env: As in `lm`.

    Returns:
        The fit.

    Examples:
        >>> from poisreg import datasets
        >>> lmer("Reaction ~ Days + (Days | Subject)", datasets.load("sleepstudy")).std_errors.round(2).to_dict()
        {'(Intercept)': 6.82, 'Days': 1.55}
    """
    require_true_or_false(reml=reml)
    control = read_control(control)
    arguments = FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster)
    frame = _read_mixed_frame(formula, data, gaussian(), arguments, control, without_groups="lm")
    fixed = LinearModel.fit(frame, gaussian(), _for_start(control), read_start(start, frame))
    require_variation_within_groups(fixed)
    model = LinearMixedModel.fit_linear(fixed, control, bool(reml))
    report(model)
    return LmerFit(model, Call(lmer, {} if reml else {"reml": False}))


def require_variation_within_groups(fixed: Model) -> None:
    """Refuse an effect for each row, where the response has a variance of its own or cannot show another."""
    frame = fixed.frame
    rows = frame.in_memory("A mixed model").block
    is_binary = fixed.family.is_proportion and bool((rows.row_weights() == 1).all())
    has_unequal_weights = rows.weights is not None and np.ptp(rows.weights) > 0  # they tell the two variances apart
    for columns in frame.groupings:
        name = columns.groups.name
        effect_count = len(columns.groups) * len(columns.effect_names)
        if fixed.is_linear and effect_count >= frame.nobs and not has_unequal_weights:
            raise DataError(
                f"The groups of {name} have {effect_count:,} random effects for {frame.nobs:,} rows, so their variance "
                "cannot be told from the residual one. Use fewer effects in each group, or leave that term out."
            )
        if (is_binary or columns.predictor == "zero") and len(columns.groups) == frame.nobs:
            advice = "Leave that term out." if is_binary else 'Keep it in the count part, as in "y ~ x + (1 | g) | x".'
            raise DataError(
                f"Each group of {name} is a single row, and one yes or no cannot show how much groups differ. {advice}"
            )


def _read_mixed_family(family: str | Family | None) -> Family:
    if family is None:
        raise ArgumentError('glmer() needs a family, as in family="poisson". For a linear model use lmer().')
    family = read_family(family)
    if family.density is None:
        raise ArgumentError(
            f"The {family.name} family has no likelihood, which a mixed model needs. For overdispersed counts use "
            "glmer_nb(), and for counts or proportions a random effect for each row."
        )
    if family.density.is_continuous:
        raise ArgumentError(
            f"glmer() fits the Poisson, binomial and negative binomial families, and not {family.name}. "
            "For a measurement, or its log, use lmer()."
        )
    return family


def _read_mixed_frame(
    formula: object, data: object, family: Family, arguments: FrameArguments, control: Control, without_groups: str
) -> ModelFrame:
    """`without_groups` names the function to recommend for a formula with no random term."""
    frame = read_frame(formula, data, family, arguments, control, allows_random=True)
    if not frame.groupings:
        raise FormulaError(
            f"The formula {frame.spec.formula.text} has no random term such as (1 | g). "
            f"Without one, use {without_groups}()."
        )
    return frame


def _read_node_count(nagq: object, frame: ModelFrame) -> int:
    if isinstance(nagq, bool) or not (isinstance(nagq, Integral) and 1 <= int(nagq) <= MOST_NODES):
        raise ArgumentError(f"nagq must be a whole number from 1 to {MOST_NODES}, not {nagq!r}.")
    if int(nagq) > 1 and sum(len(grouping.effect_names) for grouping in frame.groupings) > 1:
        raise ArgumentError("Quadrature needs a single random effect, such as (1 | g). For this model use nagq=1.")
    return int(nagq)


def _nagq_choice(node_count: int) -> dict[str, int]:
    """For the printed call, which leaves out the default."""
    return {"nagq": node_count} if node_count > 1 else {}


def _for_start(control: Control) -> Control:
    """The user's limit on the steps is for the mixed model, and not for the fit that starts it."""
    return replace(control, maxit=max(control.maxit, Control().maxit))
