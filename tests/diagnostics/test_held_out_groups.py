"""A mixed model judged by rows in groups that it has seen, and in groups that it has not."""

import numpy as np
import pandas as pd
import pytest
from captions import caption
from numpy.testing import assert_allclose
from scipy import special, stats

import poisreg as pr
from poisreg.diagnostics.calibration import calibration
from tests.r.grouped import grouped

DATA = grouped()
IS_NEW = DATA["site"].isin(["s20", "s21"])
TRAINING = DATA[~IS_NEW]
HELD_OUT = pd.concat([DATA[IS_NEW].head(6), TRAINING.head(6)])
COUNTS = pr.glmer("claims ~ x + (1 | site)", TRAINING, "poisson", exposure="t")

# A far finer rule than the package's own.
Z = np.linspace(-30, 30, 30_001)[:, None]
LOG_WEIGHTS = special.log_softmax(-(Z**2) / 2)


def integrated(logliks):
    return special.logsumexp(logliks + LOG_WEIGHTS, axis=0)


def loglik_of(fit, rows, **options):
    return fit.evaluate(rows, **options)["loglik"].item()


def sds_of(fit):
    return fit.varcorr().table["sdcor"].to_numpy()


def test_seen_groups_have_their_own_effects_and_new_ones_the_average():
    new, seen = HELD_OUT.iloc[:6], HELD_OUT.iloc[6:]
    means = pd.concat([COUNTS.predict(new, "response", random="average"), COUNTS.predict(seen, "response")])
    assert_allclose(COUNTS.augment(HELD_OUT)["fitted"], means)

    eta = COUNTS.predict(new, random="zero").to_numpy() + sds_of(COUNTS) * Z
    loglik = integrated(stats.poisson.logpmf(new["claims"], np.exp(eta))).sum()
    loglik += stats.poisson.logpmf(seen["claims"], means.iloc[6:]).sum()
    deviance = 2 * special.kl_div(HELD_OUT["claims"], means).sum()
    figures = COUNTS.evaluate(HELD_OUT)
    assert_allclose(figures.loc[0, ["expected", "loglik", "deviance"]].tolist(), [means.sum(), loglik, deviance])
    assert "6 rows in new groups" in repr(figures)
    assert_allclose(np.square(COUNTS.augment(HELD_OUT)["residual"]).sum(), deviance)


def test_a_typical_group_and_the_average_need_no_groups():
    rows = HELD_OUT.drop(columns="site")
    means = COUNTS.predict(rows, "response", random="zero")
    assert_allclose(loglik_of(COUNTS, rows, random="zero"), stats.poisson.logpmf(rows["claims"], means).sum())
    assert_allclose(loglik_of(COUNTS, rows, random="average"), loglik_of(COUNTS, rows.assign(site="other")))
    with pytest.raises(pr.PoisregError, match=r'needs site.*random="average"'):
        COUNTS.evaluate(rows)


def test_a_new_plot_in_a_known_site_keeps_the_effect_of_the_site():
    fit = pr.glmer("y ~ x + (1 | site / plot)", DATA, "poisson")
    site_effect = fit.ranef().query("group == 'site' and level == 's03'")["estimate"].item()
    expected = np.exp(fit.coef["(Intercept)"] + site_effect + sds_of(fit)[0] ** 2 / 2)
    assert_allclose(fit.augment({"x": [0], "site": ["s03"], "plot": ["south"]})["fitted"], expected)


@pytest.mark.parametrize("count", [0, 40, 100_000])
def test_the_probability_of_a_large_or_outlying_count(count):
    row = {"claims": [count], "x": [0], "t": [10]}
    eta = COUNTS.coef["(Intercept)"] + np.log(10) + sds_of(COUNTS) * Z
    assert_allclose(loglik_of(COUNTS, row, random="average"), integrated(stats.poisson.logpmf(count, np.exp(eta))))


def test_probabilities_and_intervals_of_large_counts_in_a_new_group():
    row = {"x": [0], "t": [200]}
    means = np.exp(COUNTS.coef["(Intercept)"] + np.log(200) + sds_of(COUNTS) * Z)
    counts = np.array([300, 400, 500])
    found = COUNTS.predict(row, "prob", at=counts, random="average")
    assert_allclose(found.iloc[0], np.exp(integrated(stats.poisson.logpmf(counts, means))), 1e-6)

    widened = np.hypot(sds_of(COUNTS), COUNTS.std_errors["(Intercept)"])
    means = np.exp(COUNTS.coef["(Intercept)"] + np.log(200) + widened * Z)
    upper = COUNTS.predict(row, interval="prediction", random="average")["upr"].item()
    below, at = np.exp(integrated(stats.poisson.logcdf([upper - 1, upper], means)))
    assert below < 0.975 <= at


def test_a_linear_fit_gives_a_normal_density_with_both_variances():
    fit = pr.lmer("level ~ x + (1 | site)", TRAINING, weights="w")
    between, within = sds_of(fit)
    sds = np.sqrt(between**2 + within**2 / HELD_OUT["w"])
    expected = stats.norm.logpdf(HELD_OUT["level"], fit.predict(HELD_OUT, random="zero"), sds).sum()
    assert_allclose(loglik_of(fit, HELD_OUT, random="average"), expected)


def test_trials_share_one_effect_and_a_frequency_repeats_the_row():
    fit = pr.glmer("cbind(yes, n - yes) ~ x + (1 | site)", TRAINING, "binomial", weights="w")
    chances = special.expit(fit.predict(HELD_OUT, random="zero").to_numpy() + sds_of(fit) * Z)
    expected = HELD_OUT["w"] @ integrated(stats.binom.logpmf(HELD_OUT["yes"], HELD_OUT["n"], chances))
    assert_allclose(loglik_of(fit, HELD_OUT, random="average"), expected)


def test_an_exposure_that_is_no_offset():
    fit = pr.glmer("claims ~ x + (1 | site)", TRAINING, pr.poisson("sqrt"), exposure="t")
    assert_allclose(loglik_of(fit, None), stats.poisson.logpmf(TRAINING["claims"], fit.fitted).sum())


def test_two_parts_with_effects_in_each():
    fit = pr.hurdle("zi ~ x + (1 | site)", TRAINING)
    counts = np.arange(150)
    chances = fit.predict(HELD_OUT, "prob", at=counts, random="average").to_numpy()
    y = HELD_OUT["zi"].to_numpy()
    assert_allclose(loglik_of(fit, HELD_OUT, random="average"), np.log(chances[np.arange(len(y)), y]).sum(), 1e-7)
    means = chances @ counts
    pearson = (y - means) / np.sqrt(chances @ counts**2 - means**2)
    assert_allclose(fit.augment(HELD_OUT, random="average")["residual"], pearson, 1e-5)


def test_calibration_ranges_allow_for_rows_of_one_new_group():
    """Under the log link the total of a group has the variance m + m^2 (exp(sd^2) - 1), for its mean m."""
    rows = DATA[IS_NEW]
    means = COUNTS.predict(rows, "response", random="average").groupby(rows["site"], observed=True).sum()
    exposures = rows.groupby("site", observed=True)["t"].sum()
    margins = stats.norm.ppf(0.975) * np.sqrt(means + means**2 * np.expm1(sds_of(COUNTS) ** 2)) / exposures
    for random in ("fitted", "average"):
        found = calibration(COUNTS._model.for_groups(random), rows, "site")
        assert_allclose(found.upper - found.expected, margins, 1e-6)


def test_the_effects_of_known_groups_are_no_part_of_the_exposure():
    assert_allclose(calibration(COUNTS._model, HELD_OUT, None).sizes.sum(), HELD_OUT["t"].sum())
    assert "6 rows in new groups" in caption(COUNTS.plot_calibration(HELD_OUT))
