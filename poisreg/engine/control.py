"""The user's settings for the engine."""

from dataclasses import dataclass
from numbers import Integral, Real

from poisreg.errors import ArgumentError


@dataclass(frozen=True)
class Control:
    """How a fit iterates.

    Args:
        epsilon: Stop when the deviance changes by less than this share of itself, as R does.
        maxit: The most iterations. R's 25 Fisher scoring steps come first, then Newton steps.
        trace: Print the deviance after each step.
        threads: Threads for large data; by default one for each core. Results do not depend on it.
    """

    epsilon: float = 1e-8
    maxit: int = 200
    trace: bool = False
    threads: int | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.epsilon, Real) and 0 < self.epsilon < 1):
            raise ArgumentError(f"epsilon must lie between 0 and 1, not {self.epsilon!r}.")
        for name, value in (("maxit", self.maxit), ("threads", 1 if self.threads is None else self.threads)):
            if not (isinstance(value, Integral) and value > 0):
                raise ArgumentError(f"{name} must be a positive whole number, not {value!r}.")
