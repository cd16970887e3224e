"""Up to 100 million rows from Parquet (4 GB of temporary files), and a race with dask-glm."""

from ..checks import check_agreement, check_truth
from ..processes import PythonContender, measure
from ..report import duration, figure, megabytes, race_cells, table, time_cell, verdict
from ..storage import stored, write_partitions
from ..workloads import Workload

CASES = {f"{millions}M": Workload(f"{millions}M", millions * 10**6, 4, (6, 12)) for millions in (10, 30, 100)}
CONTENDERS = {
    "poisreg": PythonContender("poisreg", "ours:fit_parquet"),
    "poisreg-persisted": PythonContender("poisreg-persisted", "ours:fit_persisted_parquet", package="poisreg"),
    "dask-glm": PythonContender("dask-glm", "peers:dask_glm", package="dask_glm"),
}
RACE, RACE_TARGET = "10M", 5  # dask-glm holds the dense model matrix in memory
PEAK_BOUND_MB = 2000


def attempt(name, workload, folder):
    return check_truth(measure(CONTENDERS[name], workload, folder, timeout=900), workload)


def run(cases, contenders):
    entrants = {case: [name for name in contenders if name == "poisreg" or case == RACE] for case in cases}
    needed = [CASES[case] for case in cases if entrants[case]]
    if not needed:
        raise SystemExit(f"dask-glm runs only on {RACE}.")
    # The smaller cases read the first files of the largest.
    with stored(max(needed, key=lambda workload: workload.rows), write_partitions) as folder:
        return {
            case: check_agreement({name: attempt(name, CASES[case], folder) for name in names})
            for case, names in entrants.items()
        }


def growth_row(workload, name, outcome):
    seconds, peak = figure(outcome, "seconds"), figure(outcome, "peak_mb")
    return {
        "Rows": f"{workload.rows:,}",
        "Contender": name,
        "Time": time_cell(outcome),
        "Per million rows": duration(seconds / workload.rows * 1e6) if seconds else "-",
        "Peak memory": megabytes(peak),
        f"Under {megabytes(PEAK_BOUND_MB)}": verdict(peak, PEAK_BOUND_MB) if name == "poisreg" else "-",
    }


def tables(results):
    yield table(
        growth_row(CASES[case], name, outcome)
        for case, outcomes in results.items()
        for name, outcome in outcomes.items()
    )
    if RACE in results:
        race = results[RACE]
        yield table(
            {"Rows": f"{CASES[RACE].rows:,}", "Form": name}
            | race_cells(race | {"poisreg": race[name]}, "dask-glm", RACE_TARGET)
            for name in race
            if name != "dask-glm"
        )
