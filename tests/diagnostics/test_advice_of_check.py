"""What check() says must be true, and its advice must run."""

import re

import pandas as pd
import pytest
from simulated import counts

import poisreg as pr

DATA = counts()


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize(
    ("call", "advice"),
    [
        ('glm("y ~ x", data, "poisson", exposure="t")', 'glm_nb("y ~ x", data, exposure="t")'),
        ('glm("y ~ g", data, poisson("sqrt"))', 'glm_nb("y ~ g", data, link="sqrt")'),
        ('glm("y ~ I(x^p)", data, "poisson", weights=weights, env=env)', "fit.summary(dispersion="),
        ('glm("size ~ x", data, "poisson")', 'fit.summary(vcov="HC1")'),
        ('glm("cbind(y, misses) ~ x", data, binomial("probit"))', 'family=quasibinomial("probit")'),
        ('glm("y ~ x", data, negative_binomial(20))', 'hurdle("y ~ x", data, dist="negbin")'),
        ('hurdle("y ~ x + I(2 * x)", data)', "count_I(2 * x), zero_I(2 * x) are combinations"),
    ],
)
def test_the_advice_of_check_runs_and_keeps_the_model(call, advice):
    names = vars(pr) | {"data": DATA, "weights": DATA.w.to_numpy(), "env": {"p": 2}}
    fit = eval(call, names)
    report = fit.check()
    assert advice in " ".join(str(report).split())
    for next_call in filter(None, report.table.next_call):
        eval(next_call, names | {"fit": fit})


def test_check_names_an_influential_row():
    data = pd.DataFrame({"x": [*range(10), 40], "y": [*range(10), 0]}, [*"abcdefghij", "far"])
    assert re.search(r"Row far is an outlier", " ".join(str(pr.lm("y ~ x", data).check()).split()))
