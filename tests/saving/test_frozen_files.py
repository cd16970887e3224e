"""Files that earlier versions wrote, which every later one must open. They are never written again.

The expected numbers are R's: `predict(fit, ROWS, type = "response")` for the call that each file names.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import poisreg as pr

FOLDER = Path(__file__).parent / "format_1"
CRABS = {"W": [22.5, 26, 31], "Wt": [1.6, 2.4, 3.5], "C": ["1", "2", "4"], "S": ["3", "1", "3"]}
SHIPS = {"type": ["A", "B", "E"], "year": [60, 68, 75], "period": [60, 75, 75], "service": [100, 2000, 50]}
SALAMANDERS = {
    "mined": ["yes", "no", "no"],
    "cover": [-1, 0, 1.5],
    "site": ["R-1", "VF-2", "R-7"],
    "spp": ["GP", "DM", "EC-A"],
}
LEVEL_YEARS = {"g": ["g000", "g064", "g129"], "year": [2001, 2005, 2012]}
SLEEP = {"Days": [0, 4.5, 12], "Subject": [308, 335, 372]}

# For each file: new rows, their means, and their standard errors by the delta method.
EXPECTED = {
    "lm": (CRABS, [1.70548209, 2.32322632, 3.69874697], [0.098709481, 0.030701517, 0.089964008]),
    "glm": (SHIPS, [0.0937772274, 7.60633479, 0.153280579], [0.003819075, 1.1853387, 0.025860057]),
    "glm_nb": (CRABS, [0.758230254, 2.95848326, 5.25868146], [0.32751865, 0.41164871, 1.6876678]),
    "zeroinfl": (CRABS, [0.873893205, 2.79699986, 5.12915212], [0.27876296, 0.24711737, 0.58976204]),
    "hurdle": (CRABS, [0.908790568, 2.77610184, 5.15537472], [0.27513373, 0.21553656, 0.40647612]),
    "zerotrunc": (CRABS, [3.561151, 4.3786366, 5.35557668], [0.35853545, 0.20337954, 0.39766376]),
    "absorbed": (SHIPS, [0.219419125, 5.08564895, 0.442789714], [0.069684484, 0.6524205, 0.12950192]),
    # With sandwich's HC1, for slopes that each of 130 levels has on a year.
    "level_slopes": (LEVEL_YEARS, [10.0001647, 15.0731073, 11.4310348], [1.3204112, 1.2342007, 5.5429082]),
    # With sandwich's vcovCL, for five clusters that each have rows in all of 230 such levels.
    "wide_clusters": (LEVEL_YEARS, [22.567848, 7.53400869, 7.4781967], [1.8175928, 0.48524321, 3.6089953]),
}
# From glmmTMB: the means in the rows' own groups, their standard errors, and the means in a typical group.
# The errors of lmer take the variances as known, and are from Henderson's equations on lme4's matrices.
EXPECTED_OF_MIXED = {
    "glmer": (
        SALAMANDERS,
        [0.2360544, 9.684784, 0.6768501],
        [0.07511641, 3.425839, 0.1336412],
        [0.1818671, 1.768056, 1.768056],
    ),
    "glmer_nb": (
        SALAMANDERS,
        [0.2529043, 7.815299, 1.712933],
        [0.08921739, 3.511526, 0.4308478],
        [0.2418471, 2.336334, 1.955057],
    ),
    "mixed_zeroinfl": (
        SALAMANDERS,
        [0.2641556, 3.267234, 1.751243],
        [0.0596205, 0.9375955, 0.264194],
        [0.264723, 2.206005, 2.206005],
    ),
    "lmer": (SLEEP, [254.2209, 249.7729, 404.8599], [12.07084, 7.763943, 19.89991], [251.4043, 298.5068, 377.011]),
}


def test_every_file_is_tested():
    assert {path.stem for path in FOLDER.iterdir()} == {*EXPECTED, *EXPECTED_OF_MIXED, "separated"}


@pytest.mark.parametrize("name", EXPECTED)
def test_predictions_are_those_of_r(name):
    rows, means, errors = EXPECTED[name]
    model = pr.load(FOLDER / f"{name}.json")
    predictions = model.predict(rows, type="response", se_fit=True)
    np.testing.assert_allclose(predictions["fit"], means, 1e-6)
    np.testing.assert_allclose(predictions["se_fit"], errors, 1e-5)
    assert np.isfinite(model.confint()).all(axis=None)


@pytest.mark.parametrize("name", EXPECTED_OF_MIXED)
def test_predictions_for_groups_are_those_of_r(name):
    rows, means, errors, typical_means = EXPECTED_OF_MIXED[name]
    model = pr.load(FOLDER / f"{name}.json")
    predictions = model.predict(rows, type="response", se_fit=True)
    np.testing.assert_allclose(predictions["fit"], means, 1e-4)
    np.testing.assert_allclose(predictions["se_fit"], errors, 1e-3)
    np.testing.assert_allclose(model.predict(rows, type="response", random="zero"), typical_means, 1e-4)


def test_a_separated_and_aliased_fit():
    """Of y = 0, 0, 3, 5, 2, 4 on g = b, b, a, a, c, c, and on x, which is 1 in c and 0 elsewhere."""
    model = pr.load(FOLDER / "separated.json")
    np.testing.assert_allclose(model.coef, [np.log(4), -np.inf, np.log(3 / 4), np.nan])
    with pytest.warns(pr.PoisregWarning, match="NaN in 1 row"):
        means = model.predict({"g": list("abca"), "x": [0, 0, 1, 1]}, type="response")
    np.testing.assert_allclose(means, [4, 0, 3, np.nan])


def linear_predictor_by_the_manual(file, row, part=0, prefix=""):
    """As "Predicting from the file" tells another program to, for main effects and treatment contrasts."""
    estimates = dict(zip(file["parameters"]["names"], file["parameters"]["estimates"], strict=True))
    variables = {variable["expression"]: variable for variable in file["variables"]}
    eta = estimates.get(f"{prefix}(Intercept)", 0)
    for (name,) in file["parts"][part]["terms"]:
        if "levels" in variables[name]:
            eta += estimates.get(prefix + name + row[name], 0)
        elif name.startswith("scale("):
            (moments,) = (entry["moments"] for entry in file["learnt"] if entry["call"] == name)
            deviation = np.sqrt(moments["sum_of_squares"] / (moments["n"] - 1))
            eta += estimates[prefix + name] * (row[name[len("scale(") : -1]] - moments["mean"]) / deviation
        else:
            eta += estimates[prefix + name] * row[name]

    def place_among(groups):
        (variable,) = groups["variables"]
        return variable["levels"].index(str(row[variable["expression"]]))

    for factor in file.get("absorbed", {}).get("factors", []):
        eta += factor["effects"][place_among(factor["groups"])]
    for grouping in file.get("random_effects", {}).get("groupings", []):
        for name, effects in zip(grouping["names"], grouping["effects"], strict=True):
            eta += effects[place_among(grouping["groups"])] * (1 if name == "(Intercept)" else row[name])
    return eta


def mean_by_the_manual(file, row):
    zeros = file["family"].get("zeros")
    eta = linear_predictor_by_the_manual(file, row, prefix="count_" if zeros else "")
    if file["family"]["link"] == "identity":
        return eta
    mu = np.exp(eta) * row.get(file["arguments"].get("exposure"), 1)
    if not zeros:
        return mu
    inverse_link = {"logit": special.expit, "probit": special.ndtr}[file["family"]["zero_link"]]
    p = inverse_link(linear_predictor_by_the_manual(file, row, part=1, prefix="zero_"))
    return (1 - p) * mu if zeros == "inflated" else p * mu / (1 - np.exp(-mu))


@pytest.mark.parametrize("name", ["zeroinfl", "hurdle", "absorbed", "glmer", "lmer"])
def test_a_reader_that_follows_the_manual_gets_the_means_of_r(name):
    rows, means, *_ = (EXPECTED | EXPECTED_OF_MIXED)[name]
    file = json.loads((FOLDER / f"{name}.json").read_bytes())
    np.testing.assert_allclose(
        [mean_by_the_manual(file, row) for row in pd.DataFrame(rows).to_dict("records")], means, 1e-4
    )
