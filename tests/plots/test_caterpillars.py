"""The plot of a mixed model's group effects."""

import numpy as np
import pandas as pd
import pytest
from captions import caption
from numpy.testing import assert_allclose

import poisreg as pr

SLEEP = pr.lmer("Reaction ~ Days + (Days | Subject)", pr.datasets.load("sleepstudy"))


def test_each_effect_has_a_panel():
    assert [axes.get_title() for axes in SLEEP.plot_ranef().axes] == ["(Intercept) by Subject", "Days by Subject"]


def test_few_groups_are_named_in_the_order_of_their_effects():
    """In lme4's ranef(), subject 308 has the steepest slope, 9.199, with a standard deviation of 2.305."""
    axes = SLEEP.plot_ranef(term="Days")
    assert axes.get_yticklabels()[-1].get_text() == "308"
    assert_allclose(axes.collections[0].get_segments()[-1][:, 0], 9.199 + 1.96 * 2.305 * np.array([-1, 1]), 1e-3)


def test_thousands_of_groups_are_ranked_and_their_ends_named():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.repeat(np.arange(3000), 2)})
    data["y"] = random.poisson(np.exp(1 + random.normal(0, 0.5, 3000))[data["g"]])
    data.loc[data["g"] == 1234, "y"] = 60
    axes = pr.glmer("y ~ 1 + (1 | g)", data, "poisson").plot_ranef(exponentiate=True)
    assert axes.texts[0].get_text().startswith("Highest:\n1234\n")
    assert len(axes.lines[-1].get_xdata()) == 3000
    assert "200 of the 3,000 groups" in caption(axes)
    assert axes.get_xscale() == "log"


def test_an_unknown_name_is_refused():
    with pytest.raises(pr.PoisregError, match=r"no group 'subject'.*Subject"):
        SLEEP.plot_ranef("subject")
