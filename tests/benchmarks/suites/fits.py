"""Nine workloads, from a frame to coefficients and standard errors, against every peer."""

from ..checks import check_agreement
from ..processes import PythonContender, RContender, measure, skipped
from ..report import FASTEST_PEER, race_cells, table, time_cell
from ..storage import stored
from ..workloads import WORKLOADS

CASES = WORKLOADS
CONTENDERS = {
    contender.name: contender
    for contender in [
        PythonContender("poisreg", "ours:fit"),
        PythonContender("statsmodels", "peers:statsmodels"),
        PythonContender("statsmodels-formula", "peers:statsmodels_formula", package="statsmodels"),
        PythonContender("glum", "peers:glum"),
        PythonContender("pyfixest", "peers:pyfixest"),
        PythonContender("rustystats", "peers:rustystats"),
        RContender("R-glm", "fits.R", "glm"),
        RContender("R-fastglm", "fits.R", "fastglm"),
        RContender("R-fixest", "fits.R", "fixest"),
    ]
}
TARGETS = {
    "tiny": {"R-glm": 2, "statsmodels-formula": 10},
    "small": {FASTEST_PEER: 1, "R-glm": 3},
    "dense": {FASTEST_PEER: 3},
    "wide": {FASTEST_PEER: 4},
    "claims": {FASTEST_PEER: 6},
    "cells": {FASTEST_PEER: 10},
    "panel": {FASTEST_PEER: 2},
    "logit": {FASTEST_PEER: 3},
    "negbin": {FASTEST_PEER: 4},
}
NEED_DUMMIES = {"statsmodels", "rustystats", "R-glm", "R-fastglm"}
MAX_DENSE_CELLS = 100_000_000
CANNOT_ESTIMATE_THETA = {"glum", "pyfixest"}


def attempt(name, workload, folder):
    if name == "statsmodels-formula" and workload.name not in {"tiny", "small"}:
        return skipped("it is there to show the overhead of a call, on the smallest workloads")
    if name in NEED_DUMMIES and workload.dense_cells > MAX_DENSE_CELLS:
        return skipped("its dense dummy columns would take gigabytes")
    if name in CANNOT_ESTIMATE_THETA and workload.response == "negbin":
        return skipped("it does not estimate theta")
    return measure(CONTENDERS[name], workload, folder)


def race(workload, contenders):
    with stored(workload) as folder:
        return check_agreement({name: attempt(name, workload, folder) for name in contenders})


def run(cases, contenders):
    return {case: race(WORKLOADS[case], contenders) for case in cases}


def tables(results):
    yield table(
        {"Workload": case} | {name: time_cell(outcome) for name, outcome in outcomes.items()}
        for case, outcomes in results.items()
    )
    yield table(
        {"Workload": case} | race_cells(outcomes, peer, target)
        for case, outcomes in results.items()
        for peer, target in TARGETS[case].items()
    )
