"""Seeded counts in groups of unequal size, for the mixed models."""

from dataclasses import dataclass, replace

import numpy as np

from .workloads import RESPONSES, Workload

INTERCEPT_SD = 0.5
SLOPE_SD = 0.2
SIZE_SPREAD = 0.6  # the standard deviation of the log of a group's share of the rows


@dataclass(frozen=True)
class Grouped:
    """The workload's factors are the groupings, and each has a random intercept."""

    workload: Workload
    has_slope: bool = False  # of x1, in the first grouping
    is_nested: bool = False  # the second grouping within the first

    @property
    def formula(self):
        terms = [f"(1 | {factor})" for factor in self.workload.factors]
        if self.has_slope:
            terms[0] = "(x1 | f1)"
        return "y ~ " + " + ".join([*self.workload.numeric, *terms])

    def scaled(self, scale):
        """With that share of the rows and of the groups."""
        rows = round(self.workload.rows * scale)
        levels = tuple(max(round(count * scale), 10) for count in self.workload.levels)
        return replace(self, workload=replace(self.workload, rows=rows, levels=levels))

    def columns(self):
        workload = self.workload
        rng = np.random.default_rng(0)
        columns = {name: rng.normal(size=workload.rows) for name in workload.numeric}
        eta = 0.5 + workload.slopes @ np.array(list(columns.values()))
        for name, count in workload.factors.items():
            columns[name] = unequal_groups(rng, workload.rows, count)
        if self.is_nested:
            columns["f1"] = columns["f2"] % workload.factors["f1"]
        for name, count in workload.factors.items():
            eta += rng.normal(0, INTERCEPT_SD, count)[columns[name]]
        if self.has_slope:
            eta += rng.normal(0, SLOPE_SD, workload.factors["f1"])[columns["f1"]] * columns["x1"]
        return columns | {"y": RESPONSES[workload.response](rng, eta)}

    def write(self, workload, folder):
        for name, values in self.columns().items():
            values.astype(np.float64).tofile(folder / name)


def unequal_groups(rng, rows, count):
    """Each row's group, in no order. Every group has a row."""
    shares = rng.lognormal(0, SIZE_SPREAD, count)
    others = rng.choice(count, rows - count, p=shares / shares.sum())
    return rng.permutation(np.concatenate([np.arange(count), others]))


GROUPED = {
    grouped.workload.name: grouped
    for grouped in [
        Grouped(Workload("tiny", 250, 5, (60,))),
        Grouped(Workload("small", 2_000, 5, (100,))),
        Grouped(Workload("intercept", 200_000, 5, (10_000,))),
        Grouped(Workload("slope", 100_000, 5, (2_000,)), has_slope=True),
        Grouped(Workload("nested", 100_000, 5, (500, 10_000)), is_nested=True),
        Grouped(Workload("crossed", 100_000, 5, (3_000, 500))),
        Grouped(Workload("negbin", 50_000, 5, (1_000,), "negbin")),
        Grouped(Workload("50-columns", 20_000, 50, (500,))),
    ]
}
