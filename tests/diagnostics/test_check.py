"""`check()` and the tests of fit on a few draws of the simulation study's designs, and the advice that follows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import poisreg as pr
from tests.studies.designs import CORRECT, FAULTY, problems

pytestmark = pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")

random = np.random.default_rng(4)
DATA = pd.DataFrame({"x": random.normal(size=200), "g": list("ab") * 100, "t": random.lognormal(0, 0.5, 200)})
DATA["y"] = random.poisson(DATA.t * np.exp(1.5 + 0.3 * DATA.x) * random.gamma(20, 1 / 20, 200))
DATA["y"] *= random.random(200) > 0.3


def findings(fit):
    return fit.check().table.set_index("topic")


def test_correct_models_are_seldom_flagged():
    random = np.random.default_rng(1)
    assert np.mean([bool(problems(design(random))) for design, _ in CORRECT.values() for _ in range(4)]) <= 0.1


@pytest.mark.parametrize("name", ["3 by 3 table", "a level for each pair", "rare events", "glm_nb, 80 rows"])
def test_p_values_are_uniform_on_awkward_designs(name):
    random = np.random.default_rng(2)
    design, tests = CORRECT[name]
    fits = [design(random) for _ in range(60)]
    for test in tests:
        assert stats.kstest([getattr(fit, test)().p_value for fit in fits], "uniform").pvalue > 0.01


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_found(name):
    random = np.random.default_rng(3)
    design, topic = FAULTY[name]
    assert sum(topic in problems(design(random)) for _ in range(3)) >= 2


def test_overdispersion_alone_is_neither_a_curve_nor_an_outlier():
    random = np.random.default_rng(5)
    x = random.normal(size=(30, 200))
    fits = [pr.glm("y ~ x", {"x": row, "y": random.poisson(random.gamma(1, np.exp(1 + row)))}, "poisson") for row in x]
    assert np.mean([bool({"Curvature", "Influential rows"} & set(problems(fit))) for fit in fits]) <= 0.1


def test_an_outlier_among_zeros_and_ones_is_named():
    y = np.repeat([0, 1], 20)
    y[[3, 18, 21]] = 1, 1, 0
    finding = findings(pr.glm("y ~ x", {"x": range(40), "y": y}, "binomial")).loc["Influential rows"]
    assert finding.is_problem
    assert finding.text.startswith("Row 3 ")


def test_the_advice_for_a_curve_far_from_zero_mends_it():
    years = np.arange(1990, 2020).repeat(3)
    counts = np.random.default_rng(6).poisson(np.exp(3 - (years - 2005) ** 2 / 150))
    fit = pr.glm("y ~ year", {"year": years, "y": counts}, "poisson")
    assert not problems(eval(findings(fit).next_call["Curvature"]))


def test_only_severe_collinearity_is_a_problem():
    noise = np.random.default_rng(7).normal(size=200)
    for size, is_problem in ((0.25, False), (0.01, True)):
        fit = pr.glm_nb("y ~ x + z", DATA.assign(z=DATA.x + size * noise))
        assert findings(fit).is_problem["Collinearity"] == is_problem


@pytest.mark.parametrize(
    ("call", "topic", "advice"),
    [
        (
            'glm("y ~ g", data, "poisson", contrasts={"g": "sum"}, subset="x > -1", exposure="t")',
            "Overdispersion",
            'glm_nb("y ~ g", data, exposure="t", subset="x > -1", contrasts={"g": "contr.sum"})',
        ),
        ('glm("y / t ~ x", data, "poisson", weights="t")', "Overdispersion", 'fit.update(family="quasipoisson")'),
        ('glm("y ~ g", data, "poisson", exposure=data.t)', "Overdispersion", 'fit.update(family="quasipoisson")'),
        (
            'glm("y ~ g", data, poisson("identity"), exposure="t")',
            "Overdispersion",
            'fit.update(family=quasipoisson("identity"))',
        ),
        ('glm("I(y * 1.7) ~ x", data, "poisson")', "Overdispersion", 'fit.summary(vcov="HC1")'),
        ('glm("y ~ g", data, poisson("sqrt"))', "Excess zeros", "fit.count_table()"),
        (
            'glm("y ~ x + offset(log(t))", data, "quasipoisson")',
            "Excess zeros",
            'hurdle("y ~ x + offset(log(t)) | x + I(log(t))", data, dist="negbin")',
        ),
    ],
)
def test_advice_keeps_the_model_and_runs_as_written(call, topic, advice):
    names = vars(pr) | {"data": DATA}
    fit = eval(call, names)
    next_calls = findings(fit).next_call
    assert next_calls[topic] == advice
    for next_call in filter(None, next_calls):
        eval(next_call, names | {"fit": fit})
