"""Weights are trials, frequencies, exposures or precisions, and what follows a fit reads them so."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import poisreg as pr
from tests.simulated import counts

DATA = counts()
REPEATED = DATA.loc[DATA.index.repeat(DATA.w)]
NEW = {"x": [1.5, 4.5], "t": [0.5, 20]}


def limits(fit, newdata=NEW):
    return fit.predict(newdata, interval="prediction")[["lwr", "upr"]].to_numpy()


@pytest.mark.parametrize("model", [lambda *given, **named: pr.glm(*given, "poisson", **named), pr.glm_nb, pr.hurdle])
def test_frequencies_give_the_tables_of_repeated_rows(model):
    weighted, repeated = model("y ~ x", DATA, weights="w"), model("y ~ x", REPEATED)
    assert_allclose(weighted.count_table(), repeated.count_table(), rtol=1e-5)
    assert_allclose(limits(weighted), limits(repeated))


def test_a_quasi_fit_to_a_frequency_table_predicts_as_its_rows_do():
    weighted = pr.glm("y ~ x", DATA, "quasipoisson", weights="50 * w")
    repeated = pr.glm("y ~ x", DATA.loc[DATA.index.repeat(50 * DATA.w)], "quasipoisson")
    assert_allclose(limits(weighted), limits(repeated))


@pytest.mark.parametrize("family", ["poisson", "quasipoisson"])
@pytest.mark.parametrize("link", ["log", "identity"])
def test_a_rate_with_its_exposure_as_weight_is_the_exposure_model(family, link):
    chosen = getattr(pr, family)(link)
    rate = pr.glm("rate ~ x", DATA.assign(rate=DATA.y / DATA.t), chosen, weights="t")
    count = pr.glm("y ~ x", DATA, chosen, exposure="t")
    assert_allclose(rate.coef, count.coef, rtol=1e-5)
    assert_allclose(limits(rate) * np.reshape(NEW["t"], (2, 1)), limits(count))
    if family == "poisson":
        assert_allclose(rate.count_table(), count.count_table(), rtol=1e-4, atol=1e-6)
        assert_allclose(rate.predict(NEW, "prob", at=[1]), count.predict(NEW, "prob", at=[1]), rtol=1e-4)
        assert_allclose(rate.residuals("quantile", seed=1), count.residuals("quantile", seed=1), atol=1e-4)
        assert_allclose(rate.simulate(seed=1)["sim_1"] * DATA.t, count.simulate(seed=1)["sim_1"])


def test_a_rate_that_happens_to_be_whole_is_still_a_rate():
    data = {"y": [2, 4, 6, 12, 3], "t": [2, 2, 3, 4, 1]}
    table = pr.glm("y/t ~ 1", data, "poisson", weights="t").count_table()
    assert table.observed.to_dict() == {count: data["y"].count(count) for count in range(13)}


def test_amounts_that_are_no_counts_have_no_table_of_counts():
    with pytest.warns(pr.PoisregWarning, match="not a whole number"):
        fit = pr.glm("size ~ x", DATA, "poisson", weights="t")
    for verb in (fit.count_table, fit.plot_rootogram, lambda: fit.residuals("quantile")):
        with pytest.raises(pr.ArgumentError, match="needs counts"):
            verb()


def test_a_proportion_is_drawn_with_its_trials_and_not_its_frequency():
    fit = pr.glm("cbind(y, misses) ~ x", DATA, "binomial", weights="w")
    successes = fit.simulate(3, seed=1).mul(DATA.y + DATA.misses, axis=0)
    assert_allclose(successes, successes.round())


def test_a_table_of_yes_and_no_is_drawn_as_yes_or_no():
    fit = pr.glm("y ~ 1", {"y": [0, 1], "n": [30, 50]}, "binomial", weights="n")
    assert set(fit.simulate(50, seed=1).to_numpy().ravel()) == {0, 1}


def test_a_new_row_brings_its_precision():
    fit = pr.lm("size ~ x", DATA, weights="t")
    band = fit.predict(NEW, interval="prediction")
    variances = band.se_fit**2 + fit.sigma**2 / np.array(NEW["t"])
    assert_allclose(band.upr - band.fit, 1.9699815 * np.sqrt(variances))  # qt(0.975, 238)
    with pytest.raises(pr.DataError, match="need the column t"):
        fit.predict({"x": 1}, interval="prediction")
    with pytest.raises(pr.DataError, match="not positive"):
        fit.predict({"x": 1, "t": 0}, interval="prediction")
