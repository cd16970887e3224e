"""Random small mixed models, about half of them with a singular maximum, written for poisreg and for glmmTMB."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import poisreg as pr

# For each structure, the standard deviations that its terms use.
RANDOM_TERMS = {
    "(1 | g)": ["g"],
    "(x | g)": ["g", "x"],
    "(x || g)": ["g", "x"],
    "(x + z | g)": ["g", "x", "z"],
    "(1 | g/h)": ["g", "gh"],
    "(1 | g) + (1 | k)": ["g", "k"],
    "(x | g) + (1 | k)": ["g", "x", "k"],
    "(1 | g) + (1 | row)": ["g", "row"],
}
TERM_CHANCES = [0.32, 0.16, 0.1, 0.04, 0.12, 0.14, 0.04, 0.08]
KINDS = ["poisson", "binomial", "probit", "negbin", "reml", "ml", "zeroinfl", "hurdle", "zerotrunc"]
KIND_CHANCES = [0.3, 0.15, 0.05, 0.15, 0.08, 0.07, 0.08, 0.06, 0.06]
SDS = [0.0, 0.3, 0.6, 1.0, 1.5]


class MixedCase(NamedTuple):
    kind: str
    terms: str
    data: pd.DataFrame

    def fit(self, terms=None):
        """With other `terms` if any are given, where "" leaves no random effect."""
        terms = self.terms if terms is None else terms
        right = f"x + {terms}" if terms else "x"
        glm, glm_nb, lm = (pr.glmer, pr.glmer_nb, pr.lmer) if terms else (pr.glm, pr.glm_nb, pr.lm)
        match self.kind:
            case "poisson":
                return glm(f"y ~ {right}", self.data, "poisson")
            case "binomial" | "probit":
                link = "logit" if self.kind == "binomial" else "probit"
                return glm(f"cbind(y, n - y) ~ {right}", self.data, pr.binomial(link))
            case "negbin":
                return glm_nb(f"y ~ {right}", self.data)
            case "reml" | "ml":
                return lm(f"y ~ {right}", self.data, **({"reml": self.kind == "reml"} if terms else {}))
            case "zeroinfl" | "hurdle":
                return getattr(pr, self.kind)(f"y ~ {right} | 1", self.data)
        return pr.zerotrunc(f"y ~ {right}", self.data)

    @property
    def in_r(self):
        response = "cbind(y, n - y)" if self.kind in ("binomial", "probit") else "y"
        arguments = {
            "poisson": "poisson",
            "binomial": "binomial",
            "probit": 'binomial("probit")',
            "negbin": "nbinom2",
            "reml": "gaussian, REML = TRUE",
            "ml": "gaussian",
            "zeroinfl": "poisson, ziformula = ~1",
            "hurdle": "truncated_poisson, ziformula = ~1",
            "zerotrunc": "truncated_poisson",
        }
        return f"glmmTMB({response} ~ x + {self.terms}, d, family = {arguments[self.kind]}, se = FALSE)"


def mixed_case(seed):
    random = np.random.default_rng(seed)
    kind = random.choice(KINDS, p=KIND_CHANCES)
    terms = random.choice(list(RANDOM_TERMS), p=TERM_CHANCES)
    if "row" in terms and kind in ("reml", "ml"):  # a linear model has its residual for that
        terms = "(1 | g)"
    group_count = random.integers(4, 21)
    least_size = 4 if "z" in terms else 3
    g = np.repeat(np.arange(group_count), random.integers(least_size, random.choice([6, 12]), group_count))
    rows = len(g)
    data = pd.DataFrame({"g": g, "h": np.arange(rows) % 2, "k": random.integers(0, 5, rows), "row": np.arange(rows)})
    data["x"] = random.normal(size=rows)
    data["z"] = random.normal(size=rows)
    data["n"] = random.integers(2, 12, rows) if "row" in terms or random.random() < 0.5 else 1

    def effects(name, codes, scale=1.0):
        sd = scale * random.choice(SDS) if name in RANDOM_TERMS[terms] else 0.0
        return random.normal(0, sd, codes.max() + 1)[codes]

    eta = random.uniform(-0.5, 1.5) + 0.4 * data["x"].to_numpy()
    eta = (
        eta
        + effects("g", g)
        + effects("gh", 2 * g + data["h"].to_numpy(), 0.6)
        + effects("k", data["k"].to_numpy(), 0.6)
    )
    eta = (
        eta + effects("row", np.arange(rows), 0.6) + effects("x", g, 0.5) * data["x"] + effects("z", g, 0.5) * data["z"]
    )
    data["y"] = _response(kind, eta.to_numpy(), data["n"].to_numpy(), random)
    if kind == "zerotrunc":
        data["y"] = data["y"].clip(lower=1)
    return MixedCase(str(kind), str(terms), data.astype(dict.fromkeys(["g", "h", "k", "row"], "category")))


def _response(kind, eta, trials, random):
    if kind in ("reml", "ml"):
        return random.normal(eta)
    if kind in ("binomial", "probit"):
        return random.binomial(trials, 1 / (1 + np.exp(0.5 - eta)))
    mu = np.exp(eta)
    if kind == "negbin":
        theta = random.choice([0.7, 3, 50])
        mu = random.gamma(theta, mu / theta)
    counts = random.poisson(mu)
    if kind in ("zeroinfl", "hurdle"):
        counts[random.random(len(mu)) < random.choice([0.05, 0.3])] = 0
    return counts
