"""Upper tails of count distributions that keep their digits for huge means."""

import numpy as np
from scipy import special

# From here SciPy's series for the Poisson's far upper tail stops short, and the saddlepoint is good to 1e-9.
_HUGE_MEAN = 1e6
_FAR_OUT = 4.0  # standard deviations; nearer the mean SciPy uses an expansion that is exact


def poisson_exceeds(y: np.ndarray, mu: np.ndarray) -> np.ndarray:
    """P(Y > y) for a Poisson count."""
    tail = special.pdtrc(y, mu)
    is_far = (mu > _HUGE_MEAN) & (y > mu + _FAR_OUT * np.sqrt(mu))
    if not is_far.any():
        return tail
    # The tail is P(G < mu) for a gamma variable G of shape y + 1, by Barndorff-Nielsen's r*.
    shape = y + 1
    shortfall = (shape - mu) / shape
    signed_root = np.sqrt(-2 * shape * (shortfall + np.log1p(-shortfall)))
    wald = shortfall * np.sqrt(shape)
    return np.where(is_far, special.ndtr(-signed_root - np.log(wald / signed_root) / signed_root), tail)


def negative_binomial_exceeds(y: np.ndarray, mu: np.ndarray, theta: float | np.ndarray) -> np.ndarray:
    """P(Y > y) for a negative binomial count."""
    tail = special.betainc(y + 1, theta, mu / (mu + theta))
    is_rounded = mu > _HUGE_MEAN * theta  # mu / (mu + theta) has then lost the digits of its distance from 1
    if not is_rounded.any():
        return tail
    return np.where(is_rounded, special.betaincc(theta, y + 1, theta / (mu + theta)), tail)
