"""Two ways to write one mixed model give one fit."""

import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_allclose

from poisreg import binomial, glmer, glmer_nb, hurdle, lmer, negative_binomial, poisson, zeroinfl, zerotrunc
from tests.r.grouped import grouped

DATA = grouped()
CLOSE = 1e-4  # in standard errors, or relatively: the search stops about this near to the maximum

# Each takes the right side of a formula.
MODELS = {
    "poisson": lambda terms, data, **options: glmer(f"y ~ {terms}", data, "poisson", **options),
    "sqrt": lambda terms, data, **options: glmer(f"y + 9 ~ {terms}", data, poisson("sqrt"), **options),
    "probit": lambda terms, data, **options: glmer(
        f"cbind(yes, n - yes) ~ {terms}", data, binomial("probit"), **options
    ),
    "negbin": lambda terms, data, **options: glmer_nb(f"y + over ~ {terms}", data, **options),
    "zeroinfl": lambda terms, data, **options: zeroinfl(f"zi ~ {terms} | z", data, **options),
    "hurdle": lambda terms, data, **options: hurdle(f"zi ~ {terms} | z + (1 | site)", data, **options),
    "zerotrunc": lambda terms, data, **options: zerotrunc(f"y + 1 ~ {terms}", data, **options),
    "ml": lambda terms, data, **options: lmer(f"level ~ {terms}", data, reml=False, **options),
    "reml": lambda terms, data, **options: lmer(f"level ~ {terms}", data, **options),
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def some_models(names):
    return pytest.mark.parametrize("model", [MODELS[name] for name in names.split()], ids=names.split())


def sds(fit):
    table = fit.varcorr().table
    return np.sort(table.loc[table["var2"].isna(), "sdcor"])


def assert_same_fit(one, other):
    assert one.loglik == pytest.approx(other.loglik, abs=1e-6)
    assert_allclose((one.coef - other.coef) / one.std_errors, 0, atol=10 * CLOSE)
    assert_allclose(one.std_errors, other.std_errors[one.coef.index], rtol=10 * CLOSE)
    assert_allclose(sds(one), sds(other), rtol=10 * CLOSE)


# Weights and exposures


@some_models("poisson sqrt probit negbin zeroinfl hurdle zerotrunc")
@pytest.mark.parametrize("terms", ["x + (x | site)", "x + (1 | site) + (1 | observer)"])
def test_a_weight_is_so_many_copies_of_the_row(model, terms):
    assert_same_fit(model(terms, DATA, weights="w"), model(terms, DATA.loc[DATA.index.repeat(DATA.w)]))


def test_so_it_is_under_quadrature():
    model = MODELS["negbin"]
    copies = DATA.loc[DATA.index.repeat(DATA.w)]
    assert_same_fit(model("x + (1 | site)", DATA, weights="w", nagq=7), model("x + (1 | site)", copies, nagq=7))


@each_model
def test_a_weight_of_zero_takes_out_the_row_and_an_empty_group(model):
    is_kept = (DATA.u > 0.8) & (DATA.site != "s20")
    weighted = model("x + (1 | site)", DATA, weights=is_kept.astype(float))
    assert_same_fit(weighted, model("x + (1 | site)", DATA[is_kept]))
    assert "s20" not in set(weighted.ranef()["level"])


@some_models("ml reml")
def test_the_unit_of_a_precision_weight_changes_sigma_alone(model):
    fit = model("x + (x | site)", DATA, weights="v")
    scaled = model("x + (x | site)", DATA, weights="v * 1e6")
    assert_allclose(scaled.summary().coefficients, fit.summary().coefficients, rtol=100 * CLOSE, atol=1e-12)
    assert_allclose(scaled.varcorr().table["sdcor"], fit.varcorr().table["sdcor"] * [1, 1, 1, 1000], rtol=10 * CLOSE)


@pytest.mark.parametrize("link", ["log", "sqrt", "identity"])
def test_counts_may_be_added_up_within_groups_with_their_exposures(link):
    totals = DATA.assign(rows=1).groupby(["site", "h"], as_index=False, observed=True)[["many", "rows"]].sum()
    of_rows = glmer("many ~ h + (1 | site)", DATA, poisson(link))
    of_totals = glmer("many ~ h + (1 | site)", totals, poisson(link), exposure="rows")
    assert_allclose(of_totals.tidy()[["estimate", "std_error"]], of_rows.tidy()[["estimate", "std_error"]], rtol=1e-3)
    assert_allclose(sds(of_totals), sds(of_rows), rtol=10 * CLOSE)


def test_trials_may_be_added_up_within_groups():
    totals = DATA.assign(rows=1).groupby(["site", "h"], as_index=False, observed=True)[["hit", "rows"]].sum()
    of_rows = glmer("hit ~ h + (1 | site)", DATA, "binomial")
    of_totals = glmer("cbind(hit, rows - hit) ~ h + (1 | site)", totals, "binomial")
    assert_allclose(of_totals.tidy()[["estimate", "std_error"]], of_rows.tidy()[["estimate", "std_error"]], rtol=1e-3)


# Units and origins


@each_model
@pytest.mark.parametrize("bar", ["|", "||"])
@pytest.mark.parametrize("unit", [1e-6, 1000])
def test_the_unit_of_a_predictor_scales_its_effects(model, bar, unit):
    fit = model(f"x + (x {bar} site)", DATA)
    scaled = model(f"x + (x {bar} site)", DATA.assign(x=DATA.x * unit))
    assert_allclose(scaled.fitted, fit.fitted, rtol=10 * CLOSE)
    assert scaled.coef.iloc[1] * unit == pytest.approx(fit.coef.iloc[1], rel=10 * CLOSE)
    assert scaled.std_errors.iloc[1] * unit == pytest.approx(fit.std_errors.iloc[1], rel=10 * CLOSE)
    assert scaled.varcorr().table["sdcor"][1] * unit == pytest.approx(fit.varcorr().table["sdcor"][1], rel=10 * CLOSE)


@each_model
@pytest.mark.parametrize("terms", ["x + (1 | site)", "x + (x | site)", "x * h + (x | site) + (1 | observer)"])
def test_calendar_years_give_the_fit_of_centred_ones(model, terms):
    fit = model(terms, DATA)
    in_years = model(terms, DATA.assign(x=DATA.x + 2015))
    assert in_years.loglik == pytest.approx(fit.loglik, abs=1e-6)
    assert in_years.std_errors.iloc[1] == pytest.approx(fit.std_errors.iloc[1], rel=10 * CLOSE)
    assert_allclose(in_years.predict(se_fit=True), fit.predict(se_fit=True), rtol=10 * CLOSE, atol=CLOSE)
    assert not in_years.is_singular


@some_models("poisson reml")
def test_calendar_years_leave_the_intervals_of_a_slope_alone(model):
    fit = model("x + (x | site)", DATA)
    in_years = model("x + (x | site)", DATA.assign(x=DATA.x + 2015))
    assert_allclose(in_years.confint().loc["x"], fit.confint().loc["x"], rtol=10 * CLOSE)
    one, other = (each.varcorr(conf_int=True).table.loc[1, ["conf_low", "conf_high"]] for each in (fit, in_years))
    assert_allclose(other.astype(float), one.astype(float), rtol=10 * CLOSE)


@pytest.mark.parametrize(("unit", "origin"), [(1e-8, 0), (1e8, 0), (1, 1e7)])
def test_the_unit_and_origin_of_a_measurement_leave_its_tests_alone(unit, origin):
    fit = lmer("level ~ x * soil + (x | site)", DATA)
    changed = lmer(fit.formula, DATA.assign(level=DATA.level * unit + origin))
    tests = ["DenDF", "F value"]
    assert_allclose(changed.anova().table[tests], fit.anova().table[tests], rtol=10 * CLOSE)
    assert_allclose(sds(changed) / unit, sds(fit), rtol=10 * CLOSE)


@some_models("poisson negbin zeroinfl")
def test_the_unit_of_an_exposure_moves_the_intercept(model):
    fit = model("x + (x | site)", DATA, exposure="t")
    in_seconds = model("x + (x | site)", DATA, exposure="t * 3e7")
    assert in_seconds.coef.iloc[0] + np.log(3e7) == pytest.approx(fit.coef.iloc[0], abs=CLOSE)
    assert in_seconds.loglik == pytest.approx(fit.loglik, abs=1e-6)


# Order


@each_model
def test_the_order_of_the_rows_does_not_matter(model):
    terms = "x + (x | site) + (1 | observer) + (1 | site:plot)"
    fit = model(terms, DATA)
    shuffled = model(terms, DATA.sample(frac=1, random_state=1))
    assert_same_fit(fit, shuffled)
    assert_allclose(shuffled.fitted.sort_index(), fit.fitted, rtol=10 * CLOSE)
    pd.testing.assert_frame_equal(shuffled.ranef(), fit.ranef(), atol=10 * CLOSE)


@some_models("poisson negbin reml")
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x + h + (1 | site) + (1 | observer)", "(1 | observer) + h + (1 | site) + x"),
        ("x + (1 | site/plot)", "x + (1 | site) + (1 | site:plot)"),
        ("x + (1 | site/plot)", "x + (1 | site) + (1 | paste(plot, site))"),
        ("x + (1 | site/plot)", "x + (1 | plot %in% site) + (1 | site)"),
        ("x + (1 | site/g/h)", "x + (1 | site) + (1 | site:g) + (1 | h:g:site)"),
        ("x + (x | site)", "x + (1 + x | site)"),
        ("x + (x || site)", "x + (0 + x | site) + (1 | site)"),
        ("x + (0 + x | site)", "x + (x - 1 | site)"),
        ("x + (0 + h || site)", "x + (0 + as.numeric(h == 'p') | site) + (0 + as.numeric(h == 'q') | site)"),
    ],
)
def test_two_spellings_of_the_terms(model, one, other):
    assert_same_fit(model(one, DATA), model(other, DATA))


@some_models("poisson reml")
def test_correlated_effects_of_a_factor_do_not_depend_on_its_coding(model):
    by_contrast = model("g + (g | site)", DATA)
    by_level = model("g + (0 + g | site)", DATA)
    assert by_level.loglik == pytest.approx(by_contrast.loglik, abs=1e-6)
    assert_allclose(by_level.fitted, by_contrast.fitted, rtol=10 * CLOSE)


@pytest.mark.parametrize("option", [{}, {"contrasts": {"g": "contr.sum", "soil": "contr.helmert"}}])
@pytest.mark.parametrize("terms", ["soil * g", "soil / g"])
@pytest.mark.parametrize("type", [2, 3])
def test_f_statistics_do_not_depend_on_the_first_level(terms, type, option):
    reordered = DATA.assign(g=DATA.g.cat.reorder_categories(list("cab")))
    fit = lmer(f"level ~ {terms} + (1 | site)", DATA)
    other = lmer(fit.formula, reordered, **option)
    assert_allclose(other.anova(type=type).table["F value"], fit.anova(type=type).table["F value"], rtol=10 * CLOSE)


# The group column

CODES = DATA.site.cat.codes.astype(int)
GROUP_COLUMNS = {
    "integers": CODES * 7 - 20,
    "long integers": CODES + 10**15,
    "fractions": CODES / 10,
    "nullable": CODES.astype("Int64"),
    "text": DATA.site.astype(str),
    "objects": DATA.site.astype(object),
    "digits": CODES.map("{:03}".format),
    "dates": pd.Timestamp("2020-01-01") + pd.to_timedelta(CODES, "D"),
    "instants": pd.Timestamp("2020-01-01", tz="Europe/Oslo") + pd.to_timedelta(CODES, "min"),
    "durations": pd.to_timedelta(CODES, "h"),
    "ordered": DATA.site.cat.as_ordered(),
    "unused levels": DATA.site.cat.set_categories(["none", *DATA.site.cat.categories, "other"]),
}


@pytest.mark.parametrize("column", GROUP_COLUMNS.values(), ids=GROUP_COLUMNS)
def test_any_type_of_column_can_name_the_groups(column):
    fit = MODELS["poisson"]("x + (1 | site/plot)", DATA)
    data = DATA.assign(site=column)
    other = MODELS["poisson"]("x + (1 | site/plot)", data)
    assert_same_fit(fit, other)
    assert_allclose(other.ranef()["estimate"], fit.ranef()["estimate"], atol=CLOSE)
    assert other.ranef()["level"].is_unique
    assert_allclose(other.predict(data[5:9], "response"), fit.fitted[5:9], rtol=CLOSE)


@pytest.mark.parametrize("dtype", [polars.String, polars.Categorical, polars.Enum(list(DATA.site.cat.categories))])
def test_a_polars_frame_gives_the_same_fit(dtype):
    data = polars.from_pandas(DATA[["y", "x", "site"]].astype({"site": str})).cast({"site": dtype})
    fit = MODELS["poisson"]("x + (x | site)", DATA)
    other = MODELS["poisson"]("x + (x | site)", data)
    pd.testing.assert_frame_equal(other.ranef(), fit.ranef(), atol=CLOSE)
    assert_allclose(fit.predict(data[:4]), other.predict(DATA[:4]), atol=CLOSE)


@pytest.mark.parametrize("observer", [3, 3.0, "3"])
def test_a_new_row_finds_its_group_by_the_label(observer):
    fit = MODELS["poisson"]("(1 | observer)", DATA)
    effect = fit.ranef().set_index("level").loc["3", "estimate"]
    assert fit.predict({"observer": observer}).item() == pytest.approx(fit.coef.item() + effect)


# One model as a special case of another


def test_a_given_theta_at_the_estimate_gives_the_same_maximum():
    fit = glmer_nb("y + over ~ x + (x | site)", DATA)
    given = glmer(fit.formula, DATA, negative_binomial(fit.theta))
    assert given.loglik == pytest.approx(fit.loglik, abs=1e-6)
    assert given.aic == pytest.approx(fit.aic - 2)


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_a_hurdle_is_a_binomial_model_and_a_truncated_one(link):
    fit = hurdle("zi ~ x + (1 | site/plot) | z + (1 | site)", DATA, link=link)
    counts = zerotrunc("zi ~ x + (1 | site/plot)", DATA, subset="zi > 0")
    zeros = glmer("zi > 0 ~ z + (1 | site)", DATA, binomial(link))
    assert fit.loglik == pytest.approx(counts.loglik + zeros.loglik, abs=1e-6)
    assert_allclose(fit.std_errors, [*counts.std_errors, *zeros.std_errors], rtol=10 * CLOSE)


def test_in_a_balanced_design_reml_is_the_analysis_of_variance():
    groups, size = 8, 5
    random = np.random.default_rng(1)
    y = random.normal(size=(groups, size)) + random.normal(size=(groups, 1))
    fit = lmer("y ~ (1 | g)", {"y": y.ravel(), "g": np.repeat(range(groups), size)})
    within = y.var(axis=1, ddof=1).mean()
    between = size * y.mean(axis=1).var(ddof=1)
    assert_allclose(fit.varcorr().table["vcov"], [(between - within) / size, within], rtol=CLOSE)
    expected = [y.mean(), np.sqrt(between / y.size), groups - 1]
    assert_allclose(fit.summary().coefficients.iloc[0, :3], expected, rtol=CLOSE)
    assert_allclose(fit.ranef()["estimate"], (1 - within / between) * (y.mean(axis=1) - y.mean()), rtol=CLOSE)
