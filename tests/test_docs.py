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
def test_examples_print_what_the_page_shows(page):
    test = doctest.DocTest(list(examples(page)), {}, page.name, str(page), 0, None)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    report = []
    with warnings.catch_warnings(), pd.option_context("display.width", 120, "display.max_columns", 20):
        warnings.simplefilter("always", poisreg.PoisregWarning)
        warnings.showwarning = lambda message, category, *_: print(f"{category.__name__}: {message}")
        failed = runner.run(test, out=report.append).failed
    assert not failed, "".join(report)


@pytest.mark.parametrize("kind", [poisreg.GlmFit, poisreg.LinearFit, poisreg.TwoPartFit])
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


def test_ci_runs_the_test_command_of_the_readme():
    command = re.search(r"^python3 .*/nox$", read(ROOT / "README.md"), re.MULTILINE)[0]
    assert command in read(ROOT / ".ci" / "run")


@pytest.mark.parametrize("notebook", sorted(DOCS.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_notebooks_store_no_output(notebook):
    assert not any(cell.get("outputs") for cell in json.loads(read(notebook))["cells"])
