"""A loaded model gives what the fit gave."""

import datetime
import json
import pickle
import warnings
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from simulated import counts

import poisreg as pr

DATA = counts().assign(
    grade=lambda data: pd.Categorical(data.w, [3, 1, 2, 9], ordered=True),
    day=lambda data: pd.Timestamp("2024-03-29", tz="Europe/Paris") + pd.to_timedelta(data.x, "D"),
    wait=lambda data: pd.to_timedelta(data.t, "h"),
    many=np.arange(240) % 80,
    year=lambda data: 1e7 + data.x,
    none_in_c=lambda data: data.y * (data.g != "c"),
    is_wide=lambda data: data.x + data.z > 3,
    rate=lambda data: data.y / data.t,
)
NEW = DATA.iloc[5:45].assign(x=lambda data: data.x.clip(1.2, 4.8).where(data.index != 7), z=lambda data: 1.3 * data.z)
CONTRAST = pd.DataFrame({"trend": [1, -1, 0], "bend": [1, 1, -2]}, ["c", "a", "b"])
CONSTANTS = {
    "k": 2.5,
    "knots": [2, 3.5],
    "kept": ["a", "c"],
    "flag": True,
    "start": pd.Timestamp("2024-03-31 12:00", tz="UTC"),
    "pause": datetime.timedelta(hours=2),
    "coding": np.array([[1.0, 0], [0, 1], [-1, -2]]),
}

FITS = {
    "lm": lambda: pr.lm("log(size) ~ poly(x, 3) + g * z", DATA, weights="w", contrasts={"g": "contr.sum"}),
    "splines": lambda: pr.glm("y ~ bs(x, 5) + ns(z, 3):h + scale(t)", DATA, "quasipoisson"),
    "summaries": lambda: pr.glm(
        "y ~ I(x - median(x)) + I(z/max(z, t)) + cut(t, 3) + poly(x, z, degree=2)", DATA, "poisson"
    ),
    "factors": lambda: pr.glm("y ~ grade + relevel(g, 'b') + factor(dose) + interaction(h, x > 3)", DATA, "poisson"),
    "contrasts": lambda: pr.glm(
        "y ~ g + C(grade, helmert, 1) + C(h, contr.treatment(2, 2)) + factor(dose)",
        DATA,
        "poisson",
        contrasts={"g": CONTRAST, "factor(dose)": "contr.SAS"},
    ),
    "dot": lambda: pr.glm("y ~ . - t", DATA[["y", "x", "g", "t"]], "poisson", subset="x > 1.5"),
    "updated": lambda: pr.glm("y ~ z + g:h + x:z", DATA, "poisson").update(". ~ . - z + 0"),
    "no-terms": lambda: pr.glm("y ~ 0 + offset(log(t))", DATA, "poisson"),
    "all-digits": lambda: pr.glm(f"y ~ I(x >= {DATA.x[9]}) + I(z - {1 / 3})", DATA, "poisson"),
    "constants": lambda: pr.glm(
        "y ~ ns(x, knots = knots) + I(z * k * flag * pi) + I(g %in% kept):t + I(day > start) + I(wait > pause) "
        "+ C(factor(w), coding)",
        DATA,
        "poisson",
        env=CONSTANTS,
    ),
    "dates": lambda: pr.glm("y ~ I(day >= '2024-04-01') + as.numeric(day) + as.numeric(wait)", DATA, "poisson"),
    "odd-names": lambda: pr.glm('y ~ `é "x"` + I(h == "\\n")', DATA.assign(**{'é "x"': DATA.x}), "poisson"),
    "exposure": lambda: pr.glm("y ~ x + offset(z / 9)", DATA, "poisson", exposure="t", offset="x / 7"),
    "direct-exposure": lambda: pr.glm("y ~ g", DATA, pr.poisson("sqrt"), exposure="t"),
    "rate": lambda: pr.glm("rate ~ x", DATA, "quasipoisson", weights="t"),
    "frequencies": lambda: pr.glm("y ~ x", DATA, "quasipoisson", weights="w"),
    "binomial": lambda: pr.glm("cbind(y, misses) ~ x", DATA, pr.binomial("cloglog")),
    "factor-response": lambda: pr.glm("h ~ x", DATA, "binomial"),
    "gamma": lambda: pr.glm("size ~ x", DATA, "Gamma"),
    "tweedie": lambda: pr.glm("y ~ x", DATA, pr.tweedie(4 / 3, link=1 / 7)),
    "quasi": lambda: pr.glm("y ~ x", DATA, pr.quasi("log", "mu^2")),
    "given-theta": lambda: pr.glm("y ~ x", DATA, pr.glm_nb("y ~ x", DATA).family),
    "negbin": lambda: pr.glm_nb("y ~ x + g", DATA, exposure="t"),
    "negbin-sqrt": lambda: pr.glm_nb("y ~ x", DATA, link="sqrt", vcov="HC1"),
    "infinite-theta": lambda: pr.glm_nb("w ~ x", DATA),
    "zeroinfl": lambda: pr.zeroinfl("y ~ x + g | z", DATA, dist="negbin", link="probit", cluster="site"),
    "hurdle": lambda: pr.hurdle("y ~ x + g", DATA, dist="geometric", exposure="t"),
    "zerotrunc": lambda: pr.zerotrunc("positive ~ x", DATA, dist="negbin"),
    "aliased": lambda: pr.glm("y ~ x + g * h + I(2 * x)", DATA[(DATA.g != "c") | (DATA.h != "v")], "poisson"),
    "separated": lambda: pr.glm("none_in_c ~ g * x", DATA, "poisson", vcov="HC0"),
    "completely-separated": lambda: pr.glm("is_wide ~ x + z", DATA, "binomial"),
    "separated-hurdle": lambda: pr.hurdle("none_in_c ~ g", DATA, dist="negbin"),
    "separated-zeroinfl": lambda: pr.zeroinfl("w ~ x | g", DATA, dist="negbin"),
    "boundary": lambda: pr.glm("none_in_c ~ g", DATA, pr.poisson("identity")),
    "saturated": lambda: pr.lm("size ~ x", DATA[:2]),
    "not-converged": lambda: pr.glm("y ~ x", DATA, "poisson", control=pr.Control(maxit=1)),
    "ill-conditioned": lambda: pr.glm("y ~ year + z", DATA, "poisson"),
    "large-factor": lambda: pr.glm("positive ~ x + factor(many)", DATA, "poisson"),
    "blind-spots": lambda: pr.glm("positive ~ x + factor(many)", DATA, "poisson", cluster="many"),
    "two-ways": lambda: pr.lm("size ~ x + factor(many)", DATA, cluster=["site", "g"]),
    "newey-west": lambda: pr.glm("y ~ x", DATA, "poisson", vcov=pr.newey_west(3)),
    "glmer": lambda: pr.glmer("y ~ x + (1 | site)", DATA, "poisson", exposure="t"),
    "quadrature": lambda: pr.glmer("cbind(y, misses) ~ x + (1 | site)", DATA, "binomial", nagq=5),
    "crossed": lambda: pr.glmer("y ~ x + (1 | g) + (scale(x) | site) + (1 | many) + (1 | w)", DATA, "poisson"),
    "nested": lambda: pr.glmer_nb("y ~ z + (1 | g/site) + (0 + z | g)", DATA),
    "singular": lambda: pr.lmer("z ~ x + (x + h | w) + (t || g)", DATA),
    "lmer": lambda: pr.lmer("size ~ x + I(2 * x) + (z | site)", DATA, weights="w"),
    "mixed-separated": lambda: pr.glmer("none_in_c ~ g + (1 | site)", DATA, pr.negative_binomial(2)),
    "mixed-zeroinfl": lambda: pr.zeroinfl("y ~ x + (1 | site) | 1", DATA, dist="negbin"),
    "mixed-hurdle": lambda: pr.hurdle("y ~ x + (1 | site)", DATA, exposure="t"),
    "mixed-zerotrunc": lambda: pr.zerotrunc("positive ~ x + (1 | site)", DATA),
    "absorbed": lambda: pr.glm("y ~ x + h", DATA, "poisson", absorb="g + site", exposure="t", cluster="site"),
    "absorbed-cells": lambda: pr.glm("none_in_c ~ x + z", DATA[::2], "poisson", absorb="w + g:site + h:dose"),
    "absorbed-lm": lambda: pr.lm("size ~ x + I(site^2)", DATA, absorb="site + w", vcov="HC3"),
    "absorbed-negbin": lambda: pr.glm_nb("y ~ 0 + ns(x, 2) + h", DATA, absorb="site", vcov="HC1"),
    "absorbed-separated": lambda: pr.glm("I(none_in_c > 2) ~ g + x", DATA, "binomial", absorb="many"),
    "absorbed-panel": lambda: pr.glm("positive ~ x", DATA, "poisson", absorb="many + g", cluster="site"),
    "absorbed-series": lambda: pr.lm("size ~ x", DATA, absorb="many", vcov=pr.newey_west(3)),
    "absorbed-alone": lambda: pr.glm("y ~ 1", DATA, "quasipoisson", absorb="site + g"),
    "polars": lambda: pr.glm("y ~ x + g", pl.from_pandas(DATA[["y", "x", "g"]]), "poisson"),
}
RESULTS = {
    **{
        f"predict-{type}": lambda fit, rows, type=type: fit.predict(rows, type=type, interval="confidence")
        for type in ("link", "response", "count", "zero")
    },
    "prediction-interval": lambda fit, rows: fit.predict(rows, interval="prediction"),
    "terms": lambda fit, rows: fit.predict(rows, type="terms", se_fit=True),
    "prob": lambda fit, rows: fit.predict(rows, type="prob"),
    "own-errors": lambda fit, rows: fit.predict(rows, se_fit=True, vcov="model"),
    **{
        f"{random}-{interval}": lambda fit, rows, random=random, interval=interval: fit.predict(
            rows[:9], type="response", interval=interval, random=random
        )
        for random in ("zero", "average")
        for interval in ("confidence", "prediction")
    },
    "ranef": lambda fit, rows: fit.ranef(),
    "varcorr": lambda fit, rows: fit.varcorr().table,
    "absorbed": lambda fit, rows: fit.absorbed(),
    "augment": lambda fit, rows: fit.augment(rows)[["fitted", "residual"]],
    "evaluate": lambda fit, rows: fit.evaluate(rows),
    "tidy": lambda fit, rows: fit.tidy(),
    "deviance-dispersion": lambda fit, rows: (
        fit.tidy(dispersion="deviance") if fit.family.name == "poisson" else fit.tidy()
    ),
    "confint": lambda fit, rows: fit.confint(method="wald"),
    "summary": lambda fit, rows: fit.summary().coefficients,
    "vcov": lambda fit, rows: fit.vcov(),
    "glance": lambda fit, rows: fit.glance(),
}

pytestmark = pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")


@cache
def fit_named(name):
    return FITS[name]()


def outcome(result, fit, rows):
    """The frame, or None where the request is refused."""
    try:
        return result(fit, rows)
    except pr.PoisregError:
        return None


def reloaded(fit, folder):
    fit.save(folder / "model.json")
    return pr.load(folder / "model.json")


@pytest.mark.parametrize("name", FITS)
def test_every_result_is_that_of_the_fit(name, tmp_path):
    fit = fit_named(name)
    model = reloaded(fit, tmp_path)
    rows = NEW.assign(**{'é "x"': NEW.x}, w=NEW.w.to_numpy()[::-1], site=DATA.site[:80:2].to_numpy())
    if name == "nested":
        rows = NEW
    assert fit.predict(rows).notna().any()
    # With its rows, an absorbed fit finds the errors of predictions without the whole inverse, and rounds otherwise.
    is_exact = not name.startswith("absorbed")
    for verb, result in RESULTS.items():
        expected = outcome(result, fit, rows)
        if expected is None:
            assert outcome(result, model, rows) is None, verb
        else:
            loaded = result(model, rows)
            pd.testing.assert_frame_equal(loaded, expected, check_exact=is_exact, rtol=1e-11, atol=0, obj=verb)
            assert loaded.attrs == expected.attrs
    assert model.formula == fit.formula
    assert repr(model.family) == repr(fit.family)
    assert all(name in str(model) for name in fit.coef.index if name.isidentifier())


@pytest.mark.parametrize("name", FITS)
def test_the_file_is_strict_json_that_a_second_save_repeats(name, tmp_path):
    model = reloaded(fit_named(name), tmp_path)
    pickle.loads(pickle.dumps(model)).save(tmp_path / "again.json")
    first, second = (
        json.loads((tmp_path / file).read_bytes(), parse_constant=pytest.fail) for file in ("model.json", "again.json")
    )
    for document in (first, second):  # these are scaled anew, and the checksum follows them
        del document["checksum"]
        document["parameters"].get("separation", {}).pop("constraints", None)
    assert first == second


def test_a_fit_to_dask_predicts_for_dask(tmp_path):
    lazy = dd.from_pandas(DATA[["y", "x", "z", "g"]], npartitions=3)
    fit = pr.glm("y ~ poly(x, 3) + scale(z) + g", lazy, "poisson")
    model = reloaded(fit, tmp_path)
    np.testing.assert_allclose(model.predict(lazy, se_fit=True).compute(), fit.predict(DATA, se_fit=True), 1e-12)


def count_of_values(entry):
    if isinstance(entry, dict):
        return count_of_values(list(entry.values()))
    return sum(map(count_of_values, entry)) if isinstance(entry, list) else 1


def test_the_file_of_a_panel_that_is_clustered_by_year_has_no_number_for_each_row(tmp_path):
    random = np.random.default_rng(1)
    sizes = []
    for years in (20, 40):
        panel = pd.MultiIndex.from_product([range(600), range(years)], names=["firm", "year"]).to_frame(index=False)
        panel = panel.assign(x=random.normal(size=len(panel)), y=random.poisson(8, len(panel)))
        fit = pr.glm("y ~ x", panel, "poisson", absorb="firm", cluster="year")
        model = reloaded(fit, tmp_path)
        np.testing.assert_allclose(model.predict(panel[:50], se_fit=True), fit.predict(panel[:50], se_fit=True), 1e-9)
        sizes.append(count_of_values(json.loads((tmp_path / "model.json").read_bytes())))
    assert sizes[0] == sizes[1]


def test_intervals_are_walds(tmp_path):
    fit = FITS["negbin"]()
    model = reloaded(fit, tmp_path)
    limits = fit.confint(method="wald").to_numpy()
    np.testing.assert_array_equal(model.confint(), limits)
    np.testing.assert_array_equal(model.tidy(conf_int=True)[["conf_low", "conf_high"]], limits)
    pd.testing.assert_frame_equal(model.rate_ratios(), fit.rate_ratios(method="wald"))
    assert model.linear_hypothesis("gb = gc").statistic == fit.linear_hypothesis("gb = gc").statistic
    assert (model.theta, model.theta_se, model.aic, model.nobs) == (fit.theta, fit.theta_se, fit.aic, 240)


def test_the_printout_keeps_the_errors_and_the_notes(tmp_path):
    text = str(reloaded(FITS["separated"](), tmp_path))
    assert all(words in text for words in ("glm(formula = none_in_c ~ g * x", "(HC0)", "240 rows", "Note: Separation"))


@pytest.mark.parametrize("zone", ["America/New_York", "dateutil/Asia/Kolkata", "UTC", "-03:30", None])
def test_text_is_read_on_the_clock_of_the_fits_zone(zone, tmp_path):
    try:
        pd.DatetimeIndex(["2024-01-01"]).tz_localize(zone)
    except AttributeError:
        pytest.skip("pandas 2.2 cannot use the zones of dateutil 4")
    fit = pr.lm("size ~ as.numeric(day)", DATA.assign(day=DATA.day.dt.tz_convert(zone)))
    rows = {"day": ["2024-01-01 03:00", "2024-07-01 03:00"]}
    np.testing.assert_array_equal(reloaded(fit, tmp_path).predict(rows), fit.predict(rows))


def test_a_constant_is_not_taken_from_a_new_column(tmp_path):
    fit = pr.glm("y ~ I(x * k * pi)", DATA, "poisson", env={"k": 2})
    np.testing.assert_array_equal(reloaded(fit, tmp_path).predict(NEW.assign(k=5, pi=1)), fit.predict(NEW))


def test_no_value_of_a_row_is_in_the_file(tmp_path):
    data = DATA.assign(person=[f"person-{number}" for number in range(240)])
    options = {"weights": data["size"].to_numpy(), "cluster": data.site + 7000, "env": {"u": data.z, "spare": data.t}}
    pr.lm("t ~ x + u - person", data, **options).save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    assert not any(repr(value) in text for value in data[["t", "x", "z", "size"]].to_numpy().ravel().tolist())
    assert "person-" not in text
    assert len(text) < 3500


def test_an_array_is_refused_for_new_rows_as_the_fit_refuses_it(tmp_path):
    with warnings.catch_warnings(action="error"):
        model = reloaded(pr.hurdle("y ~ x", DATA, exposure=DATA.t.to_numpy()), tmp_path)
    assert "zero_log(<exposure>)" in model.coef
    with pytest.raises(pr.DataError, match="exposure was given as an array"):
        model.predict(NEW)


def test_absorbed_levels_too_many_for_their_covariance_still_predict(tmp_path, monkeypatch):
    monkeypatch.setattr("poisreg.saving.absorbed._MOST_COVARIANCES", 10)
    fit = fit_named("absorbed-lm")
    model = reloaded(fit, tmp_path)
    np.testing.assert_array_equal(model.predict(NEW), fit.predict(NEW))
    np.testing.assert_array_equal(model.std_errors, fit.std_errors)
    with pytest.raises(pr.LimitError, match="too large to save"):
        model.predict(NEW, se_fit=True)


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("lmer", lambda model: model.varcorr(conf_int=True)),
        ("glmer", lambda model: model.confint(method="profile")),
        ("glmer", lambda model: model.predict()),
        ("absorbed", lambda model: model.tidy(vcov="HC3")),
    ],
)
def test_what_needs_the_rows_of_groups_says_so(name, use, tmp_path):
    with pytest.raises(pr.ArgumentError, match="needs the rows"):
        use(reloaded(fit_named(name), tmp_path))


def test_an_unseen_group_is_refused_as_the_fit_refuses_it(tmp_path):
    with pytest.raises(pr.DataError, match=r"has not seen.*random="):
        reloaded(fit_named("glmer"), tmp_path).predict(NEW.assign(site=99))
