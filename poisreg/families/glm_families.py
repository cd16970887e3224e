"""R's GLM families, and how `family=` is read."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from poisreg.arrays import Floats
from poisreg.errors import ArgumentError, choose
from poisreg.families.densities import (
    BinomialDensity,
    CountDensity,
    GammaDensity,
    InverseGaussianDensity,
    NormalDensity,
)
from poisreg.families.distribution import Distribution
from poisreg.families.family import Family, StartingMeans
from poisreg.families.links import LINKS, Link, Power, ProbabilityLink, read_link
from poisreg.families.tails import (
    TailFunction,
    binomial_tails,
    compound_poisson_tails,
    gamma_tails,
    inverse_gaussian_tails,
    normal_tails,
)
from poisreg.families.variances import (
    BinomialVariance,
    ConstantVariance,
    NegativeBinomialVariance,
    PoissonVariance,
    PowerVariance,
    SquareVarianceWithZeros,
    VarianceFunction,
)
from poisreg.formatting import format_number
from poisreg.signatures import with_checked_arguments

LinkChoice = str | float | Link  # a name, or the exponent of a power link

# The starting means are the responses, moved off the ends of their range by R's amounts. A fit that starts
# where R does takes R's steps, and so prints R's last digits.


def _unchanged(y: Floats, trials: Floats | float) -> Floats:
    return y


def _plus_a_tenth(y: Floats, trials: Floats | float) -> Floats:
    return y + 0.1


def _zeros_raised(y: Floats, trials: Floats | float, to: float = 0.1) -> Floats:
    return np.where(y == 0, to, y)


def _with_half_a_success(y: Floats, trials: Floats | float) -> Floats:
    return (trials * y + 0.5) / (trials + 1)


def _clipped_proportion(y: Floats, trials: Floats | float) -> Floats:
    return y.clip(0.001, 0.999)


def _call(function: str, link: Link, *arguments: str) -> str:
    """The code that makes a family, as summaries print it."""
    link_code = f'"{link}"'
    if isinstance(link, Power) and link.name not in LINKS:
        link_code = f"{link.exponent:g}"
    return f"{function}({', '.join([*arguments, f'link = {link_code}'])})"


def _checked(family: Family) -> Family:
    if family.is_for_counts and isinstance(family.link, ProbabilityLink):
        raise ArgumentError(f"The {family.link} link is for proportions, not for the {family.name} family.")
    return family


@with_checked_arguments
def poisson(link: LinkChoice = "log") -> Family:
    """Counts whose variance equals their mean.

    Args:
        link: "log", "identity" or "sqrt", as in R; or any other power link, by its name or its exponent.

    Returns:
        The family, for `glm`.

    >>> poisson("sqrt")
    Family: poisson
    Link function: sqrt
    """
    link = read_link(link)
    family = Family(
        name="poisson",
        call=_call("poisson", link),
        link=link,
        variance_function=PoissonVariance(),
        starting_means=_plus_a_tenth,
        density=CountDensity(theta=np.inf),
        estimates_dispersion=False,
    )
    return _checked(family)


@with_checked_arguments
def quasipoisson(link: LinkChoice = "log") -> Family:
    """The Poisson's estimates, with a variance that is an estimated multiple of the mean.

    Args:
        link: As for `poisson`.

    Returns:
        The family, for `glm`. It has no likelihood, and so no AIC.

    >>> quasipoisson().estimates_dispersion
    True
    """
    link = read_link(link)
    return _checked(Family("quasipoisson", _call("quasipoisson", link), link, PoissonVariance(), _plus_a_tenth))


@with_checked_arguments
def binomial(link: LinkChoice = "logit") -> Family:
    """Successes in trials. The response is 0/1, a factor, `cbind(yes, no)`, or a proportion with weights.

    Args:
        link: "logit", "probit", "cloglog", "cauchit", "log" or "identity".

    Returns:
        The family, for `glm`.

    >>> binomial("probit").link.name
    'probit'
    """
    link = read_link(link)
    return Family(
        name="binomial",
        call=_call("binomial", link),
        link=link,
        variance_function=BinomialVariance(),
        starting_means=_with_half_a_success,
        density=BinomialDensity(),
        tails=binomial_tails,
        estimates_dispersion=False,
    )


@with_checked_arguments
def quasibinomial(link: LinkChoice = "logit") -> Family:
    """The binomial's estimates, with an estimated dispersion.

    Args:
        link: As for `binomial`.

    Returns:
        The family, for `glm`. It has no likelihood, and so no AIC.

    >>> float(quasibinomial().variance(0.5))
    0.25
    """
    link = read_link(link)
    return Family("quasibinomial", _call("quasibinomial", link), link, BinomialVariance(), _with_half_a_success)


@with_checked_arguments
def gaussian(link: LinkChoice = "identity") -> Family:
    """A normal response of constant variance.

    Args:
        link: "identity", "log" or "inverse", as in R; or any other link.

    Returns:
        The family, for `glm`. With the identity link, `lm` gives the same fit and R's printout for it.

    >>> float(gaussian("log").linkinv(0))
    1.0
    """
    link = read_link(link)
    return Family(
        "gaussian", _call("gaussian", link), link, ConstantVariance(), _unchanged, NormalDensity(), normal_tails
    )


@with_checked_arguments
def Gamma(link: LinkChoice = "inverse") -> Family:
    """A positive response whose standard deviation is proportional to its mean.

    Args:
        link: "inverse", "identity" or "log", as in R; or any other link.

    Returns:
        The family, for `glm`.

    >>> float(Gamma("log").variance(3))
    9.0
    """
    link = read_link(link)
    return Family("Gamma", _call("Gamma", link), link, PowerVariance(2), _unchanged, GammaDensity(), gamma_tails)


@with_checked_arguments
def inverse_gaussian(link: LinkChoice = "1/mu^2") -> Family:
    """A positive response whose variance grows as the cube of its mean.

    Args:
        link: "1/mu^2", "inverse", "identity" or "log", as in R; or any other link.

    Returns:
        The family, for `glm`.

    >>> float(inverse_gaussian().variance(2))
    8.0
    """
    link = read_link(link)
    call = _call("inverse_gaussian", link)
    return Family(
        "inverse.gaussian", call, link, PowerVariance(3), _unchanged, InverseGaussianDensity(), inverse_gaussian_tails
    )


@with_checked_arguments
def negative_binomial(theta: float, link: LinkChoice = "log") -> Family:
    """Counts of variance mu + mu^2 / theta, with `theta` given. `glm_nb` estimates it.

    As in R, `glm` estimates a dispersion on top; `summary(dispersion=1)` gives the model's own errors.

    Args:
        theta: The shape, a positive number. At infinity the counts are Poisson.
        link: As for `poisson`.

    Returns:
        The family, for `glm`.

    >>> float(negative_binomial(2).variance(4))
    12.0
    """
    if not (isinstance(theta, int | float | np.number) and theta > 0):
        raise ArgumentError(f"theta must be a positive number, not {theta!r}. glm_nb() estimates it.")
    theta = float(theta)
    link = read_link(link)
    family = Family(
        name=f"Negative Binomial({format_number(round(theta, 4))})",
        call=_call("negative_binomial", link, format_number(theta, 15)),
        link=link,
        variance_function=NegativeBinomialVariance(theta) if theta < np.inf else PoissonVariance(),
        starting_means=partial(_zeros_raised, to=1 / 6),
        density=CountDensity(theta),
        has_default_test=False,
    )
    return _checked(family)


_QUASI_VARIANCES: dict[str, tuple[VarianceFunction, StartingMeans]] = {
    "constant": (ConstantVariance(), _unchanged),
    "mu(1-mu)": (BinomialVariance(), _clipped_proportion),
    "mu": (PoissonVariance(), _zeros_raised),
    "mu^2": (SquareVarianceWithZeros(), _zeros_raised),
    "mu^3": (PowerVariance(3), _unchanged),
}


@with_checked_arguments
def quasi(link: LinkChoice = "identity", variance: str = "constant") -> Family:
    """Any link with any of five variance functions, and no likelihood.

    Args:
        link: A link's name, or the exponent of a power link.
        variance: "constant", "mu(1-mu)", "mu", "mu^2" or "mu^3".

    Returns:
        The family, for `glm`.

    >>> float(quasi("log", "mu^2").variance(3))
    9.0
    """
    variance = choose("variance", str(variance).replace(" ", "").replace("**", "^"), _QUASI_VARIANCES)
    variance_function, starting_means = _QUASI_VARIANCES[variance]
    link = read_link(link)
    call = _call("quasi", link, f'variance = "{variance}"')
    return _checked(Family("quasi", call, link, variance_function, starting_means))


_TWEEDIE_TAILS: dict[float, TailFunction] = {0: normal_tails, 2: gamma_tails, 3: inverse_gaussian_tails}


@with_checked_arguments
def tweedie(var_power: float, link: LinkChoice | None = None) -> Family:
    """A variance of mu^var_power. Between 1 and 2 the response is continuous, with exact zeros.

    Args:
        var_power: 0, or a number from 1 up.
        link: As in R's statmod, the default is the canonical mu^(1 - var_power). "log" is the usual choice.

    Returns:
        The family, for `glm`. It has no likelihood here, and so no AIC.

    >>> float(tweedie(1.5, link="log").variance(4))
    8.0
    """
    if not (isinstance(var_power, int | float | np.number) and (var_power == 0 or 1 <= var_power < np.inf)):
        raise ArgumentError(f"var_power must be 0, or a number from 1 up, not {var_power!r}.")
    power = float(var_power)
    special_cases: dict[float, VarianceFunction] = {0: ConstantVariance(), 1: PoissonVariance()}
    link = read_link(1 - power if link is None else link)
    family = Family(
        name="Tweedie",
        call=_call("tweedie", link, f"{power:g}"),
        link=link,
        variance_function=special_cases.get(power, PowerVariance(power)),
        starting_means=_zeros_raised,
        tails=partial(compound_poisson_tails, power) if 1 < power < 2 else _TWEEDIE_TAILS.get(power),
        has_default_test=False,
        link_label=f"mu^{link.exponent if isinstance(link, Power) else 0:g}",
    )
    return _checked(family)


@cache
def family_of(distribution: Distribution) -> Family:
    """The family that gives a count model the range and the starting values of its mean, under the model's name."""
    return replace(poisson(distribution.count.link), name=distribution.name, call=distribution.name)


_WITH_DEFAULTS: dict[str, Callable[[], Family]] = {
    "poisson": poisson,
    "quasipoisson": quasipoisson,
    "binomial": binomial,
    "quasibinomial": quasibinomial,
    "gaussian": gaussian,
    "Gamma": Gamma,
    "inverse_gaussian": inverse_gaussian,
    "quasi": quasi,
}
_NEED_A_PARAMETER = {
    "negative_binomial": "Write negative_binomial(theta), or let glm_nb() estimate theta.",
    "tweedie": 'Write tweedie(var_power), as in tweedie(1.5, link="log").',
}


@cache
def _family_named(name: str) -> Family:
    if "(" in name:
        raise ArgumentError(
            f'A family with arguments is a call, and not text: write family=poisson("sqrt"), say, for {name!r}.'
        )
    name = choose("family", name.strip().replace(".", "_").replace(" ", "_"), [*_WITH_DEFAULTS, *_NEED_A_PARAMETER])
    if name in _NEED_A_PARAMETER:
        raise ArgumentError(f"The {name} family needs a parameter. {_NEED_A_PARAMETER[name]}")
    return _WITH_DEFAULTS[name]()


def read_family(family: object) -> Family:
    """A family from itself, from its name, or as in R from its function left uncalled."""
    if isinstance(family, Family):
        return family
    if isinstance(family, str):
        return _family_named(family)
    for function in (*_WITH_DEFAULTS.values(), negative_binomial, tweedie):
        if family is function:
            return _family_named(function.__name__)
    hint = ""
    if hasattr(family, "columns") or isinstance(family, dict):
        hint = " The data comes before the family, as in glm(formula, data, family)."
    elif getattr(family, "__module__", "").startswith("statsmodels"):
        hint = " Those of statsmodels do not work here."
    raise ArgumentError(
        f'family must be a name such as "poisson", or a family such as poisson("sqrt"), not a '
        f"{type(family).__name__}.{hint}"
    )
