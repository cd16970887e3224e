"""The data of the formula tests, with R's answers, which tests/r/record_formulas.py recorded."""

import json
from pathlib import Path

import pandas as pd

from poisreg import model_matrix

RECORDED = json.loads((Path(__file__).parents[1] / "r" / "formulas.json").read_text())
DATA = pd.DataFrame(RECORDED["data"])
for name, levels in RECORDED["levels"].items():
    DATA[name] = pd.Categorical(DATA[name], levels, ordered=name == "o")


def columns(right, **options):
    return model_matrix(f"~ {right}", DATA, **options)
