"""The figures of the two course examples, to the digits that R prints."""

import numpy as np
import pytest

from poisreg import datasets, glm, lm, lr_test, score_test, wald_test

TERMS = "log(Area) + log(Elevation) + log(Nearest) + I(log(Scruz+0.4)) + log(Adjacent)"


@pytest.fixture(scope="module")
def galapagos():
    return glm(f"Species ~ {TERMS}", datasets.load("gala"), "poisson")


@pytest.fixture(scope="module")
def crabs():
    return glm("Sa ~ W", datasets.load("crabs"), "poisson")


def test_galapagos_coefficients(galapagos):
    table = galapagos.summary().coefficients[["Estimate", "Std. Error"]].round(6)
    assert table.loc["(Intercept)"].tolist() == [3.323245, 0.286430]
    assert table.loc["log(Area)"].tolist() == [0.350370, 0.018005]


def test_galapagos_deviances(galapagos):
    text = str(galapagos.summary())
    assert "    Null deviance: 3510.73  on 29  degrees of freedom" in text
    assert "Residual deviance:  359.94  on 24  degrees of freedom" in text
    assert "AIC: 532.77" in text


def test_galapagos_lack_of_fit(galapagos):
    assert f"{galapagos.gof_test().p_value:.6e}" == "1.185031e-61"


def test_galapagos_pearson_dispersion(galapagos):
    summary = galapagos.summary(dispersion="pearson")
    assert round(summary.dispersion, 5) == 16.64651
    assert round(summary.coefficients.loc["(Intercept)", "Std. Error"], 5) == 1.16864


def test_galapagos_linear_model():
    fit = lm(f"sqrt(Species) ~ {TERMS}", datasets.load("gala"))
    assert (round(fit.sigma, 3), round(fit.r_squared, 4), round(fit.f_statistic, 2)) == (2.382, 0.8398, 25.15)


def test_crabs_rates(crabs):
    assert round(np.exp(crabs.update(". ~ 1").coef.iloc[0]), 3) == 2.919
    assert round(np.exp(crabs.coef["W"]), 3) == 1.178
    at_mean = crabs.predict({"W": datasets.load("crabs").W.mean()}, type="response")
    assert round(at_mean.iloc[0], 3) == 2.744


@pytest.mark.parametrize(("test", "statistic"), [(wald_test, 8.518), (lr_test, 8.534), (score_test, 8.579)])
def test_crabs_colour(crabs, test, statistic):
    found = test(crabs, crabs.update(". ~ . + C"))
    assert (round(found.statistic, 3), found.df) == (statistic, 3)
