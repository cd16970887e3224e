"""The user's settings for the iterations."""

from dataclasses import dataclass
from numbers import Integral, Real

from poisreg.errors import ArgumentError
from poisreg.signatures import with_checked_arguments


@dataclass(frozen=True)
class Control:
    """How a fit iterates, as R's `glm.control`.

    Args:
        epsilon: Stop when the deviance changes by less than this share of itself, as R does.
        maxit: The most iterations. R's 25 steps of IRLS come first, then Newton steps.
        trace: Print the deviance after each step.
        threads: Threads for large data; by default one for each usable core. Results do not depend on it.

    >>> from poisreg import datasets, glm
    >>> glm("Sa ~ W", datasets.load("crabs"), "poisson", control=Control(epsilon=1e-3)).iterations
    4
    """

    epsilon: float = 1e-8
    maxit: int = 200
    trace: bool = False
    threads: int | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.epsilon, Real) and 0 < self.epsilon < 1):
            raise ArgumentError(f"epsilon must lie between 0 and 1, not {self.epsilon!r}.")
        _require_positive_whole_number("maxit", self.maxit)
        if self.threads is not None:
            _require_positive_whole_number("threads", self.threads)


Control.__init__ = with_checked_arguments(Control.__init__)  # type: ignore[method-assign]


def _require_positive_whole_number(name: str, value: object) -> None:
    if not (isinstance(value, Integral) and int(value) > 0):
        raise ArgumentError(f"{name} must be a positive whole number, not {value!r}.")
