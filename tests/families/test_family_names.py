"""A fit names its own distribution."""

import pytest

import poisreg as pr

CRABS = pr.datasets.load("crabs")


@pytest.mark.parametrize(
    ("model", "name"), [(pr.zeroinfl, "zero-inflated"), (pr.hurdle, "hurdle"), (pr.zerotrunc, "zero-truncated")]
)
def test_a_two_part_fit_has_the_name_and_the_variance_of_its_counts(model, name):
    fit = model("Sa ~ W", CRABS, dist="negbin", subset="Sa > 0" if model is pr.zerotrunc else None)
    assert fit.family.name == f"{name} negbin"
    assert "poisson" not in str(fit.family).lower()
    assert fit.family.variance(2) == pytest.approx(2 + 4 / fit.theta)
