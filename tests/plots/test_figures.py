"""What the plots draw, read back from their artists. R's panels are recorded by r/record_smoothers.R."""

import json
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import dask.dataframe as dd
import matplotlib
import numpy as np
import pandas as pd
import pytest
from captions import caption
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from poisreg import PoisregError, PoisregWarning, datasets, glm, glm_nb, hurdle, lm, zeroinfl
from poisreg.plots.canvas import RED

R = json.loads((Path(__file__).parents[1] / "r" / "smoothers.json").read_text())
GALA, CRABS, WARPBREAKS, BRESLOW = map(datasets.load, ["gala", "crabs", "warpbreaks", "breslow"])
Z = stats.norm.ppf(0.975)


@pytest.fixture(scope="module")
def gala():
    return glm("Species ~ log(Area) + Elevation + Nearest", GALA, "poisson")


@pytest.fixture(scope="module")
def crabs():
    return glm("Sa ~ W", CRABS, "poisson")


def drawn(ax):
    ax.figure.draw_without_rendering()
    return ax


def scatter(ax):
    return np.vstack(
        [
            collection.get_offsets()
            for collection in ax.collections
            if hasattr(collection, "get_sizes") and len(collection.get_sizes())
        ]
    )


def red_line(ax):
    return next(line for line in ax.lines if line.get_color() == RED).get_xydata()


def intervals(ax):
    return np.array(ax.collections[0].get_segments())


def words(labels):
    return [label.get_text() for label in labels]


def bars(ax):
    """Observed and expected frequencies."""
    return np.array([[bar.get_height(), bar.get_y() + bar.get_height()] for bar in ax.patches]).T ** 2


@pytest.mark.parametrize("which", range(1, 7))
@pytest.mark.parametrize("fitter", ["glm", "lm"])
def test_panels_have_rs_points_and_names(gala, fitter, which):
    fit = gala if fitter == "glm" else lm("sqrt(Species) ~ log(Area) + Elevation", GALA, weights="Nearest")
    ax, expected = fit.plot(which), R["panels"][fitter][which - 1]
    points = intervals(ax)[:, 1] if which == 4 else scatter(ax)
    assert_allclose(points, np.column_stack([expected["x"], expected["y"]]), rtol=1e-5, atol=1e-7)
    assert words(ax.texts)[:3] == expected["names"]


def test_default_panels_have_names_that_are_whole_and_apart(gala):
    figure = drawn(gala.plot())
    assert isinstance(figure, Figure)
    titles = ["Residuals vs Fitted", "Q-Q Residuals", "Scale-Location", "Residuals vs Leverage"]
    assert [ax.get_title() for ax in figure.axes] == titles
    for ax in figure.axes:
        boxes = [name.text_box(figure.canvas.get_renderer()) for name in ax.texts]
        assert all(ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max) for box in boxes)
        assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_a_balanced_design_shows_its_cells_in_place_of_leverage():
    ax = lm("breaks ~ wool * tension", WARPBREAKS).plot(5)
    assert words(ax.get_xticklabels()) == ["A:L", "A:M", "A:H", "B:L", "B:M", "B:H"]


def test_tukey_anscombe_has_guides_and_rs_curve(gala):
    ax = gala.plot_tukey_anscombe()
    assert [line.get_ydata()[0] for line in ax.lines[:3]] == [0, -2, 2]
    assert_allclose(red_line(ax)[:, 1], R["cases"]["gala"]["loess"], atol=1e-4)


def test_quantile_residuals_lie_within_their_counts_step():
    y = np.array([0, 2, 3, 5, 10])
    fit = glm("y ~ 1", {"y": y}, "poisson")
    x, residuals = scatter(fit.plot_qq(seed=1)).T
    assert_allclose(x, stats.norm.ppf((np.arange(1, 6) - 3 / 8) / 5.25))
    assert all(stats.poisson.cdf(y - 1, 4) < special.ndtr(residuals))
    assert all(special.ndtr(residuals) < stats.poisson.cdf(y, 4))
    assert_allclose(scatter(fit.plot_qq(seed=1))[:, 1], residuals)


def test_rootogram_hangs_weighted_frequencies_from_the_expected():
    observed, expected = bars(glm("y ~ 1", {"y": [0, 1, 3], "n": [5, 3, 2]}, "poisson", weights="n").plot_rootogram())
    assert_allclose(observed, [5, 3, 0, 2])
    assert_allclose(expected, 10 * stats.poisson.pmf(range(4), 0.9), rtol=1e-6)


def test_rootogram_bins_huge_counts_and_keeps_an_outlier_in_its_last_bar():
    y = np.random.default_rng(1).poisson(1e12, 500)
    observed, expected = bars(glm("y ~ 1", {"y": y}, "poisson").plot_rootogram())
    assert len(observed) <= 61
    assert_allclose([observed.sum(), expected.sum()], 500, rtol=0.01)
    ax = glm_nb("y ~ 1", {"y": [0, 1, 2, 3] * 100 + [10**6]}).plot_rootogram()
    assert_allclose(bars(ax)[0][[0, 3, -1]], [100, 100, 1])
    assert_allclose(bars(ax)[1].sum(), 401)
    assert "or more" in caption(ax)


def test_mean_variance_shows_the_variances_of_a_factors_groups():
    ax = glm("breaks ~ tension", WARPBREAKS, "poisson").plot_mean_variance()
    groups = WARPBREAKS.groupby("tension", observed=True).breaks.agg(["mean", "var"]).sort_values("mean")
    assert_allclose(ax.lines[0].get_xydata(), groups, rtol=1e-6)
    assert_allclose(red_line(ax)[:, 1], groups["mean"], rtol=1e-6)


@pytest.mark.parametrize("total", [3, 10**6])
def test_profile_of_a_poisson_mean(total):
    def root(beta):
        return np.sign(beta - np.log(total)) * np.sqrt(2 * special.kl_div(total, np.exp(beta)))

    ax = glm("y ~ 1", {"y": [total]}, "poisson").plot_profile("(Intercept)")
    values, roots = ax.lines[1].get_data()
    assert_allclose(roots, root(values), atol=1e-3)
    assert_allclose(red_line(ax)[0, 0], optimize.brentq(lambda beta: root(beta) + Z, -9, 20), atol=1e-6)


def test_coefficients_are_rate_ratios_with_the_errors_asked_for():
    fit = glm("y ~ g", {"y": [10, 40], "g": ["a", "b"]}, "poisson")
    ax = fit.plot_coef(method="wald", exponentiate=True, dispersion=4)
    assert words(ax.get_yticklabels()) == ["g", "a (reference)", "b"]
    assert_allclose(intervals(ax)[0, :, 0], 4 * np.exp(np.array([-2, 2]) * Z * np.sqrt(1 / 10 + 1 / 40)), rtol=1e-5)


def test_effect_is_per_unit_of_exposure():
    ax = glm("y ~ age", BRESLOW, "poisson", exposure="n").plot_effect("age", level=0.9)
    totals = BRESLOW.groupby("age", observed=True)[["y", "n"]].sum()
    rates, reach = totals.y / totals.n, np.exp(stats.norm.ppf(0.95) / np.sqrt(totals.y))
    assert_allclose(ax.lines[0].get_ydata(), rates, rtol=1e-6)
    assert_allclose(intervals(ax)[:, :, 1], np.column_stack([rates / reach, rates * reach]), rtol=1e-4)
    assert_allclose(scatter(ax)[:, 1], BRESLOW.y / BRESLOW.n)


def test_effect_averages_other_factors_on_the_link_scale_and_logs_its_axis():
    x = np.array([1.0, 2, 4, 8] * 2)
    fit = glm("y ~ log(x) + g", {"x": x, "g": list("aaaabbbb"), "y": x * np.repeat([1, 9], 4)}, "poisson")
    ax = fit.plot_effect("log(x)")
    assert ax.get_xscale() == "log"
    assert_allclose(ax.lines[0].get_ydata(), 3 * ax.lines[0].get_xdata(), rtol=1e-6)
    assert_allclose([line.get_ydata()[0] for line in fit.plot_effect("x", by="g").lines], [1, 9], rtol=1e-6)


def test_each_curve_of_an_interaction_has_its_own_name_and_rows():
    data = pd.DataFrame([(x, g, h) for x in (0.0, 1, 2) for g in (1, 2) for h in "pq"], columns=["x", "g", "h"])
    data["y"] = data.x + 10 * data.g + 100 * (data.h == "q")
    ax = lm("y ~ x * factor(g) + h", data).plot_effect("g:x", by="h")
    assert words(ax.get_legend().get_texts()) == ["1, p", "1, q", "2, p", "2, q"]
    assert_allclose([line.get_ydata()[0] for line in ax.lines], [10, 110, 20, 120])
    assert_allclose(scatter(ax)[::3, 1], [10, 110, 20, 120])


def test_dates_get_a_date_axis():
    days = pd.date_range("2020-01-01", periods=30, freq="30D")
    ax = drawn(glm("y ~ ns(as.numeric(day), 2)", {"day": days, "y": range(30)}, "poisson").plot_effect("day"))
    assert "2021" in words(ax.get_xticklabels())


def test_users_words_stay_text():
    levels = ["$a^$", "\\b$", "_c"]
    data = pd.DataFrame({"$x^$": range(12), "g": levels * 4, "y": [3, 1, 4, 9] * 3}, index=["$\\oops$"] * 12)
    fit = glm("y ~ `$x^$` + g", data, "poisson")
    assert set(words(drawn(fit.plot_effect("$x^$", by="g")).get_legend().get_texts())) == set(levels)
    assert set(words(drawn(fit.plot_effect("g")).get_xticklabels())) == set(levels)
    assert words(drawn(fit.plot([1, 5])).axes[0].texts) == ["$\\oops$"] * 3
    drawn(fit.plot_coef())


def test_letters_that_the_font_lacks_do_not_warn():
    glm("y ~ g", {"y": [1, 2], "g": ["地域", "\x07"]}, "poisson").plot_effect("g").figure.canvas.draw()


def test_excluded_rows_do_not_shift_the_names():
    gappy = pd.concat([GALA.head(2).assign(Area=np.nan).rename(index=str.upper), GALA])
    fit = glm("Species ~ log(Area) + Elevation + Nearest", gappy, "poisson", na_action="exclude")
    assert words(fit.plot(4).texts) == R["panels"]["glm"][3]["names"]


def test_infinite_and_aliased_coefficients():
    data = {"y": [2, 5, 3, 6, 0, 0], "g": list("aaaabb"), "x": [1, 2, 3, 4, 1, 2]}
    with pytest.warns(PoisregWarning):
        fit = glm("y ~ g + x + I(2 * x)", data, "poisson")
    assert words(drawn(fit.plot_coef()).get_yticklabels())[2:] == ["b (-∞)", "x", "I(2 * x) (no estimate)"]
    assert "2 rows" in caption(fit.plot(1))
    assert "-inf to" in caption(drawn(fit.plot_profile("gb")))
    assert fit.plot_effect("g").lines[0].get_ydata()[1] == 0
    with pytest.raises(PoisregError, match="aliased"):
        fit.plot_profile("I(2 * x)")


def test_many_rows_are_thinned_but_keep_their_extremes():
    random = np.random.default_rng(1)
    x = random.normal(size=50_000)
    y = random.poisson(np.exp(x / 2))
    y[123] = 60
    fit = glm("y ~ x", {"x": x, "y": y}, "poisson")
    points = scatter(fit.plot_effect("x"))
    assert len(points) < 2000
    assert_allclose([points[:, 0].min(), points[:, 0].max(), points[:, 1].max()], [x.min(), x.max(), 60])
    assert words(fit.plot(4).texts)[0] == "123"
    means = np.exp(fit.coef.iloc[0] + fit.coef.iloc[1] * x)
    assert_allclose(bars(fit.plot_rootogram())[1][:6], [stats.poisson.pmf(k, means).sum() for k in range(6)], rtol=1e-5)


@pytest.mark.parametrize("model", [hurdle, zeroinfl])
def test_two_part_fits_have_the_panels_that_need_no_leverage(model):
    fit = model("Sa ~ W | 1", CRABS)
    assert len(fit.plot(seed=1).axes) == 3
    assert_allclose(bars(fit.plot_rootogram())[:, 0], 62, rtol=0.01)
    with pytest.raises(PoisregError, match="leverages"):
        fit.plot(5)


def test_a_linear_model_has_no_plots_for_counts():
    fit = lm("Sa ~ W", CRABS)
    assert not any(hasattr(fit, name) for name in ("plot_rootogram", "plot_mean_variance"))


def test_plots_go_on_the_users_axes(crabs):
    figure, axes = pyplot.subplots(2, 2)
    assert crabs.plot(ax=axes) is figure
    assert crabs.plot_coef(ax=axes[0, 0]) is axes[0, 0]
    assert pyplot.get_fignums() == [figure.number]


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("plot", {"which": 7}, "which must be"),
        ("plot", {"ax": [None]}, "one Axes for each panel"),
        ("plot_coef", {"ax": "left"}, "matplotlib Axes"),
        ("plot_effect", {"term": "w"}, "Did you mean 'W'"),
        ("plot_effect", {"term": "W", "level": 95}, "level must"),
        ("plot_profile", {"parm": "W", "vcov": "HC0"}, "no robust form"),
    ],
)
def test_refusals_leave_no_empty_figure(crabs, method, arguments, message):
    with pytest.raises(PoisregError, match=message):
        getattr(crabs, method)(**arguments)
    assert not pyplot.get_fignums()


def test_dask_fits_have_the_plots_that_need_no_rows():
    fit = glm("Sa ~ W", dd.from_pandas(CRABS, npartitions=2), "poisson")
    assert_allclose(bars(fit.plot_rootogram())[0, 0], 62)
    with pytest.raises(PoisregError, match="needs all rows in memory"):
        fit.plot()


def test_a_figure_that_a_notebook_shows_as_a_value_is_not_shown_again(crabs, monkeypatch):
    figure = crabs.plot([1, 3])
    monkeypatch.setattr(matplotlib, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figure._repr_mimebundle_(include=None, exclude=None)
    assert not pyplot.get_fignums()


def test_only_plots_need_matplotlib():
    script = "import sys; sys.modules['matplotlib'] = None\nimport poisreg\npoisreg.lm('y ~ 1', {'y': [1, 2]}).plot()"
    message = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "PoisregError" in message
    assert 'pip install "/path/to/poisreg[plot]"' in message


def test_the_effect_of_a_quasi_fit_to_a_table_names_the_dispersion_of_its_repeated_rows():
    table = CRABS.assign(n=1 + np.arange(len(CRABS)) % 3)
    rows = glm("Sa ~ W", table.loc[table.index.repeat(table.n)], "quasipoisson")
    label = caption(glm("Sa ~ W", table, "quasipoisson", weights="n").plot_effect("W", ax=Figure().subplots()))
    assert "counts each row once, whatever its frequency" in label
    assert float(label.partition("dispersion=")[2].rstrip(")")) == pytest.approx(rows.dispersion, rel=1e-3)
    assert caption(rows.plot_effect("W", ax=Figure().subplots())) == "W"
