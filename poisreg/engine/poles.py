"""The natural unit of a mean's predictor: the move over which a row's likelihood bends."""

import numpy as np

from poisreg.arrays import Floats
from poisreg.families.family import Family
from poisreg.families.links import Power

_UNITS_TO_POLE = 3.0  # beside a pole a series' terms shrink about so many times more slowly than an exponential's


def has_pole(family: Family) -> bool:
    """Whether the likelihood breaks down at some finite predictor, as at 0 under the inverse link."""
    return isinstance(family.link, Power) or family.is_restricted


def predictor_units(family: Family, eta: Floats) -> Floats:
    """1 on a log or logit scale, and less the nearer a pole is."""
    if not has_pole(family):
        return np.ones(())
    distances = np.abs(eta)
    for boundary in family.boundaries:
        distances = np.minimum(distances, np.abs(eta - family.linkfun(boundary)))
    return distances / _UNITS_TO_POLE
