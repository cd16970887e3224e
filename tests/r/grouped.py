"""A made-up survey for the mixed models: unequal sites, plots within them, and observers who cross them."""

import numpy as np
import pandas as pd
from scipy.special import expit

_SITES = 24
_PLOTS = 3  # in each site, with the same labels in all
_OBSERVERS = 9


def grouped(size=360):
    random = np.random.RandomState(3)
    shares = np.linspace(1, 4, _SITES)
    site = random.choice(_SITES, size, p=shares / shares.sum())
    plot = random.randint(_PLOTS, size=size)
    observer = random.randint(_OBSERVERS, size=size)
    g = random.choice(3, size, p=[0.45, 0.35, 0.2])
    h = random.choice(2, size, p=[0.6, 0.4])
    d = pd.DataFrame({name: random.normal(size=size).round(3) for name in "xz"})
    d["u"], d["t"], d["v"] = random.uniform(0.5, 3, (3, size)).round(2)
    d["w"] = random.randint(1, 4, size)
    d["n"] = random.randint(8, 25, size)
    d["row"] = np.arange(size)
    d["site"] = pd.Categorical.from_codes(site, [f"s{code:02}" for code in range(_SITES)])
    d["plot"] = pd.Categorical.from_codes(plot, ["north", "east", "west"])
    d["observer"] = observer + 1
    d["g"] = pd.Categorical.from_codes(g, list("abc"))
    d["h"] = pd.Categorical.from_codes(h, list("pq"))
    d["soil"] = pd.Categorical.from_codes(site % 3, ["clay", "loam", "sand"])  # the same within a site

    intercepts, slopes = random.normal(size=(2, _SITES))
    effects = 0.4 * intercepts[site] + (0.2 * slopes + 0.1 * intercepts)[site] * d.x
    effects += random.normal(0, 0.2, (_SITES, _PLOTS))[site, plot] + random.normal(0, 0.25, (_SITES, 3))[site, g]
    effects += random.normal(0, 0.25, _OBSERVERS)[observer]
    signal = 0.25 * d.x + 0.25 * (g == 1) - 0.2 * h + effects
    mean = np.exp(1.6 + signal)
    d["y"] = random.poisson(mean)
    d["claims"] = random.poisson(mean * d.t / 2)
    d["over"] = random.negative_binomial(3, 3 / (3 + mean))
    # The identity link, and the binomial's log link, need means far from the ends of their range.
    d["many"] = random.negative_binomial(30, 30 / (60 + 6 * signal))
    d["yes"] = random.binomial(d.n, 0.6 * expit(1.5 * signal - 0.3))
    d["hit"] = random.binomial(1, expit(2 * signal))
    is_excess = random.uniform(size=size) < expit(d.z - 1 + random.normal(0, 1, _SITES)[site])
    d["zi"] = np.where(is_excess, 0, random.negative_binomial(5, 5 / (5 + mean)))
    d["level"] = random.normal(20 + 6 * signal, 2).round(3)
    d["xm"] = d.x.mask(d.index % 17 == 2)
    d["sitem"] = d.site.mask(d.index % 23 == 4)
    return d
