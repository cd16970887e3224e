"""What pd.read_csv makes of untidy files gives the right fit, or a message that names the cause."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest

from poisreg import DataError, PoisregWarning, datasets, glm, lm

CRABS = datasets.load("crabs")[["W", "Wt", "Sa"]]
GALA = datasets.load("gala")
TEXT = CRABS.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = TEXT.splitlines()
DEVIANCE = 559.9006  # R's, for Sa ~ W + Wt


def read(*lines, **options):
    return pd.read_csv(StringIO("\n".join(lines)), **options)


def fit(data, formula="Sa ~ W + Wt"):
    return glm(formula, data, "poisson")


def with_levels(levels):
    return {"Sa": np.arange(4 * len(levels)) % 5 + 1, "g": np.repeat(levels, 4)}


@pytest.mark.parametrize("formula", ["Sa ~ W + Wt", "Sa ~ ."])
@pytest.mark.parametrize("header", ["W, Wt, Sa", " W ,Wt\xa0,Sa\u200b", "W,Wt,Sa "])
def test_stray_spaces_in_names(header, formula):
    found = fit(read(header, *LINES), formula)
    assert list(found.coef.index) == ["(Intercept)", "W", "Wt"]
    assert found.deviance == pytest.approx(DEVIANCE, abs=1e-4)


def test_response_spelt_with_its_space_stays_out_of_the_dot():
    assert fit(read("W,Wt, Sa", *LINES), "` Sa` ~ .").deviance == pytest.approx(DEVIANCE, abs=1e-4)


@pytest.mark.parametrize("text", [CRABS.to_csv(), TEXT.replace("\n", ",\n")], ids=["saved index", "last separator"])
def test_dot_leaves_out_nameless_columns(text):
    with pytest.warns(PoisregWarning, match="leaves out 'Unnamed: "):
        assert fit(read(text), "Sa ~ .").deviance == pytest.approx(DEVIANCE, abs=1e-4)


def test_nameless_column_can_be_removed_or_used():
    data = read(CRABS.to_csv())
    assert fit(data, "Sa ~ . - `Unnamed: 0`").rank == 3
    assert fit(data, "Sa ~ . + `Unnamed: 0`").rank == 4


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([TEXT.replace(",", ";")], 'one column.*sep=";"'),
        ([TEXT.replace(",", ";").replace(".", ",")], 'one column.*sep=";"'),
        ([TEXT.replace(",", "\t")], "one column"),
        ([TEXT.replace(",", " ")], "one column"),
        (["Crabs,,", TEXT], "header seems to have been read as data"),
        (["sep=,", TEXT], "header seems to have been read as data"),
        (LINES, "no header"),
        ([TEXT, TEXT], "'Sa' is its header"),
        ([HEADER, "cm,kg,count", *LINES], "'count'"),
        ([TEXT, "#DIV/0!,2,1"], "W holds text.*'#DIV/0!'.*pd.to_numeric.*factor\\(W\\)"),
        ([TEXT, '"1,234.5",2,1'], "'1,234.5'.*thousands="),
        ([TEXT, "Source: Agresti"], "'Source: Agresti'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_misread_file_is_refused(lines, message):
    with pytest.raises(DataError, match=message):
        fit(read(*lines))


def test_decimal_commas_never_become_a_factor():
    with pytest.raises(DataError, match=r"W holds text.*decimal=.*factor\(W\)"):
        fit(read(CRABS.to_csv(sep=";", decimal=","), sep=";"))


def test_thousands_points_in_counts():
    with pytest.warns(PoisregWarning, match="thousands="):
        fit(read("Sa;W", "950;1", "1.204;2", "1.730;3", sep=";"), "Sa ~ W")


def test_footnote_that_turns_numbers_into_text():
    data = read("dose,Sa", *["1,2", "2,3", "3,7"] * 5, "Source: a survey")
    with pytest.warns(PoisregWarning, match="dose holds numbers.*'Source: a survey'"):
        fit(data, "Sa ~ dose")


@pytest.mark.parametrize(
    "model", [lambda data: fit(data, "Species ~ log(Area)"), lambda data: lm("log(Species) ~ Area", data)]
)
@pytest.mark.parametrize("label", ["Total", "Archipelago"])
@pytest.mark.parametrize("step", [1, -1])
def test_totals_row(model, label, step):
    data = pd.concat([GALA, GALA.sum().to_frame(label).T])[::step]
    with pytest.warns(PoisregWarning, match=f"totals of the table seem to be in row {label}"):
        model(data)


def test_sum_by_chance_is_no_totals_row():
    fit({"Sa": [1, 2, 3, 6], "W": [0, 1, 2, 3]}, "Sa ~ W")
    fit({"Sa": [1, 1, 2, 4, 8, 16], "W": [1, 2, 3, 4, 5, 6]}, "Sa ~ W")


def test_columns_shifted_by_a_separator_after_each_row():
    data = read("site,Sa,W,Wt", "a,3,1,7,", "b,5,2,8,", "c,4,4,6,")
    with pytest.warns(PoisregWarning, match="index_col=False"):
        fit(data, "Sa ~ W")


def test_empty_last_column_alone_is_no_shift():
    data = CRABS.assign(notes=np.nan)
    for rows in (data, data[data.W > 25], data.sample(frac=1, replace=True, random_state=0)):
        fit(rows)


def test_duplicate_names():
    fit(read("W,W,Sa", *LINES), "Sa ~ W + W.1")
    twice = CRABS.set_axis(["W", "W", "Sa"], axis=1)
    fit(twice, "Sa ~ 1")
    with pytest.raises(DataError, match="duplicate columns named W"):
        fit(twice, "Sa ~ .")


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%d-%b-%y", "%b %d, %Y", "%d %B %Y"])
def test_dates_as_text(spelling):
    with pytest.raises(DataError, match=r"dates as text.*pd\.to_datetime"):
        fit(with_levels(list(pd.date_range("2020-01-01", periods=20).strftime(spelling))), "Sa ~ g")


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        (["north", "North", "south"], "'north' and 'North'"),
        (["north", "north ", "south"], "case or spaces"),
        (["north", "south", "#N/A"], "na_values="),
        (["1", "2", "?"], "na_values="),
        (["0,5", "1,5", "2,5"], "numbers as text"),
    ],
)
def test_doubtful_levels_warn_unless_meant(levels, message):
    data = with_levels(levels)
    with pytest.warns(PoisregWarning, match=message):
        fit(data, "Sa ~ g")
    fit(data, "Sa ~ factor(g)")
    fit(data | {"g": pd.Categorical(data["g"])}, "Sa ~ g")


@pytest.mark.parametrize(
    "levels",
    [
        ["<25", "25-29", "30-35", ">35"],
        ["0-4", "5-9", "10-14", "15+"],
        ["0", "1", "2", "3+"],
        ["0", "1", "2", ">2"],
        ["<1", "1", "2", "3", "4 or more"],
        ["0 mg", "5 mg", "10 mg", "20 mg"],
        ["placebo", "5mg", "10mg", "20mg"],
        ["control", "1", "2", "3"],
        ["10%", "20%", "30%"],
        ["<1l", "1-1.5l", "1.5-2l", ">2l"],
        ["-", "+", "++"],
        ["partial", "total"],
        [f"{month:02}" for month in range(1, 13)],
        [f"S{number}" for number in range(50)],
        [f"2020Q{quarter}" for quarter in range(1, 5)],
        [f"{year}/{year + 1 - 2000:02}" for year in range(2000, 2015)],
    ],
    ids=lambda levels: levels[-1],
)
def test_healthy_levels_warn_of_nothing(levels):
    assert fit(with_levels(levels), "Sa ~ g").rank == len(levels)
