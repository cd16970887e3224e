"""An offset is taken for an exposure on the evidence of the data, whatever its name."""

import numpy as np
import pandas as pd
import pytest

from poisreg import DataError, PoisregWarning, datasets, glm


def poisson(formula, data, **options):
    return glm(formula, data, "poisson", **options)


@pytest.mark.parametrize("name", ["t", "catalog", "log_t", "length", "offices"])
@pytest.mark.parametrize("exposures", [(0.3, 4.2), (1, 2, 5), (0, 3, 6), (0.25, 0.5, 1), (10, 4000)], ids=str)
def test_an_exposure_is_found_under_any_name(name, exposures):
    random = np.random.default_rng(0)
    x = random.normal(size=90)
    t = np.resize(exposures, 90)
    with pytest.warns(PoisregWarning, match=f"offset {name} runs from"):
        poisson(f"y ~ x + offset({name})", {"y": random.poisson(5 * t * np.exp(x / 3)), "x": x, name: t})


@pytest.mark.parametrize(
    "logs", [(0, 1, 2, 3), (1, 2, 3, 4), (0, 0.693, 1.099), (0.51, 1.37, 2.93), (27.3, 28.1, 30.6)], ids=str
)
def test_logs_are_quiet(logs):
    random = np.random.default_rng(0)
    offset = np.resize(logs, 60)
    for _ in range(50):
        y = random.poisson(2 * np.exp(offset - offset.min()) * random.gamma(2, 1 / 2, 60))
        poisson("y ~ 1", {"y": y, "size": offset}, offset="size")


def test_logs_are_quiet_where_the_smallest_groups_have_the_highest_rates():
    doctors = datasets.load("breslow")
    poisson("y ~ factor(age) + smoke + offset(size)", doctors.assign(size=np.log(doctors.n / 365.25 * 7)))


def test_a_name_with_log_in_it_is_no_logarithm():
    data = pd.DataFrame({"y": [1, 2, 3], "catalog": [0, 1, np.inf]})
    with pytest.raises(DataError, match=r"catalog is infinite in row 2\. Mend"):
        poisson("y ~ catalog", data)
    with pytest.raises(DataError, match="The log of zero"):
        poisson("y ~ np.log(catalog)", data)


@pytest.mark.parametrize("unit", [0.621371, 1.0001, 1e-3 / 7])
@pytest.mark.parametrize("elasticity", [-0.5, 0.0])
def test_logs_are_quiet_where_counts_do_not_rise_with_their_exposure(unit, elasticity):
    random = np.random.default_rng(0)
    distance = random.uniform(8_000, 22_000, 200)
    y = random.poisson(120 * (distance / 15_000) ** elasticity)
    poisson("y ~ 1", {"y": y, "size": np.log(unit * distance)}, offset="size")
