"""Effect plots show the marginal means, with the data on their scale, and say what they rest on."""

import numpy as np
import pytest
from captions import caption
from numpy.testing import assert_allclose
from simulated import counts

import poisreg as pr

pyplot = pytest.importorskip("matplotlib.pyplot")
DATA = counts()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def heights(ax):
    return ax.lines[-1].get_ydata()


def plotted_rows(ax):
    return np.sort(ax.collections[-1].get_offsets()[:, 1])


def test_a_site_of_zeros_leaves_the_plot_its_means():
    data = DATA.assign(y=DATA.y * (DATA.g != "a"))
    with pytest.warns(pr.PoisregWarning):
        ax = pr.glm("y ~ h + g", data, "poisson").plot_effect("h")
    expected = pr.glm("y ~ h + g", data[data.g != "a"], "poisson").plot_effect("h")
    assert_allclose(heights(ax), heights(expected), rtol=1e-6)
    assert "g = a" in caption(ax)


def test_a_hurdle_is_drawn_at_its_typical_exposure_in_any_unit():
    years, days = (pr.hurdle("y ~ x", DATA, exposure=exposure).plot_effect("x") for exposure in ("t", "365 * t"))
    assert_allclose(heights(years), heights(days), rtol=1e-5)
    assert_allclose(plotted_rows(years), plotted_rows(days), rtol=1e-5)
    assert f"y at t = {DATA.t.mean():.4g}" in years.get_ylabel()


def test_rates_are_drawn_under_the_identity_link():
    ax = pr.glm("y ~ h", DATA, pr.poisson("identity"), exposure="t").plot_effect("h")
    assert_allclose(plotted_rows(ax), np.sort(DATA.y / DATA.t))
    assert ax.get_ylabel().startswith("y per unit of exposure")


def test_a_logged_response_is_drawn_on_its_own_scale():
    ax = pr.lm("log(size) ~ h", DATA).plot_effect("h")
    assert_allclose(heights(ax), np.exp(np.log(DATA["size"]).groupby(DATA.h).mean()))
    assert_allclose(plotted_rows(ax), np.sort(DATA["size"]))


def test_a_nested_factor_is_drawn_within_its_groups():
    data = DATA.assign(plot=DATA.h + DATA.g)
    ax = pr.glm("y ~ h + plot", data, "poisson").plot_effect("plot")
    assert_allclose(
        np.concatenate([line.get_ydata() for line in ax.lines[-2:]]), data.groupby("plot").y.mean(), rtol=1e-6
    )


def test_a_number_with_a_step_or_a_spline_gets_a_curve():
    for terms in ("x + cut(x, 2)", "bs(x, df = 4)"):
        assert len(heights(pr.glm(f"y ~ {terms}", DATA, "poisson").plot_effect("x"))) == 100


def test_plots_name_their_errors():
    fit = pr.glm("y ~ x", DATA, "poisson")
    assert "clustered by site" in caption(fit.plot_effect("x", cluster="site"))
    assert "clustered by site" in caption(fit.plot_coef(cluster="site"))
    assert "Dispersion: 3" in caption(fit.plot_profile(dispersion=3))
