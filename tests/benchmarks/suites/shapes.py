"""poisreg alone, on shapes of data that the main workloads leave out."""

from ..checks import check_truth
from ..processes import PythonContender, measure
from ..report import figure, megabytes, table, time_cell
from ..shapes import SHAPES
from ..storage import stored

CASES = SHAPES
CONTENDERS = ["poisreg"]


def fit_shape(name):
    workload = SHAPES[name].workload
    contender = PythonContender("poisreg", "ours:fit_shape", {"name": name})
    with stored(workload) as folder:
        return check_truth(measure(contender, workload, folder, timeout=180), workload)


def run(cases, contenders):
    return {case: {"poisreg": fit_shape(case)} for case in cases}


def tables(results):
    yield table(
        {
            "Shape": case,
            "Rows": f"{SHAPES[case].workload.rows:,}",
            "Time": time_cell(outcomes["poisreg"]),
            "Extra peak memory": megabytes(figure(outcomes["poisreg"], "extra_mb")),
        }
        for case, outcomes in results.items()
    )
