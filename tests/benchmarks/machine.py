"""The hardware and versions that a set of figures belongs to."""

import os
import platform
import re
from importlib.metadata import distributions
from pathlib import Path

import psutil

from .processes import HERE, RSCRIPT, run_child

PACKAGES = [
    *["poisreg", "numpy", "scipy", "pandas", "polars", "dask"],
    *["statsmodels", "glum", "pyfixest", "rustystats", "dask-glm", "glmm", "gpboost"],
]


def processor():
    info = Path("/proc/cpuinfo")
    model = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return model[1] if model else platform.processor() or platform.machine()


def describe_machine():
    installed = {package.name.replace("_", "-"): package.version for package in distributions()}
    versions = [f"{name} {installed[name]}" for name in PACKAGES if name in installed]
    gigabytes = psutil.virtual_memory().total / 1e9
    return {
        "Hardware": f"{processor()}, {os.cpu_count()} cores, {gigabytes:.0f} GB, {platform.system()}",
        "Python": ", ".join([platform.python_version(), *versions]),
        "R": run_child([RSCRIPT, str(HERE / "r" / "versions.R")]).stdout if RSCRIPT else "not found",
    }
