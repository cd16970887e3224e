"""The data of the recorded cases. RandomState's stream is frozen, so the made-up frames never change."""

from functools import cache

import numpy as np
import pandas as pd

from poisreg import datasets
from tests.r.grouped import grouped


def _factor(random, levels, size, **options):
    return pd.Categorical.from_codes(random.randint(len(levels), size=size), list(levels), **options)


def _made(size=150):
    random = np.random.RandomState(1)
    d = pd.DataFrame({name: random.normal(size=size).round(3) for name in "xz"})
    d["u"], d["t"], d["v"] = random.uniform(0.5, 3, (3, size)).round(2)
    d["w"], d["n"] = random.randint(1, 4, size), random.randint(4, 15, size)
    d["g"], d["h"] = _factor(random, "abc", size), _factor(random, "pq", size)
    d["o"] = _factor(random, ["low", "mid", "high", "top"], size, ordered=True)
    d["firm"], d["year"] = _factor(random, range(25), size), _factor(random, range(12), size)
    signal = 0.25 * d.x + 0.2 * (d.g == "b") - 0.15 * (d.h == "q")
    mean, chance = np.exp(1.5 + signal), 0.3 * np.exp(signal * 0.8)
    d["y"], d["over"] = random.poisson(mean), random.negative_binomial(3, 3 / (3 + mean))
    d["claims"] = random.poisson(mean * d.t / 2)
    d["zi"] = random.negative_binomial(4, 4 / (4 + mean)) * (random.uniform(size=size) > 1 / (1 + np.exp(0.8 - d.z)))
    d["size"], d["level"] = random.gamma(12, mean / 12).round(3), random.normal(mean, 0.8).round(3)
    d["yes"], d["hit"] = random.binomial(d.n, chance), random.binomial(1, chance)
    d["xm"], d["gm"] = d.x.mask(d.index % 17 == 2), d.g.mask(d.index % 23 == 4)
    return d


def _panel(units=120, periods=6):
    random, size = np.random.RandomState(2), units * periods
    d = pd.DataFrame({"unit": np.repeat(range(units), periods), "year": np.tile(range(periods), units)})
    d["x"], d["w"] = random.normal(size=size).round(3), random.randint(1, 4, size)
    d["y"] = random.poisson(np.exp(1.5 + 0.3 * d.x + random.normal(0, 0.3, units)[d.unit]))
    d["region"] = random.randint(30, size=size)
    return d.astype(dict.fromkeys(["unit", "year", "region"], "category"))


@cache
def frames():
    made = _made()
    return {name: datasets.load(name) for name in datasets.names()} | {
        "made": made,
        "few": made.head(7),
        "panel": _panel(),
        "grouped": grouped(),
    }
