"""Fits with large absorbed factors and clustered errors, against the packages that absorb."""

from ..checks import check_agreement
from ..panels import PANELS
from ..processes import PythonContender, RContender, measure
from ..report import figure, megabytes, race_cells, table, time_cell
from ..storage import stored

CASES = PANELS
CONTENDERS = {
    contender.name: contender
    for contender in [
        PythonContender("poisreg", "ours:fit_absorbed"),
        PythonContender("pyfixest", "peers:pyfixest_clustered"),
        RContender("R-fixest", "fits.R", "fixest_clustered"),
    ]
}
TARGET = 2


def race(panel, contenders):
    workload = panel.workload
    is_negbin = workload.response == "negbin"
    if is_negbin:  # pyfixest has none
        contenders = [name for name in contenders if name != "pyfixest"]
    with stored(workload, panel.write) as folder:
        outcomes = {name: measure(CONTENDERS[name], workload, folder) for name in contenders}
    if is_negbin:
        # fixest's errors are another estimator: they take the observed information, and MASS the expected.
        for outcome in outcomes.values():
            outcome.get("answer", {}).pop("errors", None)
    return check_agreement(outcomes)


def run(cases, contenders):
    return {case: race(PANELS[case], contenders) for case in cases}


def tables(results):
    yield table(
        {"Panel": case, "Rows": f"{PANELS[case].workload.rows:,}"}
        | {name: time_cell(outcome) for name, outcome in outcomes.items()}
        | {"poisreg's extra memory": megabytes(figure(outcomes.get("poisreg"), "extra_mb"))}
        for case, outcomes in results.items()
    )
    yield table({"Panel": case} | race_cells(outcomes, "R-fixest", TARGET) for case, outcomes in results.items())
