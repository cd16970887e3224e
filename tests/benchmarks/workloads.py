"""The seeded problems that every contender solves."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit


@dataclass(frozen=True)
class Workload:
    name: str
    rows: int
    numeric_count: int
    levels: tuple = ()
    response: str = "poisson"
    binary_predictors: bool = False

    @property
    def numeric(self):
        return [f"x{i + 1}" for i in range(self.numeric_count)]

    @property
    def factors(self):
        """Each factor's name and number of levels."""
        return {f"f{i + 1}": count for i, count in enumerate(self.levels)}

    @property
    def predictors(self):
        return [*self.numeric, *self.factors]

    @property
    def formula(self):
        return "y ~ " + " + ".join(self.predictors)

    @property
    def slopes(self):
        # Every third slope is zero, so that step() has something to drop.
        return np.resize([0.4, -0.3, 0.0], self.numeric_count) / np.sqrt(self.numeric_count)

    @property
    def dense_cells(self):
        """The size of the model matrix when factors become dummy columns."""
        return self.rows * (1 + self.numeric_count + sum(count - 1 for count in self.levels))

    @property
    def warm_up_rows(self):
        """Few enough rows to be cheap, but enough that every level has some counts."""
        return min(self.rows, max(self.rows // 20, 25 * max(self.levels, default=0), 2000))


WORKLOADS = {
    workload.name: workload
    for workload in [
        Workload("tiny", 40, 5),
        Workload("small", 2_000, 4, (4, 7)),
        Workload("dense", 1_000_000, 20),
        Workload("wide", 100_000, 200),
        Workload("claims", 1_000_000, 5, (5, 10, 12, 22, 50, 200)),
        Workload("cells", 2_000_000, 1, (4, 6, 8, 12), binary_predictors=True),
        Workload("panel", 1_000_000, 3, (2000, 50)),
        Workload("logit", 1_000_000, 10, (8,), "binomial"),
        Workload("negbin", 300_000, 8, (6,), "negbin"),
    ]
}

RESPONSES = {
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta)),
    "sparse": lambda rng, eta: rng.poisson(np.exp(eta - 1.7)),
    "gaussian": lambda rng, eta: rng.normal(eta),
    "binomial": lambda rng, eta: rng.binomial(1, expit(eta)),
    "negbin": lambda rng, eta: rng.poisson(np.exp(eta) * rng.gamma(2, 1 / 2, len(eta))),
    "inflated": lambda rng, eta: rng.poisson(np.exp(eta + 0.7)) * (rng.random(len(eta)) > 0.3),
}


def simulate(workload, part=0):
    """Columns by name, factors as codes. Parts share their true effects and differ in their rows."""
    effects, rng = np.random.default_rng(0), np.random.default_rng(1 + part)
    rows, columns = workload.rows, {}
    eta = np.full(rows, 0.5)
    for name, slope in zip(workload.numeric, workload.slopes, strict=True):
        columns[name] = rng.integers(2, size=rows) if workload.binary_predictors else rng.normal(size=rows)
        eta += slope * columns[name]
    for name, count in workload.factors.items():
        columns[name] = rng.integers(count, size=rows)
        eta += effects.normal(0, 0.2, count)[columns[name]]
    columns["y"] = RESPONSES[workload.response](rng, eta)
    return columns
