"""The options of plot_effect() and plot_coef(), read back from their artists, and plots on unusual Axes."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from captions import caption
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from numpy.testing import assert_allclose
from simulated import counts

import poisreg as pr

DATA = counts()
RATES = pr.glm("y ~ x + g + h", DATA, "poisson", exposure="t")


def scatters(ax):
    return [collection for collection in ax.collections if isinstance(collection, PathCollection)]


def points(ax):
    return np.vstack([scatter.get_offsets() for scatter in scatters(ax)])


def row_names(ax):
    ax.figure.draw_without_rendering()
    return [label.get_text() for label in ax.get_yticklabels()]


class TestEffectCurves:
    def test_a_log_axis_that_passes_a_million_has_one_notation(self):
        trade = pr.lm("log(Euros) ~ log(dist_km)", pr.datasets.load("trade"))
        names = row_names(trade.plot_effect("dist_km", log_y=True))
        assert len(names) > 3
        assert all("10^" in name for name in names)

    def test_at_holds_a_level_sets_the_exposure_and_gives_the_range(self):
        ax = RATES.plot_effect("x", at={"g": "b", "h": "u", "t": 100, "x": [2, 8]})
        x, y = ax.lines[0].get_data()
        assert (x[0], x[-1]) == (2, 8)
        assert_allclose(y, RATES.predict({"x": x, "g": "b", "h": "u", "t": 100}, "response"))
        rows = DATA.query("g == 'b' and h == 'u' and x >= 2")
        assert_allclose(points(ax), np.column_stack([rows.x, 100 * rows.y / rows.t]))
        assert "at g = b, h = u" in caption(ax)
        assert ax.get_ylabel() == "y at t = 100"

    def test_at_chooses_the_curves_in_any_order(self):
        ax = pr.lm("y ~ x * z", DATA).plot_effect("x", by="z", at={"z": [1, -1]})
        assert [text.get_text() for text in ax.get_legend().get_texts()] == ["1", "-1"]
        assert len(scatters(ax)[0].get_offsets()) == (DATA.z > 0).sum()

    def test_a_range_of_dates_may_be_text(self):
        days = pd.date_range("2020-01-01", periods=30, freq="30D")
        fit = pr.glm("y ~ as.numeric(day)", {"day": days, "y": range(30)}, "poisson")
        x, _ = fit.plot_effect("day", at={"day": ["2021-01-01", "2021-01-11"]}).lines[0].get_data()
        assert x[-1] - x[0] == 10

    def test_each_curve_spans_the_rows_of_its_group(self):
        data = DATA.assign(x=DATA.x + 3 * (DATA.g == "b"))
        ax = pr.glm("y ~ x * g", data, "poisson").plot_effect("x", by="g")
        ends = [line.get_xdata()[[0, -1]] for line in ax.lines]
        assert_allclose(ends, data.groupby("g").x.agg(["min", "max"]))

    def test_a_group_with_one_value_is_a_point_and_one_with_no_rows_is_left_out(self):
        data = DATA.assign(x=DATA.x.where(DATA.g != "a", 2)).query("not (g == 'c' and h == 'v')")
        ax = pr.glm("y ~ x + g + h", data, "poisson").plot_effect("x", by=["g", "h"])
        assert [len(line.get_xdata()) == 1 for line in ax.lines] == [True, True, False, False, False]
        assert ax.lines[0].get_marker() == "o"

    @pytest.mark.parametrize(
        ("term", "is_joined"), [("g", False), ("factor(w)", False), ("ordered(g)", True), ("cut(x, 3)", True)]
    )
    def test_only_ordered_levels_are_joined(self, term, is_joined):
        ax = pr.glm(f"y ~ {term} * h", DATA, "poisson").plot_effect(term, by="h")
        assert [line.get_linestyle() != "None" for line in ax.lines] == [is_joined] * 2

    def test_one_part_is_drawn_without_points(self):
        fit = pr.zeroinfl("y ~ g + h", DATA)
        ax = fit.plot_effect("g", part="zero", weights="proportional")
        assert_allclose(ax.lines[0].get_ydata(), fit.emmeans("g", part="zero", weights="proportional").table.estimate)
        assert not scatters(ax)

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ({"points": "rug"}, "points must be"),
            ({"at": {"x": 2}}, "gives its range"),
            ({"log_y": "yes"}, "True or False"),
            ({"part": "count", "points": "partial"}, "cannot go with part"),
        ],
    )
    def test_refusals(self, arguments, message):
        with pytest.raises(pr.PoisregError, match=message):
            pr.hurdle("y ~ x", DATA).plot_effect("x", **arguments)
        assert not pyplot.get_fignums()


class TestEffectPoints:
    def test_none(self):
        assert not scatters(RATES.plot_effect("x", points=False))

    def test_the_partial_residuals_of_a_linear_model_are_rs(self):
        fit = pr.lm("y ~ x + z", DATA)
        partial = fit.predict(type="terms")["x"] + fit.residuals() + DATA.y.mean()
        assert_allclose(points(fit.plot_effect("x", points="partial"))[:, 1], partial)

    @pytest.mark.parametrize("term", ["x", "g"])
    @pytest.mark.parametrize("link", ["log", "identity"])
    def test_the_partial_residuals_of_an_exact_fit_lie_on_its_curve(self, term, link):
        family = pr.quasipoisson(link)
        data = DATA.assign(y=DATA.t * family.linkinv(1 + DATA.x / 4 + (DATA.g == "b") + DATA.w / 3))
        ax = pr.glm("y ~ x + g + w", data, family, exposure="t").plot_effect(term, points="partial", at={"t": 10})
        x, y = points(ax).T
        assert_allclose(y, np.interp(x if term == "x" else x.round(), *ax.lines[0].get_data()), rtol=1e-4)

    def test_the_partial_residuals_of_proportions_are_proportions(self):
        y = points(pr.glm("I(y > 0) ~ x + g", DATA, "binomial").plot_effect("x", points="partial"))[:, 1]
        assert (y > y.mean()).tolist() == (DATA.y > 0).tolist()
        assert 0 < y.min() < y.max() < 1

    @pytest.mark.parametrize(
        ("formula", "family", "options"),
        [
            ("y ~ g + x", "poisson", {"exposure": "t"}),
            ("y ~ g + x", pr.poisson("sqrt"), {"exposure": "t"}),
            ("y / t ~ g + x", "poisson", {"weights": "t"}),
        ],
    )
    def test_grouped_rates_are_events_over_exposure(self, formula, family, options):
        fit = pr.glm(formula, DATA, family, **options)
        for term, groups in (("g", DATA.g), ("x", pd.qcut(DATA.x, 10))):
            totals = DATA.groupby(groups, observed=True)[["y", "t"]].sum()
            assert_allclose(points(fit.plot_effect(term, points="grouped"))[:, 1], totals.y / totals.t)

    def test_a_few_values_with_one_row_each_are_not_pooled(self):
        data = pd.DataFrame({"x": [1, 2, 4, 8, 16, 32], "y": [9, 7, 8, 4, 3, 1]})
        ax = pr.glm("y ~ log(x)", data, "poisson").plot_effect("x", points="grouped")
        assert_allclose(points(ax), data)

    def test_grouped_proportions_count_the_trials(self):
        ax = pr.glm("cbind(y, misses) ~ w", DATA, "binomial").plot_effect("w", points="grouped")
        totals = DATA.groupby("w")[["y", "misses"]].sum()
        assert_allclose(points(ax), np.column_stack([totals.index, totals.y / totals.sum(axis=1)]))

    def test_groups_of_any_size_have_dots_of_one_size(self):
        data = counts(5000).assign(g=lambda data: np.where(data.z > 2, "few", "many"))
        ax = pr.glm("y ~ x + g", data, "poisson").plot_effect("x", by="g", points="observed")
        assert len({dots.get_sizes()[0] for dots in scatters(ax) if dots.get_linewidth()[0] == 0}) == 1

    def test_a_far_point_is_marked_at_the_edge_of_a_linear_axis(self):
        data = DATA.assign(t=DATA.t.where(DATA.index != DATA.y.idxmax(), 0.001))
        ax = pr.glm("y ~ x", data, "poisson", exposure="t").plot_effect("x")
        assert ax.get_yscale() == "linear"
        assert ax.get_ylim()[1] < 9 * ax.lines[0].get_ydata().max()
        assert scatters(ax)[0].get_offsets()[0, 1] == ax.get_ylim()[1]
        assert "beyond the axis" in caption(ax)

    def test_rare_events_are_grouped_unless_the_user_chooses(self):
        data = counts(2000)
        fit = pr.glm("I(z > 2) ~ x", data, "binomial")
        assert len(points(fit.plot_effect("x"))) == 10
        assert len(scatters(fit.plot_effect("x", points="observed"))[-1].get_offsets()) == len(data)

    def test_a_log_axis_counts_the_zeros_that_it_cannot_show(self):
        ax = RATES.plot_effect("x", log_y=True)
        assert ax.get_yscale() == "log"
        assert f"{(DATA.y == 0).sum()} points beyond" in caption(ax)


class TestForest:
    def test_levels_stand_under_their_factor_with_the_reference(self):
        fit = pr.glm("y ~ x + relevel(factor(g), ref = 'b') + x:h", DATA, "poisson")
        ax = fit.plot_coef(exponentiate=True, labels={'relevel(factor(g), ref = "b")': "Group", "x": "Age"})
        assert row_names(ax) == ["Age", "Group", "b (reference)", "a", "c", "Age \N{MULTIPLICATION SIGN} h", "v"]
        _, estimates, reference = ax.lines[:3]
        assert_allclose(estimates.get_xydata(), np.column_stack([np.exp(fit.coef[1:]), [0, 3, 4, 6]]))
        assert reference.get_xydata().tolist() == [[1, 2]]

    def test_each_part_has_its_title(self):
        fit = pr.hurdle("y ~ x | h", DATA)
        assert row_names(fit.plot_coef()) == ["Count part", "x", "Zero part", "h", "u (reference)", "v"]
        assert "count part" in caption(fit.plot_coef("count_x"))

    def test_chosen_coefficients_keep_their_order_and_their_intervals(self):
        ax = RATES.plot_coef(["gc", "x", "(Intercept)"])
        assert row_names(ax) == ["g", "a (reference)", "c", "x", "(Intercept)"]
        assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 0], RATES.confint(["gc", "x", "(Intercept)"]))

    def test_bases_are_left_out_unless_they_are_asked_for_or_alone(self):
        fit = pr.glm("y ~ ns(x, 3) + z", DATA, "poisson")
        assert row_names(fit.plot_coef()) == ["z"]
        assert "not shown: ns(x, 3)" in caption(fit.plot_coef())
        assert row_names(fit.plot_coef("ns(x, 3)")) == ["ns(x, 3)", "1", "2", "3"]
        assert len(row_names(fit.update(". ~ . - z").plot_coef())) == 4

    @pytest.mark.parametrize("is_on_users_axes", [False, True])
    def test_every_level_is_named_and_no_names_touch(self, is_on_users_axes):
        fit = pr.lm("y ~ factor(k)", DATA.assign(k=DATA.index % 60))
        ax = fit.plot_coef(ax=pyplot.subplots()[1] if is_on_users_axes else None)
        assert row_names(ax)[2:] == [str(level) for level in range(1, 60)]
        boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
        assert all(lower.y1 <= upper.y0 + 1 for upper, lower in pairwise(boxes))  # to a pixel

    def test_a_label_for_no_term_is_refused(self):
        with pytest.raises(pr.PoisregError, match="labels has 'size'"):
            RATES.plot_coef(labels={"size": "Size"})


class TestUsersAxes:
    @pytest.mark.parametrize("which", range(1, 7))
    @pytest.mark.parametrize("scale", ["xscale", "yscale"])
    def test_a_panel_keeps_a_log_axis(self, which, scale):
        _, ax = pyplot.subplots(subplot_kw={scale: "log"})
        RATES.plot(which, ax=ax).figure.draw_without_rendering()
        assert getattr(ax, f"get_{scale}")() == "log"

    def test_an_effect_keeps_a_log_axis(self):
        _, ax = pyplot.subplots(subplot_kw={"yscale": "log"})
        assert "(log scale)" in RATES.plot_effect("g", ax=ax).get_ylabel()

    @pytest.mark.parametrize("method", ["plot_effect", "plot_coef"])
    def test_a_level_stays_text_on_shared_axes(self, method):
        fit = pr.glm("y ~ g", DATA.assign(g=DATA.g.replace({"b": "$1^$", "c": "地域"})), "poisson")
        figure, (first, second) = pyplot.subplots(1, 2, sharex=True, sharey=True)
        getattr(fit, method)("g", ax=second)
        later = figure.add_subplot(3, 3, 5, sharex=second, sharey=second)
        pickle.loads(pickle.dumps(figure)).canvas.draw()
        figure.canvas.draw()
        for ax in (first, later):
            assert any("$1^$" in label.get_text() for label in ax.get_xticklabels() + ax.get_yticklabels())


class TestNotes:
    @pytest.mark.parametrize("label", ["Width (cm)", "Width\nin cm", ""])
    def test_they_stay_beneath_a_new_label_and_within_the_figure(self, label):
        ax = RATES.plot_effect("x", at={"g": "b", "h": "u"})
        ax.set(xlabel=label)
        ax.figure.draw_without_rendering()
        (notes,) = ax.texts
        assert ax.get_xlabel() == label
        assert "at g = b, h = u" in notes.get_text()
        box = notes.get_window_extent()
        assert 0 <= box.y0 < box.y1 <= ax.xaxis.label.get_window_extent().y0

    def test_a_second_plot_replaces_them(self):
        ax = RATES.plot_effect("x", at={"g": "b"})
        RATES.plot_effect("x", at={"g": "a"}, ax=ax)
        assert "g = a" in caption(ax)
        assert "g = b" not in caption(ax)

    def test_they_do_not_squeeze_a_narrow_panel(self):
        figure, ax = pyplot.subplots(figsize=(2, 4), layout="constrained")
        RATES.plot_effect("x", cluster="site", ax=ax)
        figure.draw_without_rendering()
        assert ax.texts[0].get_window_extent().width > figure.bbox.width
        assert ax.get_position().width > 0.5

    def test_they_are_hidden_with_the_label(self):
        ax = RATES.plot_effect("x", cluster="site")
        ax.xaxis.label.set_visible(False)
        assert not ax.texts[0].get_visible()
