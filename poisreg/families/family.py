"""A GLM family: a link and a variance function, with the density of the response where there is one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from poisreg.arrays import Floats
from poisreg.families.densities import Density
from poisreg.families.distribution import CountDistribution
from poisreg.families.links import IDENTITY, LOG, LOGIT, Link, Power, ProbabilityLink
from poisreg.families.tails import TailFunction
from poisreg.families.variances import (
    BinomialVariance,
    ConstantVariance,
    NegativeBinomialVariance,
    PoissonVariance,
    PowerVariance,
    VarianceFunction,
)

StartingMeans = Callable[[Floats, Floats | float], Floats]  # from the response and its number of trials

_CANONICAL_LINKS: dict[VarianceFunction, Link] = {
    PoissonVariance(): LOG,
    BinomialVariance(): LOGIT,
    ConstantVariance(): IDENTITY,
}


@dataclass(frozen=True, repr=False, eq=False)
class Family:
    """A link and a variance function, as `poisson()`, `binomial()` and the other family functions make them.

    Attributes:
        name: As R prints it.
        link: The link, whose `name` is R's too.

    >>> from poisreg import binomial
    >>> family = binomial()
    >>> float(family.linkinv(0)), float(family.variance(0.5))
    (0.5, 0.25)
    """

    name: str
    call: str  # the code that makes it
    link: Link
    variance_function: VarianceFunction
    starting_means: StartingMeans
    density: Density | None = None
    tails: TailFunction | None = None  # of a response that has a distribution, and is no count
    estimates_dispersion: bool = True
    has_default_test: bool = True  # R's anova has none for the families of MASS and statmod
    link_label: str = ""  # where R prints the link under another name

    def linkfun(self, mu: ArrayLike) -> Floats:
        """The linear predictor at the mean `mu`.

        Args:
            mu: A mean, or an array of them.

        Returns:
            g(mu), in the same shape.

        >>> from poisreg import poisson
        >>> float(poisson().linkfun(1))
        0.0
        """
        with np.errstate(all="ignore"):
            return self.link.linkfun(np.array(mu, dtype=float))[()]

    def linkinv(self, eta: ArrayLike) -> Floats:
        """The mean at the linear predictor `eta`.

        Args:
            eta: A linear predictor, or an array of them.

        Returns:
            The inverse of the link at `eta`, in the same shape.

        >>> from poisreg import poisson
        >>> float(poisson().linkinv(0))
        1.0
        """
        with np.errstate(all="ignore"):
            return self.link.mean(np.asarray(eta, dtype=float))[()]

    def variance(self, mu: ArrayLike) -> Floats:
        """The variance function at the mean `mu`, before dispersion and weights.

        Args:
            mu: A mean, or an array of them.

        Returns:
            V(mu), in the same shape.

        >>> from poisreg import poisson
        >>> float(poisson().variance(3))
        3.0
        """
        return self.variance_function(np.array(mu, dtype=float))[()]

    def __repr__(self) -> str:
        return f"\nFamily: {self.name} \nLink function: {self.link.name} \n"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Family) and self.call == other.call

    def __hash__(self) -> int:
        return hash(self.call)

    @property
    def is_proportion(self) -> bool:
        return isinstance(self.variance_function, BinomialVariance)

    @property
    def has_constant_variance(self) -> bool:
        return isinstance(self.variance_function, ConstantVariance)

    @property
    def has_poisson_variance(self) -> bool:
        """Whether the variance is proportional to the mean, as for the Poisson and the quasi-Poisson."""
        return isinstance(self.variance_function, PoissonVariance)

    @property
    def is_for_counts(self) -> bool:
        return isinstance(self.variance_function, PoissonVariance | NegativeBinomialVariance)

    @cached_property
    def distribution(self) -> CountDistribution | None:
        """That of the response, if the family gives it a distribution of counts."""
        return self.density.count_distribution(self.link) if self.density else None

    @cached_property
    def is_canonical(self) -> bool:
        """Whether d mu / d eta equals V(mu). The observed information is then the expected one."""
        return _CANONICAL_LINKS.get(self.variance_function) == self.link

    @cached_property
    def may_separate(self) -> bool:
        """Whether a response can lie at a mean that only an infinite predictor gives, as 0 under the log link."""
        return self.link.has_finite_asymptote and self.variance_function.includes_range_ends

    @cached_property
    def is_restricted(self) -> bool:
        """Whether some linear predictors give no valid mean, as negative ones under a Poisson's identity link."""
        lowest_valid, highest_valid = self.variance_function.mean_range
        lowest_reached, highest_reached = self.link.asymptotes
        return self.link.needs_positive_eta or lowest_reached < lowest_valid or highest_reached > highest_valid

    def is_valid(self, eta: Floats) -> bool:
        """Whether every linear predictor gives a mean inside its range."""
        if not (self.is_restricted and len(eta)):
            return True
        if self.link.needs_positive_eta and not eta.min() > 0:
            return False
        mu = self.link.linkinv(eta)
        lowest, highest = self.variance_function.mean_range
        return bool(lowest < mu.min() and mu.max() < highest)

    @cached_property
    def boundaries(self) -> tuple[float, ...]:
        """The ends of the mean's range that a finite predictor reaches, and where a maximum may so lie."""
        if isinstance(self.link, ProbabilityLink) or not self.variance_function.includes_range_ends:
            return ()
        ends = self.variance_function.mean_range
        return tuple(end for end in ends if np.isfinite(end) and np.isfinite(self.linkfun(end)))

    @cached_property
    def allows_infinite_mean(self) -> bool:
        """Whether eta = 0 gives an infinite mean with a finite deviance, as for an inverse Gaussian's inverse link."""
        if not (isinstance(self.link, Power) and isinstance(self.variance_function, PowerVariance)):
            return False
        # Near 0 the deviance changes as eta to the power (2 - power) / exponent, whose slope must be finite.
        return self.link.exponent < 0 and self.variance_function.power - 2 >= -self.link.exponent
