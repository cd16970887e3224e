"""`zeroinfl`, `hurdle` and `zerotrunc`, with or without random effects."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from poisreg.engine.control import Control
from poisreg.errors import choose
from poisreg.families.distribution import Distribution
from poisreg.families.glm_families import family_of
from poisreg.families.hurdle import Hurdle
from poisreg.families.links import LINKS, PROBABILITY_LINKS
from poisreg.families.registry import COUNT_DISTRIBUTIONS
from poisreg.families.truncated import ZeroTruncated
from poisreg.families.zero_inflated import ZeroInflated
from poisreg.fitting.arguments import FrameArguments, read_control, read_frame, read_start, report
from poisreg.fitting.mixed import require_variation_within_groups
from poisreg.models.counts import CountModel
from poisreg.models.mixed import MixedModel
from poisreg.results.call import Call
from poisreg.results.guards import guarded
from poisreg.results.mixed_counts import MixedTwoPartFit
from poisreg.results.two_part import TwoPartFit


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
        formula: "y ~ count terms | zero terms". Without the bar both parts get the same terms. Random terms
            such as (1 | g) belong to the count part.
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
    arguments = FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster)
    return _fit_counts(
        formula,
        data,
        distribution,
        arguments,
        start,
        read_control(control),
        Call(zeroinfl, {"dist": dist, "link": link}),
    )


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
        formula: "y ~ count terms | zero terms". Without the bar both parts get the same terms. Either may have
            random terms such as (1 | g).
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
    arguments = FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster)
    return _fit_counts(
        formula, data, distribution, arguments, start, read_control(control), Call(hurdle, {"dist": dist, "link": link})
    )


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
        formula: As in `glm`. It may have random terms such as (1 | g).
        data: As in `glm`.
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
    arguments = FrameArguments(weights, offset, exposure, subset, contrasts, na_action, env, vcov, cluster)
    return _fit_counts(
        formula, data, distribution, arguments, start, read_control(control), Call(zerotrunc, {"dist": dist})
    )


def _fit_counts(
    formula: str,
    data: object,
    distribution: Distribution,
    arguments: FrameArguments,
    start: object,
    control: Control,
    call: Call,
) -> TwoPartFit:
    frame = read_frame(formula, data, family_of(distribution), arguments, control, distribution, allows_random=True)
    model = CountModel.fit(frame, distribution, control, read_start(start, frame))
    if not frame.groupings:
        report(model)
        return TwoPartFit(model, call)
    require_variation_within_groups(model)
    mixed = MixedModel.fit(model, control)
    report(mixed)
    return MixedTwoPartFit(mixed, call)
