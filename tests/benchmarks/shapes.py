"""Forms that real data takes, which the main workloads leave out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from .workloads import Workload

PLAIN = Workload("plain", 1_000_000, 5, (5, 12, 50))


@dataclass(frozen=True)
class Shape:
    """A change to the plain workload that leaves its true slopes as they are."""

    workload: Workload = PLAIN
    reshape: Callable = lambda frame: frame
    more_terms: str = ""
    options: dict = field(default_factory=dict)


def each_factor(convert):
    return lambda frame: frame.assign(**{name: convert(frame[name]) for name in PLAIN.factors})


def with_uniform(*names):
    rng = np.random.default_rng(0)
    return lambda frame: frame.assign(**{name: rng.uniform(0.8, 1.2, len(frame)) for name in names})


def with_missing(frame):
    rng = np.random.default_rng(0)
    return frame.assign(**{name: frame[name].mask(rng.random(len(frame)) < 0.02) for name in ("x1", "f1")})


def as_polars(frame):
    import polars  # the other shapes run without it

    return polars.from_pandas(frame)


SHAPES = {
    "plain": Shape(),
    "text": Shape(reshape=each_factor(lambda column: column.astype(str))),
    "objects": Shape(reshape=each_factor(lambda column: column.astype(object))),
    "missing": Shape(reshape=with_missing),
    "weights-offset": Shape(reshape=with_uniform("w", "t"), options={"weights": "w", "offset": "log(t)"}),
    "factor-by-numeric": Shape(more_terms=" + f3:x1"),
    "factor-by-factor": Shape(more_terms=" + f2:f3"),
    "splines": Shape(reshape=with_uniform("u", "v"), more_terms=" + ns(u, df = 5) + bs(v, df = 6)"),
    "ordered": Shape(reshape=each_factor(lambda column: column.cat.as_ordered())),
    "polars": Shape(reshape=as_polars),
    "20000-levels": Shape(replace(PLAIN, levels=(5, 12, 20_000))),
    "ten-times": Shape(replace(PLAIN, rows=10 * PLAIN.rows)),
}
