"""Containers, browsers, programs without a console, and a Python that is shutting down."""

import io
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from tomllib import loads

import numpy as np
import pytest
from packaging.requirements import Requirement

from poisreg import LimitError, datasets, glm, machine, progress

GB = 10**9
# The two groups' means are 1 and 4, on enough rows for many blocks.
LARGE_FIT = """
import numpy as np
import poisreg

def fit(threads):
    x = np.arange(600_000) % 2
    data = {"y": 1 + 3 * x, "x": x, "z": np.arange(600_000) % 7}
    fit = poisreg.glm("y ~ x + z", data, "poisson", control=poisreg.Control(threads=threads))
    low, high = np.exp(fit.confint().loc["x"])
    print(round(np.exp(fit.coef["x"]), 6), low < 4 < high)
"""


def printed_by(script):
    finished = subprocess.run([sys.executable, "-W", "error", "-c", script], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.splitlines(), finished.stderr


def test_a_large_fit_without_psutil_or_threads():
    browser = """
import sys, threading

def refuse(thread):
    raise RuntimeError("can't start new thread")

threading.Thread.start = refuse
sys.modules["psutil"] = sys.modules["_multiprocessing"] = None
"""
    with_check_and_bar = """
poisreg.limits._ALWAYS_AVAILABLE_BYTES = 0
poisreg.progress.DELAY_SECONDS = -1
sys.stderr.isatty = lambda: True
fit(None)
fit(2)
"""
    lines, bar = printed_by(browser + LARGE_FIT + with_check_and_bar)
    assert lines == ["4.0 True"] * 2
    assert "Fitting" in bar


@pytest.mark.parametrize("before", ["", "fit(2)"])
@pytest.mark.parametrize("threads", [None, 2])
def test_a_fit_in_a_thread_that_outlives_the_main_one(before, threads):
    lines, errors = printed_by(f"""{LARGE_FIT}
import threading
{before}

def later():
    threading.main_thread().join()
    print("alone")
    fit({threads})

threading.Thread(target=later).start()
""")
    assert lines[-2:] == ["alone", "4.0 True"]
    assert not errors


def test_every_dependency_is_pure_python_or_part_of_pyodide():
    in_pyodide = {"numpy", "pandas", "scipy", "wcwidth", "wrapt"}
    waiting = loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]["dependencies"]
    while waiting:
        requirement = Requirement(waiting.pop())
        is_needed = not requirement.marker or requirement.marker.evaluate({"sys_platform": "emscripten", "extra": ""})
        if is_needed and requirement.name not in in_pyodide:
            package = metadata.distribution(requirement.name)
            assert not [file for file in package.files if file.suffix in (".so", ".pyd")], requirement.name
            waiting += package.requires or []


class Terminal(io.StringIO):
    def isatty(self):
        return True


class NotebookCell(io.StringIO):
    __module__ = "ipykernel.iostream"


def profile_with(stream, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", -1)
    monkeypatch.setattr(sys, "stderr", stream)
    return glm("Sa ~ W", datasets.load("crabs"), "poisson").confint()


@pytest.mark.parametrize(("kind", "has_bar"), [(Terminal, True), (NotebookCell, True), (io.StringIO, False)])
def test_the_bar_is_for_terminals_and_notebooks(kind, has_bar, monkeypatch):
    stream = kind()
    profile_with(stream, monkeypatch)
    assert bool(stream.getvalue()) == has_bar


def test_slow_work_with_no_stream_for_errors(monkeypatch):
    closed = io.StringIO()
    closed.close()
    for stream in (None, closed, object()):
        assert profile_with(stream, monkeypatch).loc["W"].round(4).tolist() == [0.1247, 0.2030]  # R's


@pytest.fixture
def control_groups(tmp_path, monkeypatch):
    """Makes this process a member of some groups, on a machine with 100 GB free."""
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_ALL_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_free_on_machine", lambda: 100 * GB)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


def version_2(folder, limit, used, cached=0):
    statistics = f"anon 5\ninactive_file {cached}"
    return {f"{folder}memory.max": limit, f"{folder}memory.current": used, f"{folder}memory.stat": statistics}


VERSION_1 = {
    "own": "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n0::/",
    "memory/memory.limit_in_bytes": 4 * GB,
    "memory/memory.usage_in_bytes": 3 * GB,
    "memory/memory.stat": f"total_active_file {GB}\ntotal_inactive_file {GB}",
}
SHARED_SERVER = {"own": "0::/users/ann"} | version_2("users/", 8 * GB, 7 * GB) | version_2("users/ann/", 4 * GB, GB)


@pytest.mark.parametrize(
    ("files", "free"),
    [
        ({}, 100),
        ({"own": "0::/"} | version_2("", "max", GB), 100),
        ({"own": "0::/"} | version_2("", 4 * GB, 3 * GB, cached=GB), 2),
        (VERSION_1, 3),
        (SHARED_SERVER, 1),
    ],
)
def test_free_memory_within_control_groups(files, free, control_groups):
    control_groups(files)
    assert machine.free_bytes() == free * GB


def test_a_design_beyond_the_containers_memory(control_groups):
    control_groups({"own": "0::/"} | version_2("", GB // 2, GB // 5))
    with pytest.raises(LimitError, match=r"0\.3 GB are free"):
        glm("y ~ bs(x, 900)", {"y": np.ones(50_000), "x": np.arange(50_000.0)}, "poisson")
