"""The options of emmeans(), pairs() and slopes(), where R has no answer to record."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import counts

import poisreg as pr

DATA = counts()
FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]


def poisson(terms, data=DATA, **options):
    return pr.glm(f"y ~ {terms}", data, "poisson", **options)


class TestProportionalWeights:
    def test_frequencies_count_as_repeated_rows(self):
        fits = poisson("g * h + dose", weights="w"), poisson("g * h + dose", DATA.loc[DATA.index.repeat(DATA.w)])
        table, repeated = (fit.emmeans("g", weights="proportional").table[FIGURES] for fit in fits)
        assert_allclose(table, repeated, rtol=1e-5)

    def test_a_level_of_zeros_is_left_out(self):
        data = DATA.assign(y=DATA.y * (DATA.g != "a"))
        with pytest.warns(pr.PoisregWarning):
            fit = poisson("h + g", data)
        expected = poisson("h + g", data[data.g != "a"]).emmeans("h", weights="proportional")
        assert_allclose(fit.emmeans("h", weights="proportional").table[FIGURES], expected.table[FIGURES], rtol=1e-5)

    def test_sites_are_weighted_within_their_region(self):
        data = DATA.assign(plot=DATA.h + DATA.g)
        means = pr.lm("y ~ h + plot", data).emmeans("h", weights="proportional")
        assert_allclose(means.table.estimate, data.groupby("h").y.mean())

    def test_levels_that_no_row_has_together_are_refused(self):
        fit = poisson("g + h + dose", DATA.query("not (g == 'c' and h == 'v')"))
        with pytest.raises(pr.PoisregError, match="no proportions"):
            fit.emmeans("g", at={"g": "c", "h": "v"}, weights="proportional")


class TestChosenExposure:
    @pytest.mark.parametrize("link", ["log", "identity", "sqrt"])
    def test_means_and_differences_grow_with_it(self, link):
        fit = pr.glm("y ~ g + h", DATA, pr.poisson(link), exposure="t")
        rates, means = fit.emmeans("g"), fit.emmeans("g", at={"t": 1e5})
        assert_allclose(means.table[FIGURES], 1e5 * rates.table[FIGURES])
        assert "given exposure: t = 100,000" in str(means)
        for scale, factor in (("difference", 1e5), ("ratio", 1)):
            assert_allclose(means.pairs(scale=scale).table[FIGURES], factor * rates.pairs(scale=scale).table[FIGURES])
        assert fit.emmeans("t", at={"t": [1, 3]}).pairs(scale="ratio").table.estimate[0] == pytest.approx(1 / 3)
        with pytest.raises(pr.PoisregError, match=r"undefined|positive"):
            fit.emmeans("g", at={"t": 0})

    def test_an_array_is_set_by_the_name_of_its_argument(self):
        means = poisson("g", exposure=DATA.t.to_numpy()).emmeans("g", at={"exposure": 7})
        assert_allclose(means.table[FIGURES], 7 * poisson("g", exposure="t").emmeans("g").table[FIGURES])

    def test_other_offsets_stay_at_zero(self):
        fit = poisson("g + offset(z / 10)", exposure="t")
        assert_allclose(fit.emmeans("g", at={"t": 1}).table[FIGURES], fit.emmeans("g").table[FIGURES])

    def test_an_exposure_that_is_also_a_predictor_is_set_as_both(self):
        fit = poisson("g + log(t)", exposure="t")
        expected = fit.predict({"g": list("abc"), "t": 2}, "response")
        assert_allclose(fit.emmeans("g", at={"t": 2}).table.estimate, expected)

    def test_a_predictor_within_an_offset_does_not_set_it(self):
        assert "per unit" in str(poisson("g + x + offset(log(x * t))").emmeans("g", at={"x": 2}))


class TestParts:
    def test_the_zero_part_of_a_hurdle_is_the_chance_of_a_positive_count(self):
        means = pr.hurdle("y ~ g", DATA).emmeans("g", part="zero")
        binary = pr.glm("I(y > 0) ~ g", DATA, "binomial").emmeans("g")
        assert_allclose(means.table[FIGURES], binary.table[FIGURES], rtol=1e-5)
        assert "probability of a positive y" in str(means)
        assert "odds ratios" in str(means.pairs())

    def test_the_count_part_of_a_hurdle_is_that_of_the_positive_rows_per_unit_of_exposure(self):
        means = pr.hurdle("y ~ g", DATA, exposure="t").emmeans("g", part="count")
        truncated = pr.zerotrunc("y ~ g", DATA[DATA.y > 0], exposure="t")
        assert_allclose(means.table[FIGURES], truncated.emmeans("g", part="count").table[FIGURES], rtol=1e-5)
        assert means.table.estimate[0] == pytest.approx(np.exp(truncated.coef.iloc[0]), rel=1e-5)
        assert "per unit of exposure" in str(means)

    def test_the_parts_of_a_zero_inflated_mean_multiply(self):
        fit = pr.zeroinfl("y ~ g + x", DATA, exposure="t")
        whole, count, zero = (fit.emmeans("g", at={"t": 2}, part=part) for part in (None, "count", "zero"))
        assert_allclose(whole.table.estimate, count.table.estimate * (1 - zero.table.estimate))
        assert "exposure" not in str(zero)

    def test_a_term_in_the_exposure_is_no_offset(self):
        fit = pr.zeroinfl("y ~ g + log(t) | 1", DATA, exposure="t")
        at_mean = fit.predict({"g": list("abc"), "t": DATA.t.mean()})
        assert_allclose(fit.emmeans("g").table.estimate, at_mean / DATA.t.mean())

    def test_a_part_that_the_model_lacks_is_refused(self):
        with pytest.raises(pr.PoisregError, match="no count part"):
            poisson("g").emmeans("g", part="count")
        with pytest.raises(pr.PoisregError, match="no zero part"):
            pr.zerotrunc("positive ~ g", DATA).emmeans("g", part="zero")


class TestPairs:
    def test_names_follow_the_direction(self):
        means = poisson("g").emmeans("g")
        assert means.pairs(reverse=True).table.term.tolist() == ["b / a", "c / a", "c / b"]
        assert means.pairs(reference="b").table.term.tolist() == ["a / b", "c / b"]
        assert means.pairs(reference="b", reverse=True, scale="difference").table.term.tolist() == ["b - a", "b - c"]
        assert "sidak, for a family of 2 comparisons" in str(means.pairs(reference="b"))

    @pytest.mark.parametrize(
        ("terms", "reference", "first"),
        [("dose", 10, "25 / 10"), ("dose", "25.0", "10 / 25"), ("big", True, "FALSE / TRUE")]
        + [(["g", "h"], reference, "a u / b v") for reference in (("b", "v"), "b v")],
    )
    def test_a_reference_in_any_spelling(self, terms, reference, first):
        fit = poisson("g + h + dose + big", DATA.assign(big=DATA.x > 3))
        assert fit.emmeans(terms).pairs(reference=reference).table.term[0] == first

    def test_differences_of_a_logged_response_are_those_of_its_means(self):
        means = pr.lm("log(size) ~ h", DATA).emmeans("h")
        difference = means.pairs(scale="difference").table.iloc[0]
        assert difference.estimate == pytest.approx(-np.diff(means.table.estimate)[0])
        assert difference.std_error == pytest.approx(np.hypot(*means.table.std_error))

    @pytest.mark.parametrize(
        ("terms", "arguments", "message"),
        [
            ("g", {"reference": "d"}, "no level of g. The levels are 'a', 'b', 'c'"),
            ("g", {"reference": ("a", "u")}, "no level of g"),
            (["g", "h"], {"reference": "a"}, "a level for each compared column"),
            ("g", {"scale": "odds"}, "scale must be"),
            ("g", {"scale": "ratio"}, "negative"),
            ("g", {"reverse": "yes"}, "True or False"),
        ],
    )
    def test_refusals(self, terms, arguments, message):
        with pytest.raises(pr.PoisregError, match=message):
            pr.lm("I(y - 100) ~ g + h", DATA).emmeans(terms).pairs(**arguments)


class TestSlopesByGroup:
    def test_groups_with_their_own_coefficients_have_the_slopes_of_their_own_fits(self):
        slopes = poisson("h * (x + g)", exposure="t").slopes(["x", "g"], by="h")
        assert slopes.columns[:4].tolist() == ["term", "contrast", "h", "estimate"]
        for level, rows in DATA.groupby("h"):
            expected = poisson("x + g", rows, exposure="t").slopes()
            assert_allclose(slopes.loc[slopes.h == level, FIGURES], expected[FIGURES], rtol=1e-4)

    def test_groups_average_to_the_whole(self):
        fit = pr.hurdle("y ~ x", DATA, weights="w")
        slopes = fit.slopes(by=["dose", "g"])
        sizes = DATA.groupby(["g", "dose"]).w.sum()
        assert list(zip(slopes.g, slopes.dose, strict=True)) == sizes.index.tolist()
        assert np.average(slopes.estimate, weights=sizes) == pytest.approx(fit.slopes().estimate[0])

    def test_dates_make_groups_and_stay_out_of_a_pickle(self):
        fit = poisson("x", DATA.assign(visit=pd.to_datetime("2020-01-01") + pd.to_timedelta(DATA.w, "D")))
        assert fit.slopes(by="visit").visit.tolist() == ["2020-01-02", "2020-01-03", "2020-01-04"]
        assert b"visit" not in pickle.dumps(fit)

    @pytest.mark.parametrize(("by", "message"), [("hh", "Did you mean 'h'"), (0.9, "by name"), ("gap", "missing")])
    def test_refusals(self, by, message):
        with pytest.raises(pr.PoisregError, match=message):
            poisson("x", DATA.assign(gap=DATA.h.mask(DATA.z > 1))).slopes("x", by)
