"""Workloads on disk: raw columns, which R reads without a package, or Parquet partitions."""

from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from .workloads import simulate

PARTITION_ROWS = 1_000_000


def factor_dtype(count):
    return pd.CategoricalDtype([f"L{code:05d}" for code in range(count)])


def as_frame(columns, workload):
    factors = {
        name: pd.Categorical.from_codes(columns[name].astype(np.int32), dtype=factor_dtype(count))
        for name, count in workload.factors.items()
    }
    return pd.DataFrame(columns | factors)


def write_columns(workload, folder):
    for name, values in simulate(workload).items():
        values.astype(np.float64).tofile(folder / name)


def write_partitions(workload, folder):
    partition = replace(workload, rows=PARTITION_ROWS)
    for part in range(workload.rows // PARTITION_ROWS):
        as_frame(simulate(partition, part), workload).to_parquet(folder / f"{part:04d}.parquet")


@contextmanager
def stored(workload, write=write_columns):
    with TemporaryDirectory(prefix="poisreg-bench-") as folder:
        write(workload, Path(folder))
        yield folder


def load(workload, folder, rows):
    """The first rows of a stored workload: a frame, or the paths of the partitions that hold them."""
    if partitions := sorted(Path(folder).glob("*.parquet")):
        return [str(path) for path in partitions[: max(1, rows // PARTITION_ROWS)]]
    columns = {name: np.fromfile(Path(folder, name), count=rows) for name in ["y", *workload.predictors]}
    return as_frame(columns, workload)
