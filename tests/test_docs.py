"""The README and the manual: their examples run, and their lists are complete."""

import doctest
import json
import re
import warnings
from pathlib import Path

import pandas as pd
import pytest

import poisreg
from poisreg import limits
from poisreg.formula.calls import FUNCTIONS

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
LESSONS = sorted(DOCS.glob("notebooks/*.ipynb"))
SOLUTIONS = sorted(DOCS.glob("notebooks/solutions/*.ipynb"))


def read(path):
    return path.read_text(encoding="utf-8")


def examples(page):
    """The examples of a page's `pycon` blocks, in whose output a blank line needs no marker."""
    text = read(page)
    for block in re.finditer(r"^```pycon\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        marked = "\n".join(line or "<BLANKLINE>" for line in block[1].splitlines())
        for example in doctest.DocTestParser().get_examples(marked):
            example.lineno += text.count("\n", 0, block.start(1))
            yield example


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for the files that examples write
    test = doctest.DocTest(list(examples(page)), {}, page.name, str(page), 0, None)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    report = []
    with warnings.catch_warnings(), pd.option_context("display.width", 120, "display.max_columns", 20):
        warnings.simplefilter("always", poisreg.PoisregWarning)
        warnings.showwarning = lambda message, category, *_: print(f"{category.__name__}: {message}")
        failed = runner.run(test, out=report.append).failed
    assert not failed, "".join(report)


def test_the_recipes_show_the_figures_that_their_code_saves():
    page = read(DOCS / "recipes.md")
    saved = re.findall(r'savefig\("(.+?)"', page)
    assert re.findall(r"\]\(figures/(.+?)\)", page) == saved
    assert {path.name for path in DOCS.glob("figures/*.png")} == set(saved)


@pytest.mark.parametrize(
    "kind", [poisreg.GlmFit, poisreg.LinearFit, poisreg.TwoPartFit, poisreg.GlmerFit, poisreg.LmerFit]
)
def test_the_table_of_r_calls_has_every_member_of_a_fit(kind):
    listed = set(re.findall(r"\.(\w+)", read(DOCS / "from-r.md")))
    assert {name for name in dir(kind) if not name.startswith("_")} - listed == set()


def test_the_reference_has_every_public_name():
    assert set(poisreg.__all__) - set(re.findall(r"poisreg\.(\w+)", read(DOCS / "reference.md"))) == set()


def test_the_formula_page_has_every_function():
    assert set(FUNCTIONS) - set(re.findall(r"`([\w.]+)[`(]", read(DOCS / "formulas.md"))) == set()


def test_the_formula_page_has_every_limit():
    stated = set(re.findall(r"\d[\d,]*\d", read(DOCS / "formulas.md").partition("## Limits")[2]))
    assert {f"{value:,}" for name, value in vars(limits).items() if re.fullmatch(r"[A-Z][A-Z_]+", name)} <= stated


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", read(ROOT / "README.md")))
    assert linked == {page.name for page in DOCS.glob("*.md")} - {"index.md"}


def shell_commands(page):
    """The lines of each `sh` block."""
    return [block.splitlines() for block in re.findall(r"^```sh\n(.*?)^```", read(page), re.MULTILINE | re.DOTALL)]


def test_ci_runs_the_test_command_of_the_readme():
    (lines,) = [lines for lines in shell_commands(ROOT / "README.md") if lines[-1].endswith("/nox")]
    assert " && ".join(lines) in read(ROOT / ".ci" / "run")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_are_not_chained_since_windows_powershell_cannot(page):
    assert not [line for lines in shell_commands(page) for line in lines if "&&" in line]


@pytest.mark.parametrize("notebook", [*LESSONS, *SOLUTIONS], ids=lambda path: f"{path.parent.name}/{path.name}")
def test_notebooks_store_no_output(notebook):
    assert not any(cell.get("outputs") for cell in json.loads(read(notebook))["cells"])


def text_of(notebook):
    return "\n".join("".join(cell["source"]) for cell in json.loads(read(notebook))["cells"])


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.name)
def test_every_exercise_has_a_solution(lesson):
    _, _, last_section = text_of(lesson).partition("## Try it")
    exercises = re.findall(r"^\d\. (.*(?:\n   .*)*)", last_section, re.MULTILINE)
    quoted = re.findall(r"^> (.*(?:\n> .*)*)", text_of(lesson.parent / "solutions" / lesson.name), re.MULTILINE)
    assert exercises
    assert [text.replace("\n   ", " ") for text in exercises] == [text.replace("\n> ", " ") for text in quoted]
