"""Each measurement gets a fresh process, so that no contender inherits another's threads or heap."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")

# These pin OpenBLAS to a generic kernel, which would slow the contenders unevenly.
BLAS_PINS = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}

# Repeat at least three times and for enough_seconds, but start nothing after too_many_seconds.
BUDGET = {"enough_seconds": 0.7, "too_many_seconds": 2.5}


def run_child(command, **options):
    environment = {name: value for name, value in os.environ.items() if name not in BLAS_PINS}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=True, **options)


def crash_status(error):
    lines = [line.strip() for line in error.stderr.splitlines() if line.strip()]
    return f"crashed: {lines[-1] if lines else f'exit code {error.returncode}'}"


@dataclass(frozen=True)
class PythonContender:
    name: str
    adapter: str  # "module:function" in contenders/
    options: dict = field(default_factory=dict)
    package: str = ""  # if it differs from the name

    def absence(self):
        return None if find_spec(self.package or self.name) else "not installed"

    def launch(self, workload):
        job = {"adapter": f"{__package__}.contenders.{self.adapter}", "options": self.options}
        return [sys.executable, "-m", f"{__package__}.worker"], job


@dataclass(frozen=True)
class RContender:
    name: str
    script: str  # in r/
    adapter: str
    options: dict = field(default_factory=dict)  # more entries of the job

    def absence(self):
        return None if RSCRIPT else "no Rscript on PATH or in RSCRIPT"

    def launch(self, workload):
        job = {
            "script": str(HERE / "r" / self.script),
            "adapter": self.adapter,
            "numeric": workload.numeric,
            "factors": list(workload.factors),
            "formula": workload.formula,
        }
        return [RSCRIPT, str(HERE / "r" / "worker.R")], job | self.options


def skipped(reason):
    return {"status": f"skipped: {reason}"}


def measure(contender, workload, folder, timeout=60, warm_up_rows=None):
    """An outcome: its status and, if that is "ok", the seconds, the memory and the answer."""
    if reason := contender.absence():
        return skipped(reason)
    print(f"{workload.name}: {contender.name}", file=sys.stderr)
    output = Path(folder, "outcome.json")
    command, job = contender.launch(workload)
    job |= {
        "workload": asdict(workload),
        "warm_up_rows": warm_up_rows or workload.warm_up_rows,
        "folder": folder,
        "output": str(output),
        "budget": BUDGET,
    }
    try:
        run_child(command, input=json.dumps(job), timeout=timeout)
    except subprocess.TimeoutExpired:
        return {"status": f"timed out: over {timeout} s"}
    except subprocess.CalledProcessError as error:
        return {"status": crash_status(error), "stderr": error.stderr}
    return {"status": "ok"} | json.loads(output.read_text())
