"""Seeded panels whose factors are too large for dummies. Each has numeric columns, and a factor to cluster by."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .workloads import RESPONSES, Workload

SLOPE = 0.3


@dataclass(frozen=True)
class Panel:
    """The errors are clustered by the first factor."""

    name: str
    codes: Callable  # from a generator, each factor's level in each row
    spread: float = 0.5  # the standard deviation of the levels' effects
    numeric_count: int = 1
    response: str = "poisson"

    def columns(self):
        rng = np.random.default_rng(0)
        factors = {f"f{number}": codes for number, codes in enumerate(self.codes(rng), 1)}
        x = rng.normal(size=len(factors["f1"]))
        effects = sum(rng.normal(0, self.spread, codes.max() + 1)[codes] for codes in factors.values())
        y = RESPONSES[self.response](rng, 0.5 + SLOPE * x + effects)
        # As in real panels, further columns go with the first and with the levels' effects.
        further = {f"x{place}": rng.normal(x / 2 + effects) for place in range(2, self.numeric_count + 1)}
        return {"x1": x, **further, **factors, "y": y}

    @property
    def workload(self):
        codes = self.codes(np.random.default_rng(0))
        levels = tuple(int(of_factor.max()) + 1 for of_factor in codes)
        return Workload(self.name, len(codes[0]), self.numeric_count, levels, self.response)

    def write(self, workload, folder):
        for name, values in self.columns().items():
            values.astype(np.float64).tofile(folder / name)


def gravity(countries, years):
    """A row for each exporter, importer and year. The factors are the pair, exporter:year and importer:year."""

    def codes(rng):
        exporters, importers = np.nonzero(~np.eye(countries, dtype=bool))
        pair = np.repeat(np.arange(len(exporters)), years)
        year = np.tile(np.arange(years), len(exporters))
        return pair, exporters[pair] * years + year, importers[pair] * years + year

    return codes


def workers(count, firms, years, moving):
    """A row for each worker and year, of which the share `moving` is at another firm than the worker's own."""

    def codes(rng):
        worker = np.repeat(np.arange(count), years)
        elsewhere = rng.integers(firms, size=len(worker))
        firm = np.where(rng.random(len(worker)) < moving, elsewhere, rng.integers(firms, size=count)[worker])
        return firm, worker, np.tile(np.arange(years), count)

    return codes


def crossed(rows, levels):
    return lambda rng: tuple(rng.integers(levels, size=(2, rows)))


PANELS = {
    panel.name: panel
    for panel in [
        Panel("gravity-50", gravity(50, 10)),
        Panel("gravity-100", gravity(100, 20)),
        Panel("gravity-150", gravity(150, 30)),
        Panel("gravity-uneven", gravity(100, 20), spread=1.5),
        Panel("workers", workers(100_000, 5_000, 10, moving=0.1)),
        Panel("few-movers", workers(30_000, 3_000, 10, moving=0.005)),
        Panel("crossed", crossed(1_000_000, 20_000)),
        Panel("crossed-sparse", crossed(200_000, 20_000)),
        Panel("gravity-5-columns", gravity(100, 20), numeric_count=5),
        Panel("gravity-negbin", gravity(100, 20), response="negbin"),
        Panel("gravity-linear", gravity(100, 20), numeric_count=5, response="gaussian"),
        Panel("crossed-linear", crossed(1_000_000, 20_000), numeric_count=5, response="gaussian"),
    ]
}
