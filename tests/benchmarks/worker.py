"""The child process that times one Python contender. r/worker.R does the same for R."""

import json
import statistics
import sys
import time
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from .storage import load
from .workloads import Workload

PROCESS = Path("/proc/self")


def memory_mb(field):
    line = next(line for line in (PROCESS / "status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024 / 1e6


def repeat(trial, enough_seconds, too_many_seconds):
    times, started = [], time.perf_counter()
    while True:
        subject = trial.setup()
        before = time.perf_counter()
        result = trial.run(subject)
        after = time.perf_counter()
        times.append(after - before)
        if after - started > (enough_seconds if len(times) >= 3 else too_many_seconds):
            answer = {key: np.ravel(values).tolist() for key, values in trial.read(result).items()}
            return {"seconds": statistics.median(times), "repeats": len(times), "answer": answer}
        del result  # or the next repeat's peak memory would count two results


def repeat_watching_memory(trial, budget):
    if sys.platform != "linux":
        return repeat(trial, **budget)
    (PROCESS / "clear_refs").write_text("5")  # resets the kernel's high-water mark
    resident = memory_mb("VmRSS")
    outcome = repeat(trial, **budget)
    peak = memory_mb("VmHWM")
    return outcome | {"peak_mb": peak, "extra_mb": peak - resident}


def main(job):
    workload, adapter = Workload(**job["workload"]), resolve_name(job["adapter"])

    def trial_on(rows):
        return adapter(load(workload, job["folder"], rows), workload, **job["options"])

    repeat(trial_on(job["warm_up_rows"]), enough_seconds=0, too_many_seconds=0)
    outcome = repeat_watching_memory(trial_on(workload.rows), job["budget"])
    Path(job["output"]).write_text(json.dumps(outcome))


if __name__ == "__main__":
    main(json.load(sys.stdin))
