"""`compare()` as the table for a paper. The numbers are R's, for glm(Sa ~ W + C, poisson, crabs) and its like."""

import re
from xml.etree import ElementTree

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import poisreg as pr

CRABS = pr.datasets.load("crabs")
WIDTH = pr.glm("Sa ~ W", CRABS, "poisson")
COLOUR = WIDTH.update(". ~ . + C")
HURDLE = pr.hurdle("Sa ~ W + C | W", CRABS)


def rows_of(comparison):
    """The cells of the Markdown table, as a list for each row."""
    lines = [line for line in comparison.to_markdown().splitlines() if line.startswith("|")]
    return [[cell.strip().replace("&emsp;", "> ") for cell in line.split("|")[1:-1]] for line in lines[2:]]


def cells_of(comparison):
    return {label: cells for label, *cells in rows_of(comparison)}


def notes_of(comparison):
    return comparison.to_markdown().splitlines()[-1]


def test_the_usual_table():
    cells = cells_of(pr.compare(WIDTH, COLOUR))
    assert list(cells) == ["(Intercept)", "W", "C2", "C3", "C4", "N", "Df", "Log-likelihood", "AIC", "BIC"]
    assert cells["W"] == ["0.1640 (0.0200)", "0.1493 (0.0208)"]
    assert cells["C2"] == ["", "-0.200 (0.154)"]
    assert cells["AIC"] == ["927.18", "924.64"]


def test_ratios_with_profile_intervals_under_a_labelled_factor():
    comparison = pr.compare(COLOUR, exponentiate=True, show="interval", terms="C", labels={"C": "Colour"}, digits=2)
    assert rows_of(comparison)[:5] == [
        ["*Colour*", ""],
        ["> 1", "Ref."],
        ["> 2", "0.82 (0.61, 1.12)"],
        ["> 3", "0.65 (0.46, 0.92)"],
        ["> 4", "0.64 (0.42, 0.96)"],
    ]
    assert "rate ratios. 95% confidence intervals are in brackets: profile likelihood" in notes_of(comparison)
    limits = comparison.table["Model 1"].loc["C3", ["conf_low", "conf_high"]]
    np.testing.assert_allclose(limits, [0.460044, 0.919979], 1e-4)


def test_a_ratio_has_the_standard_error_of_a_ratio():
    numbers = pr.compare(COLOUR, exponentiate=True).table["Model 1"].loc["C3"]
    np.testing.assert_allclose(numbers, np.exp(-0.436363027) * np.array([1, 0.176357753]))


def test_wald_intervals_at_another_level():
    comparison = pr.compare(COLOUR, show="interval", method="wald", level=0.9, digits=3)
    assert cells_of(comparison)["C3"] == ["-0.436 (-0.726, -0.146)"]
    assert notes_of(comparison).startswith("90% confidence intervals are in brackets: Wald")


@pytest.mark.parametrize(("stars", "expected"), [(True, [3, 3, 0, 1, 1]), ([0.02, 0.2, 1e-6], [2, 3, 1, 2, 1])])
def test_stars(stars, expected):
    comparison = pr.compare(COLOUR, stars=stars)
    assert [cell.count("*") for _, cell in rows_of(comparison)[:5]] == expected
    assert ("* p < 0.05, ** p < 0.01" if stars is True else "* p < 0.2, ** p < 0.02") in str(comparison)


def test_a_star_agrees_with_the_interval_beside_it():
    # Wald's test has p = 0.051 here, and the likelihood ratio 0.013.
    fit = pr.glm("y ~ g", {"y": [1, 8], "g": ["a", "b"]}, "poisson")
    assert "*" not in cells_of(pr.compare(fit, stars=[0.04]))["gb"][0]
    assert re.match(r"[\d.]+\* \(0\.", cells_of(pr.compare(fit, stars=[0.04], show="interval"))["gb"][0])


def test_terms_choose_and_order_the_rows():
    assert pr.compare(WIDTH, COLOUR, terms=["C4", "W", "C2", "C4"]).table.index.tolist() == ["C4", "C2", "W"]
    assert pr.compare(HURDLE, terms="W").table.index.tolist() == ["W", "zero_W"]
    assert pr.compare(HURDLE, terms="count_W").table.index.tolist() == ["W"]
    assert next(iter(cells_of(pr.compare(WIDTH, terms=[])))) == "N"


def test_an_interaction_lines_up_however_it_was_written():
    fits = [
        pr.lm(formula, pr.datasets.load("ships"))
        for formula in ("service ~ type * factor(period)", "service ~ factor(period) * type")
    ]
    table = pr.compare(*fits).table
    assert len(table) == len(fits[0].coef)
    np.testing.assert_allclose(table["Model 1"], table["Model 2"])


def test_coefficients_that_share_a_name_keep_their_rows():
    fit = pr.glm("Sa ~ C + C2", CRABS.assign(C2=CRABS["W"]), "poisson")
    table = pr.compare(fit).table["Model 1"]
    np.testing.assert_allclose(table.loc[["C2", "C2'"], "estimate"], [-0.199686487, 0.149342714])


def test_labels_reach_interactions_levels_parts_responses_and_figures():
    fits = [pr.hurdle("Sa ~ W * C | W", CRABS), pr.lm("Wt ~ W", CRABS)]
    labels = {"W": "Width", "zero_W": "Size", "C2": "Medium", "Sa": "Males", "N": "Crabs", "Zero part": "Any"}
    cells = cells_of(pr.compare(*fits, labels=labels))
    assert {"> Width", "> Medium", "> C3", "> *Width \N{MULTIPLICATION SIGN} C*", "> > 4", "*Any*", "> Size"} < set(
        cells
    )
    assert cells["Response"] == ["Males", "Wt"]
    assert cells["Crabs"] == ["173", "173"]


def test_each_fit_shows_its_own_reference_level():
    last = COLOUR.update(contrasts={"C": "contr.SAS"})
    cells = cells_of(pr.compare(COLOUR, last, WIDTH, labels={"C": "Colour"}, digits=2))
    assert cells["> 1"] == ["Ref.", "0.45 (0.21)", ""]
    assert cells["> 4"] == ["-0.45 (0.21)", "Ref.", ""]


def test_the_zero_parts_say_what_they_model():
    notes = notes_of(pr.compare({"H": HURDLE, "Z": pr.zeroinfl("Sa ~ W", CRABS)}, exponentiate=True))
    assert "rate ratios and odds ratios" in notes
    assert "a positive count (H), and of an excess zero (Z)" in notes


def test_each_fit_keeps_and_names_its_own_errors():
    robust = WIDTH.update(vcov="HC0")
    comparison = pr.compare({"plain": WIDTH, "robust": robust})
    assert cells_of(comparison)["W"] == ["0.1640 (0.0200)", "0.1640 (0.0305)"]
    assert re.search(r"model-based \(plain\).*HC0\) \(robust\)", notes_of(comparison))


@pytest.mark.parametrize(
    "other",
    [WIDTH.update(data=CRABS[:100]), WIDTH.update("I(Sa + 1) ~ ."), WIDTH.update(weights="Wt"), pr.lm("Sa ~ W", CRABS)],
)
def test_fits_whose_likelihoods_differ_in_kind_are_not_ranked(other):
    comparison = pr.compare(WIDTH, other)
    assert "AIC" not in cells_of(comparison)
    assert "cannot be compared" in notes_of(comparison)
    figures = comparison.glance()
    assert figures[["delta_aic", "aic_weight", "delta_aicc", "aicc_weight"]].isna().all(axis=None)
    assert "cannot be compared" in repr(figures)


def test_only_a_table_that_would_rank_the_fits_says_that_it_cannot():
    fits = (WIDTH, WIDTH.update(data=CRABS[:100]))
    assert "cannot be compared" not in notes_of(pr.compare(*fits, figures="nobs"))
    assert "cannot be compared" in notes_of(pr.compare(*fits, figures=["nobs", "aic"]))


def test_criteria_and_their_weights():
    figures = pr.compare(WIDTH, WIDTH.update("Sa ~ Wt"), COLOUR, WIDTH.update(family="quasipoisson")).glance()
    aic = np.array([927.176244412, 920.164089847, 924.642456979])
    k = np.array([2, 2, 5])
    for name, values in {"aic": aic, "aicc": aic + 2 * k * (k + 1) / (173 - k - 1)}.items():
        likelihoods = np.exp((values[1] - values) / 2)
        np.testing.assert_allclose(figures[name], [*values, np.nan])
        np.testing.assert_allclose(figures[f"delta_{name}"], [*(values - values[1]), np.nan], 1e-8)
        np.testing.assert_allclose(figures[f"{name}_weight"], [*(likelihoods / likelihoods.sum()), np.nan], 1e-8)
    np.testing.assert_allclose(figures["deviance_explained"][:3], [0.102582083384, 0.113663383940, 0.116068018778])


def test_figures_choose_the_lower_rows():
    comparison = pr.compare(WIDTH, COLOUR, terms=[], figures=["family", "aic_weight", "deviance_explained"])
    assert rows_of(comparison) == [
        ["Family", "Poisson", "Poisson"],
        ["AIC weight", "0.220", "0.780"],
        ["Deviance explained", "10.3%", "11.6%"],
    ]


def test_a_frequency_table_counts_its_observations():
    table = CRABS.groupby(["Sa", "C"], observed=True).size().reset_index(name="n")
    fit = pr.glm("Sa ~ C", table, "poisson", weights="n")
    assert fit.aicc == pytest.approx(pr.glm("Sa ~ C", CRABS, "poisson").aicc)
    assert cells_of(pr.compare(fit))["N, with frequencies"] == ["173"]


def test_figures_that_do_not_exist():
    assert pr.glm("y ~ x", {"y": [1, 4, 2], "x": [1, 2, 3]}, "poisson").aicc == np.inf
    assert np.isnan(pr.glm("y ~ x", {"y": [2, 2, 2], "x": [1, 2, 3]}, "poisson").deviance_explained)


def test_aliased_and_infinite_coefficients():
    data = pd.DataFrame({"y": [0, 0, 3, 5, 2, 4], "g": list("bbaacc"), "x": [0, 0, 0, 0, 1, 1]})
    with pytest.warns(pr.PoisregWarning):
        fit = pr.glm("y ~ g + x", data, "poisson")
    plain = pr.compare(fit, stars=True)
    assert [cells_of(plain)[name] for name in ("gb", "x")] == [["-Inf"], ["NA"]]
    assert re.search("NA: the data do not.*Inf: no finite", notes_of(plain))
    # The profile's limit solves 16 log(1 + r) = qchisq(0.95, 1).
    assert cells_of(pr.compare(fit, exponentiate=True, show="interval"))["gb"] == ["0 (0, 0.271)"]


def test_ratios_that_have_no_meaning_warn():
    with pytest.warns(pr.PoisregWarning, match="Model 1 are not log ratios"):
        pr.compare(pr.lm("Wt ~ W", CRABS), exponentiate=True)
    assert "geometric means" in notes_of(pr.compare(pr.lm("log(Wt) ~ W", CRABS), exponentiate=True))


def test_absorbed_factors_have_a_row_each():
    cells = cells_of(pr.compare(COLOUR, WIDTH.update(absorb="C"), labels={"C": "Colour"}))
    assert cells["Absorbed: Colour"] == ["No", "Yes"]
    assert cells["W"] == ["0.1493 (0.0208)"] * 2
    assert cells["AIC"] == ["924.64"] * 2


def test_random_effects_and_the_ranking_of_reml_fits():
    """The numbers are lme4's, from VarCorr(), AIC() and anova()."""
    sleep = pr.datasets.load("sleepstudy")
    slopes = pr.lmer("Reaction ~ Days + (Days | Subject)", sleep)
    cells = cells_of(pr.compare(slopes, slopes.update("Reaction ~ Days + (1 | Subject)"), labels={"Subject": "Driver"}))
    assert cells["SD of intercept: Driver"] == ["24.74", "37.12"]
    assert cells["Correlation of intercept and Days: Driver"] == ["0.07", ""]
    assert cells["Residual SD"] == ["25.59", "30.99"]
    assert cells["Groups: Driver"] == ["18", "18"]
    assert cells["AIC"] == ["1763.94", "1802.08"]  # as in anova()

    beside_lm = pr.compare(slopes, pr.lm("Reaction ~ Days", sleep))
    assert cells_of(beside_lm)["AIC"] == ["1763.94", "1906.29"]
    assert "not REML: Model 1" in notes_of(beside_lm)


def test_a_fit_to_dask_stands_beside_one_in_memory():
    lazy = pr.glm("Sa ~ W", dd.from_pandas(CRABS, npartitions=3), "poisson")
    assert cells_of(pr.compare(WIDTH, lazy))["W"] == ["0.1640 (0.0200)"] * 2


def test_the_html_is_a_table_with_headers_and_no_colours():
    comparison = pr.compare({"A": WIDTH, "B": HURDLE}, stars=True)
    assert comparison.to_html() in comparison._repr_html_()
    assert not re.search(r"#\w{3}|rgb|black|white\b(?!-)", comparison._repr_html_())
    table = ElementTree.fromstring(comparison.to_html().replace("&nbsp;", " "))
    assert [cell.text for cell in table.find("thead").iter("th")] == ["A", "B"]
    assert {sum(int(cell.get("colspan", 1)) for cell in row) for row in table.iter("tr")} == {5}


def test_the_latex_has_minus_signs_and_errors_beneath_the_estimates():
    lines = pr.compare(WIDTH, COLOUR, stars=True, digits=2).to_latex().splitlines()
    place = lines.index(r"C3 &  & $-0.44$\rlap{$^{*}$} \\")
    assert lines[place + 1] == r" &  & (0.18) \\"


def test_names_and_labels_stay_text():
    name = "<b>a_%|$x$\n*&"
    comparison = pr.compare({name: COLOUR, "other": HURDLE}, labels={"C": name, "W": f"Age ≥ 65 μg{name}"})
    assert "<b>" not in comparison._repr_html_() + comparison.to_markdown()
    assert not re.search(r"(?<!\\)[_%]|[≥μ]", comparison.to_latex())
    rows = [line for line in comparison.to_markdown().splitlines() if line.startswith("|")]
    assert {len(re.findall(r"(?<!\\)\|", row)) for row in rows} == {4}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terms": "Ww"}, "no term or coefficient.*Did you mean 'W'"),
        ({"terms": "C1"}, "The names are .*W, C, C2, C3"),
        ({"terms": [1]}, "list of names"),
        ({"labels": {"c2": "x"}}, "Did you mean 'C2'"),
        ({"labels": ["x"]}, "must be a dict"),
        ({"digits": -1}, "number of decimals"),
        ({"digits": 2.5}, "number of decimals"),
        ({"stars": "yes"}, "True, False or p-values"),
        ({"stars": [5]}, "True, False or p-values"),
        ({"show": "intervals"}, "Did you mean 'interval'"),
        ({"figures": ["aicw"]}, "figures must be one of"),
        ({"level": 95}, "between 0 and 1"),
        ({"exponentiate": "yes"}, "True or False"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(pr.ArgumentError, match=message):
        pr.compare(COLOUR, **options)


@pytest.mark.parametrize("fits", [[], [{}], [[WIDTH]], [{"a": 1}], [{1: WIDTH, "1": WIDTH}], [{"a": WIDTH}, WIDTH]])
def test_what_is_no_fit_is_refused(fits):
    with pytest.raises(pr.ArgumentError):
        pr.compare(*fits)
