"""What follows a fit, and the other count models, against R on 50,000 and on 200 rows."""

from ..checks import check_agreement
from ..processes import PythonContender, RContender, measure
from ..report import race_cells, table
from ..storage import stored
from ..workloads import Workload

LARGE, SMALL = 50_000, 200
MODEL_RESPONSES = {"glm_nb": "negbin", "zeroinfl": "inflated", "hurdle": "inflated"}
TARGETS_WHEN_LARGE = {
    **dict.fromkeys(["anova", "drop1", "confint", "step", *MODEL_RESPONSES], 10),
    **dict.fromkeys(["robust", "cluster", "influence", "predict"], 3),
}
CASES = TARGETS_WHEN_LARGE
CONTENDERS = ["poisreg", "R"]


def case_name(verb, rows):
    return f"{verb} ({rows:,} rows)"


def race(verb, rows, contenders):
    workload = Workload(case_name(verb, rows), rows, 5, (4, 7), MODEL_RESPONSES.get(verb, "poisson"))
    adapter = "verbs:model" if verb in MODEL_RESPONSES else "verbs:method"
    sides = {
        "poisreg": PythonContender("poisreg", adapter, {"verb": verb}),
        "R": RContender("R", "verbs.R", verb),
    }
    with stored(workload) as folder:
        return check_agreement({name: measure(sides[name], workload, folder) for name in contenders})


def run(cases, contenders):
    return {case_name(verb, rows): race(verb, rows, contenders) for rows in (LARGE, SMALL) for verb in cases}


def tables(results):
    targets = {case_name(verb, LARGE): target for verb, target in TARGETS_WHEN_LARGE.items()}
    yield table({"Verb": case} | race_cells(outcomes, "R", targets.get(case, 1)) for case, outcomes in results.items())
