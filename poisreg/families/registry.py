"""The distributions that `dist=` can name. A new one is a file beside this, and a line here."""

from poisreg.families.distribution import CountDistribution
from poisreg.families.negative_binomial import FixedNegativeBinomial, NegativeBinomial
from poisreg.families.poisson import Poisson

COUNT_DISTRIBUTIONS: dict[str, CountDistribution] = {
    "poisson": Poisson(),
    "negbin": NegativeBinomial(),
    "geometric": FixedNegativeBinomial(given_theta=1.0),
}
