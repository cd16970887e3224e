"""Mixed models, from a frame to fixed effects and errors, against lme4, glmmTMB, gpboost and glmm; and their verbs."""

import json

import numpy as np

from ..checks import check_agreement
from ..groups import GROUPED
from ..processes import ROOT, PythonContender, RContender, measure, skipped
from ..report import FASTEST_PEER, figure, megabytes, race_cells, speedup, table, time_cell
from ..storage import stored

VERB_CASES = {
    f"{verb}-{name}": (verb, name) for verb in ("confint", "drop1", "predict") for name in ("small", "slope", "crossed")
}
CASES = [*GROUPED, *VERB_CASES]
PYTHON_PEERS = ["glmm", "gpboost"]
R_PEERS = ["glmer", "glmmTMB"]
CONTENDERS = ["poisreg", *PYTHON_PEERS, *R_PEERS]
OPTIONS = {
    "--scale": {"type": float, "default": 1.0, "help": "this share of the large workloads' rows and groups"},
    "--reuse-r": {"action": "store_true", "help": "take R's outcomes from an earlier run, where there are any"},
}

LARGE = ["intercept", "slope", "nested", "crossed", "negbin"]
UNSCALED = ["tiny", "small"]
TARGETS = {"tiny": [(["glmer"], 5)]} | {name: [(PYTHON_PEERS, 3), (R_PEERS, 50)] for name in LARGE}

R_OUTCOMES = ROOT / "build" / "bench" / "mixed-r"
# Enough to load a package. So R fits a large workload only once, and no process starts with the memory for it.
WARM_UP_ROWS = 250
TIMEOUT = 240

# The largest gaps allowed: of an estimate in standard errors, and of an error relatively. glmer and gpboost stop short
# of the maximum at their default settings, and their times still count.
AT_MAXIMUM = (0.02, 0.01)
NEAR_MAXIMUM = (0.5, 0.1)
REACH_MAXIMUM = ["glmmTMB", "glmm", "poisreg"]  # the first of these that finishes is the reference


def reason_to_skip(name, grouped, verb):
    if verb and name in PYTHON_PEERS:
        return "only its fits are raced"
    if verb and name in R_PEERS and grouped.workload.name not in UNSCALED:
        return "R's verbs are timed on the small workload"
    if verb == "predict" and name == "glmer":
        return "its errors take the variances as known"
    if name == "gpboost" and grouped.has_slope:
        return "it has no correlated slopes"
    if name == "glmer" and grouped.workload.name == "50-columns":
        return "its search uses no derivatives, and has 52 parameters here"
    return None


def attempt(name, grouped, verb, folder, reuse_r):
    if reason := reason_to_skip(name, grouped, verb):
        return skipped(reason)
    workload = grouped.workload
    options = {"formula": grouped.formula} | ({"verb": verb} if verb else {})
    if name not in R_PEERS:
        ours = "our_verb" if verb else "ours"
        contender = PythonContender(name, f"mixed:{ours if name == 'poisreg' else name}", options)
        return measure(contender, workload, folder, TIMEOUT, WARM_UP_ROWS)

    path = R_OUTCOMES / f"{verb or 'fit'}-{workload.name}-{workload.rows}-{name}.json"
    if reuse_r and path.exists():
        return json.loads(path.read_text())
    outcome = measure(RContender(name, "mixed.R", name, options), workload, folder, TIMEOUT, WARM_UP_ROWS)
    if not outcome["status"].startswith(("skipped", "crashed")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(outcome))
    return outcome


def check_maximum(outcomes):
    """Note how far each fit is from the reference, and mark those that are too far."""
    finished = {name: outcome for name, outcome in outcomes.items() if outcome["status"] == "ok"}
    reference = next((name for name in REACH_MAXIMUM if name in finished), None)
    if reference is None:
        return outcomes
    estimates, errors = (np.array(finished[reference]["answer"][key], float) for key in ("estimates", "errors"))
    for name, outcome in finished.items():
        distance = np.max(np.abs(np.array(outcome["answer"]["estimates"], float) - estimates) / errors)
        error_gap = np.max(np.abs(np.array(outcome["answer"]["errors"], float) / errors - 1))
        outcome["gap"] = "reference" if name == reference else f"{distance:.3f} SE, {error_gap:.2%}"
        most_distance, most_error_gap = AT_MAXIMUM if name == "poisreg" else NEAR_MAXIMUM
        if not (distance <= most_distance and error_gap <= most_error_gap):  # a NaN fails too
            outcome["status"] = f"wrong: {outcome['gap']} off, against {reference}"
    return outcomes


def race(case, contenders, scale, reuse_r):
    verb, name = VERB_CASES.get(case, (None, case))
    grouped = GROUPED[name] if name in UNSCALED else GROUPED[name].scaled(scale)
    with stored(grouped.workload, grouped.write) as folder:
        outcomes = {contender: attempt(contender, grouped, verb, folder, reuse_r) for contender in contenders}
    return check_agreement(outcomes) if verb else check_maximum(outcomes)


def run(cases, contenders, scale, reuse_r):
    return {case: race(case, contenders, scale, reuse_r) for case in cases}


def by_contender(title, results, cell):
    return table(
        {title: case} | {name: cell(outcome) for name, outcome in outcomes.items()}
        for case, outcomes in results.items()
    )


def memory_cell(outcome):
    peak = figure(outcome, "peak_mb")
    return "-" if peak is None else f"{megabytes(peak)} (+{outcome['extra_mb']:,.0f})"


def verb_row(case, results):
    _, name = VERB_CASES[case]
    outcomes = results[case]
    fits_per_call = speedup({"poisreg": results.get(name, {}).get("poisreg"), "verb": outcomes.get("poisreg")}, "verb")
    times = {contender: time_cell(outcomes.get(contender)) for contender in ["poisreg", *R_PEERS]}
    return {"Verb": case} | times | {"In fits of poisreg": f"{fits_per_call:.1f}" if fits_per_call else "-"}


def tables(results):
    fits = {case: outcomes for case, outcomes in results.items() if case in GROUPED}
    yield by_contender("Time", fits, time_cell)
    yield by_contender("Peak memory (and its rise)", fits, memory_cell)
    yield by_contender("Gap in estimates and errors", fits, lambda outcome: outcome.get("gap", "-"))
    yield table(
        {"Workload": case}
        | race_cells({name: outcomes[name] for name in outcomes.keys() & {"poisreg", *peers}}, FASTEST_PEER, target)
        for case, outcomes in fits.items()
        for peers, target in TARGETS.get(case, [])
    )
    yield table(verb_row(case, results) for case in results if case in VERB_CASES)
