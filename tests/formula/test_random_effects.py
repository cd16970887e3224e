"""A bar in brackets is lme4's random effect, and never a logical or."""

import numpy as np
import pytest

from poisreg import FormulaError, datasets, glm, glm_nb, glmer, hurdle, lm, model_matrix
from poisreg.formula.formula import read_formula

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


def written(formula):
    """Its terms, each random one spelt out."""
    return formula.parts[0].simplified().label


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("(1 | g) + x", "x + (1 | g)"),
        ("x + (1 | a/b/c)", "x + (1 | c:b:a) + (1 | b:a) + (1 | a)"),
        ("x + (1 | a * b)", "x + (1 | a) + (1 | b) + (1 | a:b)"),
        ("x + (x | a:b) + (1 + x | b:a)", "x + (x | a:b)"),
        ("x + (0 + x | g)", "x + (0 + x | g)"),
        ("x + (1 | g) - 1", "x + (1 | g) - 1"),
        ("x + (1 | g) + (1 | a) - (1 | g)", "x + (1 | a)"),
        (". + (1 | g)", "x + a + b + c + (1 | g)"),
        (". - c + (x | a/b)", "x + g + (x | b:a) + (x | a)"),
    ],
)
def test_random_terms_expand(right, terms):
    assert written(read_formula(f"y ~ {right}", list("yxabcg"))) == terms


@pytest.mark.parametrize(
    ("change", "terms"),
    [
        (". - x", "z + (x | g) + (1 | b:a) + (1 | a)"),
        (". - (1 + x | g) + (1 | g)", "x + z + (1 | b:a) + (1 | a) + (1 | g)"),
        (". - (1 | a:b)", "x + z + (x | g) + (1 | a)"),
        (". - (1 | a/b) - 1", "x + z + (x | g) - 1"),
        (".^2", "x + z + x:z + (x | g) + (1 | b:a) + (1 | a)"),
        (". * h", "x + z + h + x:h + z:h + (x | g) + (1 | b:a) + (1 | a)"),
    ],
)
def test_an_update_treats_them_as_terms_that_never_interact(change, terms):
    formula = read_formula("y ~ x + z + (x | g) + (1 | a/b)", [])
    assert formula.updated(f". ~ {change}").text == f"y ~ {terms}"


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("x + 1 | g", "A random effect stands in brackets"),
        ("(g | 1)", "the groups come after the bar"),
        ("(0 | g)", "has no effect"),
        ("(1 | a | b)", "has one bar"),
        ("x * (1 | g)", r"cannot take part in \*.*x \+ \(x \| g\)"),
        ("(x + (1 | g)):z", "cannot take part in :"),
        ("((1 | a) | b)", "another random term"),
        ("(offset(t) | g)", "an offset"),
    ],
)
def test_faulty_random_terms_are_refused(right, message):
    with pytest.raises(FormulaError, match=message):
        read_formula(f"y ~ {right}", [])


def test_the_groups_cannot_be_their_own_effects():
    with pytest.raises(FormulaError, match="both sides of the bar"):
        glmer("y ~ trt + (subject | subject)", DATA, "poisson")


@pytest.mark.parametrize("groups", ["poly(age, 2)", "subject:poly(age, 2)"])
def test_groups_of_several_columns_are_refused_by_name(groups):
    with pytest.raises(FormulaError, match=r"poly\(age, 2\) has 2 columns, so it cannot label groups"):
        glmer(f"y ~ trt + (1 | {groups})", DATA, "poisson")


@pytest.mark.parametrize(
    ("right", "parts", "change", "message"),
    [
        ("x + (x || g)", 1, ". - (0 + x | g)", r"no term \(0 \+ x \| g\) to take out. It has \(x \|\| g\)\."),
        ("x + (1 | a/b)", 1, ". - (1 | b)", r"no term \(1 \| b\).*It has \(1 \| b:a\), \(1 \| a\)\."),
        ("x", 1, ". - (1 | g)", "It has no random terms"),
        ("x + (1 | g) | z", 2, ". - (1 | h)", r"The formula has no term \(1 \| h\).*It has \(1 \| g\)"),
        ("x + (1 | g) | z", 2, ". | . - (1 | g)", r"That part of the formula has no term \(1 \| g\)"),
    ],
)
def test_an_update_cannot_take_out_a_random_term_that_is_not_there(right, parts, change, message):
    with pytest.raises(FormulaError, match=message):
        read_formula(f"y ~ {right}", [], parts).updated(f". ~ {change}")


def test_an_update_finds_a_random_term_in_either_part_and_in_another_spelling():
    formula = read_formula("y ~ x + (x | a:b) | z", [], parts=2)
    assert formula.updated(". ~ . - (1 + x | b:a)").text == "y ~ x | z"
