"""On many rows explain() skips the dispersion test where the answer is plain. It must still agree with check()."""

import numpy as np
import pytest

import poisreg as pr
from poisreg.diagnostics import dispersion

ROWS = 40_000
FITS = {"poisson": lambda formula, data: pr.glm(formula, data, "poisson"), "hurdle": pr.hurdle}


@pytest.mark.parametrize("kind", FITS)
@pytest.mark.parametrize(("alpha", "is_plain"), [(1e-6, True), (0.025, False), (0.3, True)])
def test_explain_and_check_agree(kind, alpha, is_plain, monkeypatch):
    random = np.random.default_rng(1)
    x = random.normal(size=ROWS)
    y = random.poisson(np.exp(1.4 + 0.2 * x) * random.gamma(1 / alpha, alpha, ROWS))
    fit = FITS[kind]("y ~ x", {"y": y, "x": x})
    findings = fit.check().table.set_index("topic")["is_problem"]
    if is_plain:
        monkeypatch.setattr(dispersion, "measure_dispersion", None)
    assert ("overdispersed" in str(fit.explain())) == findings.get("Overdispersion", False)
