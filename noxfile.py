"""The project's tasks. `nox` runs the checks, and `nox -l` lists everything."""

import shutil
import tempfile
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "uv|virtualenv"

ROOT = Path(__file__).resolve().parent
EXAMPLE = ROOT / "docs" / "examples" / "galapagos.py"
NEWEST_PYTHON = "3.15"
STUBS = ("pandas-stubs", "scipy-stubs", "types-psutil", "types-tabulate", "types-tqdm")


def install_checkout(session: nox.Session, extras: str, *others: str) -> None:
    # The editable install imports `editables` at run time, and uv does not always bring it along.
    session.install("-e", f".[{extras}]", "editables>=0.5", *others)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, formatting and the direction of imports."""
    session.install("ruff", "import-linter")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports")


@nox.session
def types(session: nox.Session) -> None:
    """Check the package's types."""
    install_checkout(session, "plot,dask", "mypy", *STUBS)
    session.run("mypy")


@nox.session
@nox.parametrize("source", [nox.param("wheel", id="wheel"), nox.param("git", id="git")])
def package(session: nox.Session, source: str) -> None:
    """Install as a user would, and run the Galapagos example away from the checkout."""
    if source == "git" and not (ROOT / ".git").exists():
        session.skip("this is not a git checkout")
    with tempfile.TemporaryDirectory() as folder:
        if source == "wheel":
            session.install("hatchling")
            session.run("hatchling", "build", "--target", "wheel", "--directory", folder)
            location = next(Path(folder).glob("*.whl")).as_uri()
        else:
            location = f"git+{ROOT.as_uri()}"
        session.install(f"poisreg[plot] @ {location}")
        with session.chdir(folder):
            printed = session.run("python", shutil.copy(EXAMPLE, folder), silent=True)
    if printed is not None and "Residual deviance:  359.94  on 24" not in printed:
        session.error(f"The example did not print the Galapagos fit:\n{printed}")


@nox.session
def docs(session: nox.Session) -> None:
    """Run the notebooks and build the manual in build/docs/html."""
    install_checkout(session, "docs")
    shutil.rmtree(ROOT / "build" / "docs", ignore_errors=True)
    session.run("sphinx-build", "--fail-on-warning", "--quiet", "docs", "build/docs/html", *session.posargs)


def run_tests(session: nox.Session) -> None:
    session.run("pytest", *(session.posargs or ["--quiet", "--numprocesses=auto", "--maxprocesses=4"]))


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests, with the examples in the docstrings and the manual."""
    install_checkout(session, "test")
    run_tests(session)


@nox.session(venv_backend="uv")
def lowest(session: nox.Session) -> None:
    """Run the tests on the lowest version of each dependency that pyproject.toml allows."""
    # Old releases have no wheels for a new Python. There the oldest that has one is taken, and nothing is compiled.
    install_checkout(session, "test", "--resolution=lowest-direct", "--only-binary=:all:", "--no-binary=poisreg")
    run_tests(session)


@nox.session(default=False, python=NEWEST_PYTHON)
def newest(session: nox.Session) -> None:
    """Run the tests on the newest Python."""
    install_checkout(session, "test")
    run_tests(session)


@nox.session(default=False, reuse_venv=True)
def notebooks(session: nox.Session) -> None:
    """Open the lessons in JupyterLab."""
    install_checkout(session, "plot", "jupyterlab")
    session.run("jupyter", "lab", "--notebook-dir=docs/notebooks", *session.posargs)


@nox.session(default=False, reuse_venv=True)
def bench(session: nox.Session) -> None:
    """Race other packages, as in `nox -s bench -- fits`."""
    install_checkout(session, "plot,dask", "-r", "tests/benchmarks/requirements.txt")
    session.run("python", "-m", "tests.benchmarks", *session.posargs)


@nox.session(default=False, reuse_venv=True)
def differential(session: nox.Session) -> None:
    """Compare random models with live R."""
    install_checkout(session, "test")
    session.run("python", "-m", "tests.studies.differential", *session.posargs)


@nox.session(default=False, reuse_venv=True)
def maxima(session: nox.Session) -> None:
    """Compare the maxima of random small mixed models with those of live glmmTMB."""
    install_checkout(session, "test")
    session.run("python", "-m", "tests.studies.mixed", *session.posargs)


@nox.session(default=False, reuse_venv=True)
def simulation(session: nox.Session) -> None:
    """Measure the coverage of intervals and the size of tests."""
    install_checkout(session, "test")
    session.run("python", "-m", "tests.studies.simulation", *session.posargs)


@nox.session(default=False, reuse_venv=True)
def record(session: nox.Session) -> None:
    """Record R's answers for the tests. Needs R."""
    install_checkout(session, "test")
    session.run("python", "-m", "tests.r.record", *session.posargs)
