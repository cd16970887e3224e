"""Poisson fits with large absorbed factors and clustered errors, against the packages that absorb."""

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
    with stored(workload, panel.write) as folder:
        return check_agreement({name: measure(CONTENDERS[name], workload, folder) for name in contenders})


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
