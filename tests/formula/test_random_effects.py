"""A bar in brackets is lme4's random effect, and never a logical or."""

import numpy as np
import pytest

from poisreg import FormulaError, datasets, glm, glm_nb, hurdle, lm, model_matrix

DATA = datasets.load("quine").rename(columns={"Days": "y", "Sex": "trt", "Age": "subject"})
DATA = DATA.assign(age=np.arange(len(DATA)) % 50, period=np.arange(len(DATA)) % 4)
REFUSAL = r"random effect.*glmer"


def poisson(formula, data):
    return glm(formula, data, "poisson")


@pytest.mark.parametrize("model", [poisson, lm, glm_nb, model_matrix])
@pytest.mark.parametrize(
    "terms",
    [
        "trt + (1 | subject)",
        "(age || subject)",
        "(0 + age | subject:period)",
        "((1 | subject/period))",
    ],
)
def test_a_model_without_random_effects_refuses_it(model, terms):
    with pytest.raises(FormulaError, match=REFUSAL):
        model(f"y ~ {terms}", DATA)


@pytest.mark.parametrize("verb", ["update", "add1", "step"])
def test_it_cannot_be_added_later(verb):
    with pytest.raises(FormulaError, match=REFUSAL):
        getattr(poisson("y ~ trt", DATA), verb)("~ . + (1 | subject)")


def test_two_parts_and_a_logical_or_survive_an_update():
    fit = hurdle("y ~ I(age > 30 | period == 1) | trt", DATA).update(". ~ . + Eth | .")
    either = np.asarray((DATA.age > 30) | (DATA.period == 1), float)
    by_hand = hurdle("y ~ either + Eth | trt", DATA.assign(either=either))
    np.testing.assert_allclose(fit.coef, by_hand.coef)
