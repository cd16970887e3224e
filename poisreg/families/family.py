"""R's GLM families."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from poisreg.errors import ArgumentError, choose
from poisreg.families import densities, variances
from poisreg.families.counts import Count, Distribution
from poisreg.families.links import LINKS, PROBABILITY_LINKS, Link, Log, Logit, Power, read_link
from poisreg.families.zeros import innermost
from poisreg.formatting import format_number

LinkName = str | float | Link


@dataclass(frozen=True, repr=False, eq=False)
class Family:
    """A variance function and a link, with the law of the response where there is one."""

    name: str  # as R prints it
    spelling: str  # the call that makes it
    link: Link
    spread: variances.Variance
    start: Callable[[np.ndarray, Any], np.ndarray]  # R's starting means, from the response and weights
    density: densities.Density | None = None
    estimates_dispersion: bool = True
    has_default_test: bool = True  # R's anova has none for the families of MASS and statmod
    link_label: str = ""  # where R prints the link under another name

    def linkfun(self, mu: Any) -> Any:
        """The linear predictor at the mean `mu`."""
        with np.errstate(all="ignore"):
            return self.link.linkfun(mu)

    def linkinv(self, eta: Any) -> Any:
        """The mean at the linear predictor `eta`."""
        with np.errstate(all="ignore"):
            return self.link.mean(np.asarray(eta, dtype=float))[()]

    def variance(self, mu: Any) -> Any:
        """The variance function at the mean `mu`, before dispersion and weights."""
        return self.spread.of(np.array(mu, dtype=float))[()]

    def __repr__(self) -> str:
        return f"\nFamily: {self.name} \nLink function: {self.link.name} \n"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Family) and self.spelling == other.spelling

    def __hash__(self) -> int:
        return hash(self.spelling)

    @cached_property
    def is_canonical(self) -> bool:
        """Whether d mu / d eta equals the variance, which spares a fit several operations a row."""
        pairs = {(variances.Mean, Log), (variances.Proportion, Logit)}
        is_linear = isinstance(self.spread, variances.Constant) and self.link == Power(1.0)
        return is_linear or (type(self.spread), type(self.link)) in pairs

    @cached_property
    def is_restricted(self) -> bool:
        """Whether some linear predictors give no valid mean."""
        (low, high), (lowest, highest) = self.spread.bounds, self.link.asymptotes
        return self.link.needs_positive_eta or lowest < low or highest > high

    @cached_property
    def boundaries(self) -> tuple[float, ...]:
        """The ends of the mean's range that a finite predictor reaches, where a maximum may lie."""
        ends = self.spread.bounds if self.spread.reaches_bounds else ()
        # The cauchit only approaches its ends, though rounding makes tan(pi / 2) finite.
        reached = () if self.link.name in PROBABILITY_LINKS else ends
        return tuple(end for end in reached if np.isfinite(end) and np.isfinite(self.linkfun(end)))

    @property
    def is_proportion(self) -> bool:
        return isinstance(self.spread, variances.Proportion)

    @property
    def has_poisson_variance(self) -> bool:
        """Whether the variance is proportional to the mean, as for the Poisson and the quasi-Poisson."""
        return isinstance(self.spread, variances.Mean)

    @property
    def is_for_counts(self) -> bool:
        return isinstance(self.spread, variances.Mean | variances.Quadratic)

    @property
    def counts(self) -> Count | None:
        """The count distribution, if the family is one."""
        return Count(self.density.theta, self.link) if isinstance(self.density, densities.CountDensity) else None


@dataclass(frozen=True)
class _Shifted:
    always: float = 0.0
    at_zero: float = 0.0

    def __call__(self, y: np.ndarray, weights: Any) -> np.ndarray:
        return y + (self.at_zero * (y == 0) if self.at_zero else self.always)


def _shrunk_proportion(y: np.ndarray, weights: Any) -> np.ndarray:
    return (weights * y + 0.5) / (weights + 1)


def _clipped_proportion(y: np.ndarray, weights: Any) -> np.ndarray:
    return y.clip(0.001, 0.999)


def _family(name: str, link: LinkName, spread: variances.Variance, *details: Any, arguments: str = "") -> Family:
    chosen = read_link(link)
    function = name.partition("(")[0].lower().replace(" ", "_").replace(".", "_").replace("gamma", "Gamma")
    if chosen.name in PROBABILITY_LINKS and isinstance(spread, variances.Mean | variances.Quadratic):
        raise ArgumentError(f"The {chosen.name} link is for proportions, not for the {name} family.")
    shown = f"{chosen.exponent:g}" if isinstance(chosen, Power) and chosen.name not in LINKS else f'"{chosen}"'
    return Family(name, f"{function}({arguments}link = {shown})", chosen, spread, *details)


def poisson(link: LinkName = "log") -> Family:
    """Counts whose variance equals their mean. R's links for it are "log", "identity" and "sqrt"."""
    return _family("poisson", link, variances.Mean(), _Shifted(0.1), densities.CountDensity(np.inf), False)


def quasipoisson(link: LinkName = "log") -> Family:
    """Poisson estimates, with a variance that is an estimated multiple of the mean."""
    return _family("quasipoisson", link, variances.Mean(), _Shifted(0.1))


def binomial(link: LinkName = "logit") -> Family:
    """Successes in trials. The response is 0/1, a factor, `cbind(yes, no)`, or a proportion with weights."""
    return _family("binomial", link, variances.Proportion(), _shrunk_proportion, densities.Binomial(), False)


def quasibinomial(link: LinkName = "logit") -> Family:
    """Binomial estimates, with an estimated dispersion."""
    return _family("quasibinomial", link, variances.Proportion(), _shrunk_proportion)


def gaussian(link: LinkName = "identity") -> Family:
    """A response of constant variance."""
    return _family("gaussian", link, variances.Constant(), _Shifted(), densities.Normal())


def Gamma(link: LinkName = "inverse") -> Family:
    """A positive response whose standard deviation is proportional to its mean."""
    return _family("Gamma", link, variances.PowerOfMean(2), _Shifted(), densities.GammaDensity())


def inverse_gaussian(link: LinkName = "1/mu^2") -> Family:
    """A positive response whose variance grows as the cube of its mean."""
    return _family("inverse.gaussian", link, variances.PowerOfMean(3), _Shifted(), densities.InverseNormal())


def negative_binomial(theta: float, link: LinkName = "log") -> Family:
    """Counts of variance mu + mu^2 / theta, with `theta` given. `glm_nb` estimates it.

    As in R, `glm` estimates a dispersion on top; `summary(dispersion=1)` gives the model's own errors.
    """
    if not (isinstance(theta, int | float | np.number) and theta > 0):
        raise ArgumentError(f"theta must be a positive number, not {theta!r}. glm_nb() estimates it.")
    return _family(
        f"Negative Binomial({format_number(round(float(theta), 4))})",
        link,
        variances.Quadratic(float(theta)) if theta < np.inf else variances.Mean(),
        _Shifted(at_zero=1 / 6),
        densities.CountDensity(float(theta)),
        True,
        False,
        arguments=f"{format_number(float(theta), 15)}, ",
    )


def quasi(link: LinkName = "identity", variance: str = "constant") -> Family:
    """A link and a variance function: "constant", "mu(1-mu)", "mu", "mu^2" or "mu^3"."""
    options: dict[str, tuple[variances.Variance, Any]] = {
        "constant": (variances.Constant(), _Shifted()),
        "mu(1-mu)": (variances.Proportion(), _clipped_proportion),
        "mu": (variances.Mean(), _Shifted(at_zero=0.1)),
        "mu^2": (variances.SquareWithZeros(2), _Shifted(at_zero=0.1)),
        "mu^3": (variances.PowerOfMean(3), _Shifted()),
    }
    chosen = choose("variance", str(variance).replace(" ", "").replace("**", "^"), options)
    return _family("quasi", link, *options[chosen], arguments=f'variance = "{chosen}", ')


def tweedie(var_power: float, link: LinkName | None = None) -> Family:
    """Variance mu^var_power. As in R's statmod, the default link is the canonical mu^(1 - var_power)."""
    if not (isinstance(var_power, int | float | np.number) and (var_power == 0 or 1 <= var_power < np.inf)):
        raise ArgumentError(f"var_power must be 0, or a number from 1 up, not {var_power!r}.")
    power = float(var_power)
    spread = {0.0: variances.Constant(), 1.0: variances.Mean()}.get(power) or variances.PowerOfMean(power)
    chosen = read_link(1 - power if link is None else link)
    label = f"mu^{chosen.exponent if isinstance(chosen, Power) else 0:g}"
    return _family("Tweedie", chosen, spread, _Shifted(at_zero=0.1), None, True, False, label, arguments=f"{power:g}, ")


@cache
def family_of_counts(distribution: Distribution) -> Family:
    """The family that gives a count model its link and its starting means, under the distribution's name."""
    count = innermost(distribution)
    name = {np.inf: "poisson", 1.0: "geometric", None: "negbin"}[count.theta]
    if distribution.is_hurdle:
        name = f"hurdle {name}"
    elif distribution.is_inflated:
        name = f"zero-inflated {name}"
    elif distribution.is_truncated:
        name = f"zero-truncated {name}"
    return replace(poisson(count.link), name=name, spelling=name)


_PLAIN = [poisson, quasipoisson, binomial, quasibinomial, gaussian, Gamma, inverse_gaussian, quasi]
_NEED_ARGUMENTS = {
    "negative_binomial": "Write negative_binomial(theta), or let glm_nb() estimate theta.",
    "tweedie": 'Write tweedie(var_power), as in tweedie(1.5, link="log").',
}


@cache
def _family_named(name: str) -> Family:
    makers: dict[str, Any] = {maker.__name__: maker for maker in _PLAIN}
    chosen = choose("family", name.strip().replace(".", "_").replace(" ", "_"), [*makers, *_NEED_ARGUMENTS])
    if chosen in _NEED_ARGUMENTS:
        raise ArgumentError(f"The {chosen} family needs a parameter. {_NEED_ARGUMENTS[chosen]}")
    return makers[chosen]()


def read_family(family: object) -> Family:
    if isinstance(family, Family):
        return family
    if isinstance(family, str):
        return _family_named(family)
    for maker in (*_PLAIN, negative_binomial, tweedie):
        if family is maker:
            return _family_named(maker.__name__)
    raise ArgumentError(
        f'family must be a name such as "poisson", or a family such as poisson("sqrt"), not {family!r}.'
    )
