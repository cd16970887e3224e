"""The section "family": the distribution of the response, and its links."""

from collections.abc import Callable
from dataclasses import replace

from poisreg.errors import ArgumentError
from poisreg.families import glm_families
from poisreg.families.densities import CountDensity
from poisreg.families.distribution import Distribution
from poisreg.families.family import Family
from poisreg.families.hurdle import Hurdle
from poisreg.families.links import LINKS, PROBABILITY_LINKS, Link, Power, read_link
from poisreg.families.registry import COUNT_DISTRIBUTIONS
from poisreg.families.truncated import ZeroTruncated
from poisreg.families.variances import PowerVariance
from poisreg.families.zero_inflated import ZeroInflated
from poisreg.saving.entries import Entry, Section, as_json

_GLM_FAMILIES: dict[str, Callable[..., Family]] = {
    "poisson": glm_families.poisson,
    "quasipoisson": glm_families.quasipoisson,
    "negative_binomial": glm_families.negative_binomial,
    "binomial": glm_families.binomial,
    "quasibinomial": glm_families.quasibinomial,
    "gaussian": glm_families.gaussian,
    "Gamma": glm_families.Gamma,
    "inverse_gaussian": glm_families.inverse_gaussian,
    "tweedie": glm_families.tweedie,
    "quasi": glm_families.quasi,
}
_QUASI_VARIANCES = ("constant", "mu(1-mu)", "mu", "mu^2", "mu^3")
_ZEROS = ("plain", "inflated", "hurdle", "truncated")


def glm_family_section(family: Family) -> Section:
    name, _, _ = family.call.partition("(")
    if name not in _GLM_FAMILIES:
        raise ArgumentError(f"The {family.name} family is none of poisreg's own, and a saved model holds no code.")
    section = {"name": name, "link": _link_as_json(family.link)}
    if name == "negative_binomial":
        assert isinstance(family.density, CountDensity)
        section["theta"] = as_json(family.density.theta)
    elif name == "tweedie":
        section["var_power"] = _variance_power(family)
    elif name == "quasi":
        (section["variance"],) = (variance for variance in _QUASI_VARIANCES if f'"{variance}",' in family.call)
    return section | {"estimates_dispersion": family.estimates_dispersion}


def _variance_power(family: Family) -> float:
    if isinstance(family.variance_function, PowerVariance):
        return family.variance_function.power
    return 1.0 if family.has_poisson_variance else 0.0


def read_glm_family(section: Entry) -> Family:
    name = section["name"].one_of(_GLM_FAMILIES)
    arguments: dict[str, object] = {"link": _read_link(section["link"])}
    if name == "negative_binomial":
        arguments["theta"] = section["theta"].number()
    elif name == "tweedie":
        arguments["var_power"] = section["var_power"].number()
    elif name == "quasi":
        arguments["variance"] = section["variance"].one_of(_QUASI_VARIANCES)
    return replace(_GLM_FAMILIES[name](**arguments), estimates_dispersion=section["estimates_dispersion"].flag())


def distribution_section(distribution: Distribution) -> Section:
    """For a model that is no GLM, or that estimates a shape."""
    count = distribution.count
    (name,) = (name for name, known in COUNT_DISTRIBUTIONS.items() if replace(known, link=count.link) == count)
    section = {"dist": name, "link": _link_as_json(count.link), "zeros": _zeros_of(distribution)}
    if "zero" in distribution.links:
        section["zero_link"] = distribution.links["zero"].name
    return section


def _zeros_of(distribution: Distribution) -> str:
    if distribution.is_inflated:
        return "inflated"
    if distribution.is_hurdle:
        return "hurdle"
    return "truncated" if distribution.is_truncated else "plain"


def read_distribution(section: Entry) -> Distribution:
    count = replace(COUNT_DISTRIBUTIONS[section["dist"].one_of(COUNT_DISTRIBUTIONS)], link=_read_link(section["link"]))
    zeros = section["zeros"].one_of(_ZEROS)
    if zeros == "plain":
        return count
    if zeros == "truncated":
        return ZeroTruncated(count)
    zero_link = LINKS[section["zero_link"].one_of(PROBABILITY_LINKS)]
    return Hurdle(count, zero_link) if zeros == "hurdle" else ZeroInflated(count, zero_link)


def _link_as_json(link: Link) -> str | float:
    """Its name, or the exponent of a power link that has none."""
    return link.exponent if isinstance(link, Power) and link.name not in LINKS else link.name


def _read_link(entry: Entry) -> Link:
    return read_link(entry.one_of(LINKS) if isinstance(entry.value, str) else entry.number())
