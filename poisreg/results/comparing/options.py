"""What a user asks `compare()` to show."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from poisreg.errors import ArgumentError, choose
from poisreg.inference.tails import critical_value
from poisreg.results.guards import require_true_or_false

_R_STAR_LEVELS = (0.05, 0.01, 0.001)
_MOST_DIGITS = 15  # all that a double has


@dataclass(frozen=True)
class TableOptions:
    exponentiate: bool
    shows_intervals: bool  # in place of standard errors
    level: float
    method: str | None  # of the intervals, as in `confint`
    terms: list[str] | None
    labels: dict[str, str]
    digits: int | None
    star_levels: tuple[float, ...]  # from that of one star downwards
    figures: list[str] | None


def read_options(
    *,
    exponentiate: bool,
    show: object,
    level: float,
    method: object,
    terms: object,
    labels: object,
    digits: object,
    stars: object,
    figures: object,
) -> TableOptions:
    require_true_or_false(exponentiate=exponentiate)
    critical_value(level)  # refuses a wrong level, even if no interval needs it
    return TableOptions(
        exponentiate=bool(exponentiate),
        shows_intervals=choose("show", show, ("std_error", "interval")) == "interval",
        level=level,
        method=None if method is None else choose("method", method, ("profile", "wald")),
        terms=_read_names("terms", terms),
        labels=read_labels(labels),
        digits=_read_digits(digits),
        star_levels=_read_stars(stars),
        figures=_read_names("figures", figures),
    )


def _read_names(argument: str, names: object) -> list[str] | None:
    if names is None:
        return None
    listed: list[Any] = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise ArgumentError(f"{argument} must be a name or a list of names, not {names!r}.")
    return listed


def read_labels(labels: object) -> dict[str, str]:
    if labels is None:
        return {}
    if not (isinstance(labels, Mapping) and all(isinstance(text, str) for text in [*labels, *labels.values()])):
        raise ArgumentError('labels must be a dict of names and their labels, such as {"W": "Width (cm)"}.')
    return dict(labels)


def _read_digits(digits: object) -> int | None:
    if digits is None:
        return None
    if isinstance(digits, bool) or not (isinstance(digits, Integral) and 0 <= int(digits) <= _MOST_DIGITS):
        raise ArgumentError(f"digits is the number of decimals, from 0 to {_MOST_DIGITS}, not {digits!r}.")
    return int(digits)


def _read_stars(stars: object) -> tuple[float, ...]:
    if stars is True:
        return _R_STAR_LEVELS
    if stars is False:
        return ()
    levels: list[Any] = list(stars) if isinstance(stars, Iterable) else [stars]
    if not all(isinstance(level, Real) and 0 < float(level) < 1 for level in levels):
        raise ArgumentError(f"stars must be True, False or p-values such as [0.1, 0.05, 0.01], not {stars!r}.")
    return tuple(sorted(set(map(float, levels)), reverse=True))
