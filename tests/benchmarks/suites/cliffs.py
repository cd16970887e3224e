"""poisreg against itself: awkward designs, verbs on many rows and busy cores, each beside its plain counterpart."""

import os
import subprocess
import sys
from contextlib import contextmanager, nullcontext

from ..cliffs import CLIFFS
from ..processes import PythonContender, measure
from ..report import speedup, table, time_cell, verdict
from ..storage import stored

CASES = CLIFFS
CONTENDERS = ["poisreg", "baseline"]


@contextmanager
def busy_cores():
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def both_sides(name, contenders):
    cliff = CLIFFS[name]
    outcomes = {}
    with stored(cliff.workload) as folder, busy_cores() if cliff.is_busy else nullcontext():
        for side in contenders:
            options = {"name": name, "is_baseline": side == "baseline"}
            outcomes[side] = measure(PythonContender(side, "cliffs:side", options, "poisreg"), cliff.workload, folder)
    return outcomes


def run(cases, contenders):
    return {case: both_sides(case, contenders) for case in cases}


def row(case, outcomes):
    cliff = CLIFFS[case]
    share = speedup(outcomes, "baseline")
    ratio = 1 / share if share else None
    return {
        "Case": case,
        "Time": time_cell(outcomes.get("poisreg")),
        "Against": cliff.against,
        "Baseline": time_cell(outcomes.get("baseline")),
        "Ratio": f"{ratio:.1f}" if ratio else "-",
        "At most": f"{cliff.most_times:g}",
        "Verdict": verdict(ratio, cliff.most_times),
    }


def tables(results):
    yield table(row(case, outcomes) for case, outcomes in results.items())
