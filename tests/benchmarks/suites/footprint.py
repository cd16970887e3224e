"""The time to import poisreg, and the extra peak memory of large fits beside glum's (Linux only)."""

import statistics
import subprocess
import sys

from ..processes import crash_status, run_child
from ..report import duration, figure, megabytes, table, time_cell, verdict
from ..storage import as_frame
from ..workloads import WORKLOADS, simulate
from .fits import race

CASES = ["import", *(name for name, workload in WORKLOADS.items() if workload.rows >= 100_000)]
CONTENDERS = ["poisreg", "glum"]
BASELINE = "numpy, pandas, scipy.linalg, scipy.special, formulaic"
IMPORT_ALLOWANCE = 0.1


def time_import():
    # Timing poisreg after the baseline, in one process, avoids subtracting two noisy figures.
    code = f"import time, {BASELINE}; t = time.perf_counter(); import poisreg; print(time.perf_counter() - t)"
    try:
        # An install compiles the modules to bytecode; a checkout may not have done so yet.
        run_child([sys.executable, "-m", "compileall", "-q", "poisreg"])
        times = [float(run_child([sys.executable, "-c", code]).stdout) for _ in range(7)]
    except subprocess.CalledProcessError as error:
        return {"status": crash_status(error)}
    return {"status": "ok", "seconds": statistics.median(times)}


def run(cases, contenders):
    return {
        case: {"poisreg": time_import()} if case == "import" else race(WORKLOADS[case], contenders) for case in cases
    }


def import_row(outcome):
    return {
        "import poisreg, after": BASELINE,
        "Time": time_cell(outcome),
        "Bound": duration(IMPORT_ALLOWANCE),
        "Verdict": verdict(figure(outcome, "seconds"), IMPORT_ALLOWANCE),
    }


def memory_row(workload, outcomes):
    ours, glum = (figure(outcomes.get(name), "extra_mb") for name in CONTENDERS)
    columns = as_frame(simulate(workload), workload).memory_usage(index=False).sum() / 1e6
    bound = 1.2 * columns + 100
    return {
        "Workload": workload.name,
        "Columns": megabytes(columns),
        "poisreg": megabytes(ours),
        "glum": megabytes(glum),
        "Under glum": verdict(ours, glum),
        "1.2x + 100 MB": megabytes(bound),
        "Under the bound": verdict(ours, bound),
    }


def tables(results):
    if "import" in results:
        yield table([import_row(results["import"]["poisreg"])])
    yield table(memory_row(WORKLOADS[case], results[case]) for case in results if case != "import")
