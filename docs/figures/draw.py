"""Draw the figures of the recipes anew, by running the page's code in this folder: `python docs/figures/draw.py`."""

import contextlib
import doctest
from pathlib import Path

FOLDER = Path(__file__).resolve().parent

page = (FOLDER.parent / "recipes.md").read_text(encoding="utf-8")
code = "".join(example.source for example in doctest.DocTestParser().get_examples(page))
with contextlib.chdir(FOLDER):
    exec(code, {})
