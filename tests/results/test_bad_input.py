"""Every model refuses bad input with a message that names the cause."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import poisreg
from poisreg import PoisregError, datasets, glm

MODELS = {name: getattr(poisreg, name) for name in ("lm", "glm_nb", "zeroinfl", "hurdle", "zerotrunc")}
MODELS["glm"] = partial(glm, family="poisson")
DATA = pd.DataFrame(
    {"y": [1, 3, 2, 6, 7, 9], "width": [0.0, 1, 2, 3, 4, 5], "g": list("ababab"), "gone": np.nan, "one": "a"},
    index=list("uvwxyz"),
)


def assert_refused(attempt, *phrases):
    with pytest.raises(PoisregError) as caught:
        attempt()
    for phrase in phrases:
        assert phrase in str(caught.value)


@pytest.mark.parametrize(
    ("formula", "options", "phrases"),
    [
        ("y ~ widht", {}, ["widht is not a column", "Did you mean 'width'"]),
        ("Y ~ width", {}, ["Did you mean 'y'"]),
        ("y ~ data.width", {}, ["name alone: width"]),
        ("y ~ data$width", {}, ["name alone"]),
        ("y ~ data['width']", {}, ["without brackets"]),
        ("y ~ sqr(width)", {}, ["sqr()", "Did you mean 'sqrt'"]),
        ("y ~ ln(width)", {}, ["Did you mean 'log'"]),
        ("y ~ log()", {}, ["log()", "missing"]),
        ("y ~ poly(width, degre2 = 2)", {}, ["no argument degre2"]),
        ("y ~ poly(width, 6)", {}, ["distinct values"]),
        ("y ~ poly(width, 1.5)", {}, ["whole number"]),
        ("y ~ I(width > 'a')", {}, ['width > "a"', "numbers are needed"]),
        ("y ~ log(width).mean()", {}, ["no methods"]),
        ("y ~ relevel(g, c('a', 'b'))", {}, ["must be one value"]),
        ("y ~ ns(width, Boundary.knots = 1)", {}, ["two numbers"]),
        ("y ~ log(g)", {}, ["g holds text"]),
        ("y ~ relevel(g, 'c')", {}, ["'c' is not a level of g"]),
        ("y ~ I(width * c(1, 2))", {}, ["lengths 2 and 6"]),
        ("y ~ 2 * width", {}, ["I(2 * x)"]),
        ("y ~ 'width'", {}, ["text, not a term"]),
        ("y = width", {}, ["~ between its sides"]),
        ("y", {}, ["needs a ~"]),
        ("", {}, ["y ~ x"]),
        ("~ width", {}, ["no response"]),
        ("y ~ width +", {}, ["ends where"]),
        ("y ~ log(width", {}, ["closing ) is missing"]),
        ("y ~ my width", {}, ["backticks"]),
        ("y ~ width, g", {}, ["Join terms with +"]),
        ("y ~ width + * g", {}, ["character 13", "y ~ width + * g\n              ^"]),
        ("y ~ log(width)", {}, ["log(width) is infinite in row u", "log1p"]),
        ("y ~ I(1/width)", {}, ["infinite in row u"]),
        ("I(y/width) ~ g", {}, ["infinite in row u"]),
        ("y ~ one", {}, ["one has only one level", "'a'"]),
        ("y ~ g", {"subset": "g == 'a'"}, ["g has only one level"]),
        ("y ~ gone", {}, ["No rows are left", "gone in 6"]),
        ("y ~ width", {"subset": "width > 9"}, ["No rows are left", "subset"]),
        ("y ~ width", {"subset": [0, 1, 2, 3, 4, 5]}, ["true or false"]),
        ("y ~ width", {"subset": [0, 1, 2]}, ["subset", "3 values"]),
        ("y ~ width", {"subset": "g = 'a'"}, ["=="]),
        ("y ~ width", {"weights": "width - 1"}, ["negative in row u"]),
        ("y ~ width", {"weights": "1/width"}, ["infinite in row u"]),
        ("y ~ width", {"weights": "g"}, ["g holds text"]),
        ("y ~ width", {"weights": [1, 2]}, ["weights", "2 values", "6 rows"]),
        ("y ~ width", {"weights": np.ones((6, 2))}, ["weights", "2 columns"]),
        ("y ~ width", {"offset": np.ones((6, 2))}, ["offset", "2 columns"]),
        ("y ~ width", {"weights": len}, ["weights must be a column"]),
        ("y ~ width", {"weights": np.zeros(6)}, ["No rows are left", "zero weight"]),
        ("y ~ g", {"offset": "log(width - 0.5)"}, ["row u", "cannot be negative"]),
        ("y ~ g", {"offset": "log(width)"}, ["row u", "zero exposure"]),
        ("y ~ gone", {"na_action": "fail"}, ["gone is missing in rows u, v, w, x, y and 1 more"]),
        ("y ~ g", {"na_action": "drop"}, ["'omit', 'exclude', 'fail'"]),
        ("y ~ g", {"contrasts": {"g": "contr.summ"}}, ["Did you mean 'contr.sum'"]),
        ("y ~ g", {"contrasts": {"g": np.eye(3)}}, ["3 rows", "2 levels"]),
        ("y ~ width", {"contrasts": {"width": "sum"}}, ["factor(width)"]),
        ("y ~ g", {"weight": "width"}, ["Did you mean 'weights'"]),
        ("y ~ g", {"env": [1]}, ["env must be a dict"]),
        ("g ~ width", {}, ["g holds text"]),
        ("cbind(y, y) ~ width", {}, ["2 columns", "binomial"]),
    ],
)
def test_bad_request(formula, options, phrases):
    for model in MODELS.values():
        assert_refused(partial(model, formula, DATA, **options), *phrases)


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        (DATA[:0], "no rows"),
        ("crabs.csv", "pd.read_csv"),
        (None, "not NoneType"),
        (np.ones((3, 2)), "not ndarray"),
        (DATA.y, "not Series"),
        (pl.LazyFrame({"y": [1]}), ".collect()"),
        ({"y": [1, 2, 3], "width": [1, 2]}, "y has 3, width has 2"),
        ({"y": [1, 2], "width": [[1], [2, 3]]}, "single value"),
        ({"y": [1, 2], "width": [1j, 2j]}, "complex"),
        ({"y": [1, 2], "width": {1, 2}}, "column of values"),
        (DATA.set_index("width"), "reset_index"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data(data, phrase):
    for model in MODELS.values():
        assert_refused(partial(model, "y ~ width", data), phrase)


@pytest.mark.parametrize("model", sorted(MODELS.keys() - {"lm"}))
def test_negative_count(model):
    assert_refused(partial(MODELS[model], "I(y - 2) ~ width", DATA), "negative in row u")


@pytest.mark.parametrize(
    ("formula", "family", "phrase"),
    [
        ("y ~ g", "binomial", "between 0 and 1"),
        ("cbind(y, 5 - y) ~ g", "binomial", "negative in rows x, y, z"),
        ("one ~ g", "binomial", "needs two"),
        ("width ~ g", "Gamma", "zero in row u"),
        ("width ~ g", "inverse.gaussian", "positive"),
    ],
)
def test_response_outside_the_family(formula, family, phrase):
    assert_refused(partial(glm, formula, DATA, family), phrase)


def test_zero_in_a_truncated_model():
    assert_refused(partial(poisreg.zerotrunc, "width ~ g", DATA), "zero in row u", 'subset="width > 0"')


@pytest.mark.parametrize("model", ["glm", "lm", "glm_nb", "zerotrunc"])
def test_two_parts_point_to_their_models(model):
    assert_refused(partial(MODELS[model], "y ~ width | g", DATA), "zeroinfl", "hurdle")


@pytest.mark.parametrize("model", MODELS)
def test_bad_new_data(model):
    fit = MODELS[model]("Sa ~ log(W) + S", datasets.load("crabs"), subset="Sa > 0" if model == "zerotrunc" else None)
    assert_refused(partial(fit.predict, {"w": 25, "S": 1}), "W is not a column", "Did you mean 'w'")
    assert_refused(partial(fit.predict, {"W": 25, "S": 7}), "S has new levels", "'7'")
    assert_refused(partial(fit.predict, {"W": "wide", "S": 1}), "W holds text", "'wide'")
    assert_refused(partial(fit.predict, {"W": [25, 0], "S": 1}), "infinite in row 1")
    assert_refused(partial(fit.predict, {"W": [25, 26], "S": [1, 2, 3]}), "differ in length")
    assert_refused(partial(fit.predict, {"W": np.ones((2, 2)), "S": 1}), "W has 2 columns")
    assert_refused(partial(fit.predict, [25, 1]), "not list")
    assert list(fit.predict({"W": [25, None, 25], "S": [1, 1, None]}).isna()) == [False, True, True]
    assert fit.predict({"W": [], "S": []}).empty
