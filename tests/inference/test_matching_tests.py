"""In a row of `rate_ratios`, the interval and the p-value come from one method."""

import numpy as np
import pytest
from scipy import stats

import poisreg as pr

CRABS = pr.datasets.load("crabs")
FITS = {
    "poisson": lambda: pr.glm("Sa ~ W + Wt", CRABS, "poisson"),
    "quasipoisson": lambda: pr.glm("Sa ~ W + Wt", CRABS, "quasipoisson"),
    "glm_nb": lambda: pr.glm_nb("Sa ~ W + Wt", CRABS),
    "hurdle": lambda: pr.hurdle("Sa ~ W | W", CRABS),
}


@pytest.mark.parametrize("options", [{}, {"method": "wald"}, {"vcov": "HC0"}], ids=str)
@pytest.mark.parametrize("name", FITS)
def test_the_interval_at_the_level_of_the_p_value_ends_at_one(name, options):
    fit = FITS[name]()
    p_value = fit.rate_ratios(**options).p_value[1]
    limits = fit.rate_ratios(1 - p_value, **options).loc[1, ["conf_low", "conf_high"]]
    assert np.abs(limits - 1).min() < 1e-5


def test_an_infinite_estimate_has_the_likelihood_ratios_p_value():
    with pytest.warns(pr.PoisregWarning):
        fit = pr.glm("y ~ g", {"g": list("aaabbb"), "y": [3, 4, 2, 0, 0, 0]}, "poisson")
    # The nine events all fall in one of two equal groups.
    assert fit.rate_ratios().p_value[1] == pytest.approx(stats.chi2.sf(2 * 9 * np.log(2), 1), rel=1e-5)


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize("seed", [15, 22])
def test_an_interval_that_spans_several_maxima_agrees_with_its_p_value(seed):
    random = np.random.default_rng(seed)
    data = {"x": random.normal(size=60), "z": random.normal(size=60), "g": random.choice(list("abc"), 60)}
    data["y"] = random.poisson(np.exp(0.3 + 0.4 * data["x"])) * (random.random(60) > 0.15)
    table = pr.zeroinfl("y ~ x + g | x + z", data).rate_ratios()
    leaves_out_one = (table.conf_low > 1) | (table.conf_high < 1)
    assert leaves_out_one.tolist() == (table.p_value < 0.05).tolist()
