"""poisreg against itself: every verb of every model class at ten times the rows, levels and terms (not on Windows)."""

import json
import sys

from ..growth import MODEL_CLASSES, SIZES, VERBS
from ..processes import run_child
from ..report import figure, table, time_cell

CASES = MODEL_CLASSES
CONTENDERS = VERBS

SLACK = 2.5  # larger data leave the cache, and one timing is noisy
NEGLIGIBLE_SECONDS = 0.2
# Their result has an entry for each level with each row, or with each other level.
WHOLE_MATRICES = {"vcov", "dfbetas", "model_matrix"}


def growth_of_job(verb, size):
    """X'WX has a hundred times the entries with ten times the terms."""
    return 100 if size == "terms" or (size == "levels" and verb in WHOLE_MATRICES) else 10


def at_size(model_name, size, verbs):
    print(f"{model_name}: {size}", file=sys.stderr)
    child = run_child([sys.executable, "-m", "tests.benchmarks.growth", model_name, size, *verbs])
    return json.loads(child.stdout.splitlines()[-1])


def run(cases, contenders):
    results = {}
    for model_name in cases:
        for size in SIZES:
            for verb, outcome in at_size(model_name, size, contenders).items():
                results.setdefault(f"{model_name}: {verb}", {})[size] = outcome
    # A verb that is refused at the base size does not apply to that class.
    return {
        case: outcomes for case, outcomes in results.items() if not outcomes["base"]["status"].startswith("refused")
    }


def grows_too_fast(verb, outcomes, size):
    base = figure(outcomes.get("base"), "seconds")
    larger = figure(outcomes.get(size), "seconds")
    if base is None or larger is None:
        return size in outcomes and outcomes[size]["status"].startswith("timed out")
    return larger > max(SLACK * growth_of_job(verb, size) * base, NEGLIGIBLE_SECONDS)


def tables(results):
    rows = []
    for case, outcomes in results.items():
        _, verb = case.split(": ")
        too_fast = [size for size in SIZES if grows_too_fast(verb, outcomes, size)]
        times = {size: time_cell(outcomes.get(size)) for size in SIZES}
        rows.append({"Verb": case} | times | {"Outgrows its job": ", ".join(too_fast)})
    yield table(rows)
    yield f"{sum(bool(row['Outgrows its job']) for row in rows)} of {len(rows)} outgrow their job."
