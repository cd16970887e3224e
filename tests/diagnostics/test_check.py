"""`check()` and the tests of fit on a few draws of the simulation study's designs, and the advice that follows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import poisreg as pr
from tests.studies.designs import CORRECT, FAULTY, glm_of, negative_binomial, problems, regression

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


def test_a_theta_that_is_given_too_large_does_not_pass_for_excess_zeros():
    random = np.random.default_rng(8)
    design = regression(glm_of(pr.negative_binomial(20)), negative_binomial(1.0), 300, (1.5, 0.3))
    zeros = [findings(design(random)).loc["Excess zeros"] for _ in range(20)]
    assert all("at its dispersion" in finding.text for finding in zeros)
    assert sum(finding.is_problem for finding in zeros) <= 2


def test_the_zeros_of_a_quasi_poisson_fit_name_their_distribution():
    assert "negative binomial" in findings(pr.glm("y ~ x", DATA, "quasipoisson")).text["Excess zeros"]
    underdispersed = pr.glm("y ~ 1", {"y": [0, 1, 1, 1, 2, 2] * 5}, "quasipoisson")
    assert "Poisson" in findings(underdispersed).text["Excess zeros"]
    assert "Poisson" in str(underdispersed.zero_test())


def test_beside_a_fitted_theta_the_errors_are_not_said_to_be_off_one_way():
    assert "too small or too large" in findings(pr.glm_nb("y ~ x", DATA, exposure="t")).text["Underdispersion"]
    at_boundary = pr.glm_nb("y ~ 1", {"y": [4, 5, 6] * 20})
    assert findings(at_boundary).text["Underdispersion"].endswith("the standard errors are too large.")


@pytest.mark.parametrize("intercept", ["1", "0"])
def test_a_column_with_two_values_has_no_curve_to_miss(intercept):
    data = DATA.assign(dose=[10, 25] * 100)
    assert "Curvature" not in findings(pr.glm(f"y ~ {intercept} + dose", data, "poisson")).index
    assert "dose" not in findings(pr.glm(f"y ~ {intercept} + dose + x", data, "poisson")).text["Curvature"]
