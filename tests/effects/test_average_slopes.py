"""Average slopes against their formulas. Under the log link a row's derivative is its mean times that of eta."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from simulated import counts

import poisreg as pr

CRABS = pr.datasets.load("crabs")
DATA = counts()
FIGURES = ["estimate", "std_error"]
ENV = {"above": lambda x, limit: (x >= limit) * 1.0, "bands": lambda x: np.digitize(x, [25, 28])}


def crabs(terms):
    return pr.glm(f"Sa ~ {terms}", CRABS, "poisson", env=ENV)


@pytest.mark.parametrize(
    "step",
    [
        *("I(W >= 26)", "I(W == 26)", "ifelse(W > 26, 1, 0)", "cut(W, c(20, 26, 28, 34))", "factor(W > 26)"),
        *("floor(W)", "round(W)", "sign(W - 26)", "I(W %/% 2)", "as.numeric(W %in% c(25, 26))", "above(W, 26)"),
        *("I(Wt * (W >= 26))", "I(W > 10 * Wt)", "factor(round(W / 10))"),
    ],
)
def test_steps_are_held_fixed(step):
    fit = crabs(f"W + {step}")
    slope = fit.slopes("W")
    assert slope.contrast.tolist() == ["dY/dX"]
    assert slope.estimate[0] == pytest.approx(fit.fitted.mean() * fit.coef["W"], rel=1e-6)


@pytest.mark.parametrize(
    ("term", "derivative"),
    [
        # Exactly at a kink the two one-sided derivatives are averaged.
        ("pmax(W - 26, 0)", np.heaviside(CRABS.W - 26, 0.5)),
        ("I((W > 26) * (W - 26))", np.heaviside(CRABS.W - 26, 0.5)),
        ("abs(W - 26)", np.sign(CRABS.W - 26)),
        ("ifelse(W >= 26, W, 0)", CRABS.W >= 26),
        ("I(W * above(W, 26))", CRABS.W >= 26),
        ("I(W %% 2)", 1),
    ],
)
def test_kinks_and_pieces_keep_their_derivative(term, derivative):
    fit = crabs(f"W + {term}")
    expected = np.mean(fit.fitted * (fit.coef["W"] + fit.coef.iloc[2] * derivative))
    assert fit.slopes().estimate[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("terms", "edges"),
    [
        ("ifelse(W >= 26, 1, 0)", [26]),
        ("above(W, 26)", [26]),
        ("I(W >= 25) + I(W >= 28)", [25, 28]),
        ("factor(bands(W))", [25, 28]),
        ("as.numeric(W >= 25) + above(W, 28)", [25, 28]),
    ],
)
def test_a_number_that_enters_only_through_steps_gets_contrasts(terms, edges):
    means = CRABS.groupby(np.digitize(CRABS.W, edges)).Sa.mean().to_numpy()
    assert_allclose(crabs(terms).slopes().estimate, means[1:] - means[0], rtol=1e-6)


def test_contrasts_name_their_bands():
    assert crabs("ifelse(W >= 26, 1, 0)").slopes().contrast.tolist() == ["[26,33.5] - [21,25.9]"]
    assert crabs("I(W > 10 * Wt)").slopes("W").contrast.tolist() == ["33.5 - 21"]


def test_a_spline_has_its_slope_up_to_its_ends_without_a_warning():
    assert_allclose(crabs("bs(W, df = 3)").slopes()[FIGURES], crabs("poly(W, 3)").slopes()[FIGURES], rtol=1e-5)


def test_an_infinite_derivative_is_refused():
    with pytest.raises(pr.PoisregError, match="no derivative"):
        crabs("sqrt(W - 21)").slopes()


def test_an_exposure_under_the_identity_link_scales_the_slope():
    fit = pr.glm("positive ~ x + h", DATA, pr.poisson("identity"), exposure="t")
    expected = np.column_stack([fit.coef, fit.std_errors])[1:] * DATA.t.mean()
    assert_allclose(fit.slopes()[FIGURES], expected, rtol=1e-6)


@pytest.mark.parametrize("link", ["log", "sqrt"])
def test_a_rate_with_weights_has_the_slopes_of_the_exposure_model(link):
    rate = pr.glm("positive/t ~ x + g", DATA, pr.poisson(link), weights="t")
    count = pr.glm("positive ~ x + g", DATA, pr.poisson(link), exposure="t")
    assert_allclose(rate.slopes()[FIGURES], count.slopes()[FIGURES], rtol=1e-4)


@pytest.mark.parametrize("function", [pr.glm_nb, pr.hurdle])
def test_a_frequency_table_has_the_slopes_of_its_rows(function):
    repeated = DATA.loc[DATA.index.repeat(DATA.w)]
    table = function("y ~ x + g", DATA, weights="w", exposure="t").slopes()
    assert_allclose(table[FIGURES], function("y ~ x + g", repeated, exposure="t").slopes()[FIGURES], rtol=1e-4)
    assert table.term.tolist() == ["x", "g", "g"]


def test_a_hurdles_exposure_moves_in_both_parts_when_it_is_asked_for():
    fit = pr.hurdle("y ~ x", DATA, exposure="t")
    above, below = (fit.predict(DATA.assign(t=DATA.t + shift), type="response") for shift in (1e-4, -1e-4))
    assert fit.slopes("t").estimate[0] == pytest.approx(np.mean(above - below) / 2e-4, rel=1e-6)


def test_clustered_slopes_use_t_and_say_so():
    fit = pr.glm("y ~ x", DATA, "poisson")
    table = fit.slopes(cluster="site")
    slope = table.iloc[0]
    assert slope.conf_high - slope.estimate == pytest.approx(stats.t.ppf(0.975, 29) * slope.std_error)
    assert slope.p_value == pytest.approx(2 * stats.t.sf(abs(slope.statistic), 29))
    assert "clustered by site" in str(table.round(3))
    assert "clustered by site" in table._repr_html_()
    assert "Standard errors" not in str(fit.slopes())


def test_a_poisson_slope_is_the_coefficient_times_the_mean():
    fit = pr.glm("y ~ x + g", DATA, "poisson", exposure="t", weights="w")
    assert fit.slopes("x").estimate[0] == pytest.approx(fit.coef["x"] * np.average(DATA.y, weights=DATA.w), 1e-6)


def test_slopes_do_not_depend_on_how_an_offset_is_absorbed():
    figures = ["estimate", "std_error"]
    expected = pr.glm("y ~ log(t) + g", DATA, "poisson", offset=DATA.z.to_numpy() / 9).slopes()[figures]
    absorbed = pr.glm("y ~ log(t) + g", DATA, "poisson", offset=DATA.z.to_numpy() / 9, exposure="t").slopes()[figures]
    np.testing.assert_allclose(absorbed, expected, 1e-3)
