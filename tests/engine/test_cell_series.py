"""The series from the cells' moments, against the derivatives of a Poisson likelihood on the whole model matrix."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import poisreg as pr
from poisreg.engine.cell_series import CellSeries, has_cell_series
from poisreg.engine.far_cells import Cells
from poisreg.engine.taylor import Expansion

ROWS = 40_000


def simulated():
    random = np.random.default_rng(7)
    factors = {
        "g": pd.Categorical(random.integers(30, size=ROWS)),
        "h": pd.Categorical(random.geometric(0.5, ROWS) % 5),
    }
    numbers = {"x": random.normal(size=ROWS), "z": random.uniform(3, 5, ROWS), "w": random.integers(1, 4, ROWS)}
    return pd.DataFrame({"y": random.poisson(np.exp(0.3 * numbers["x"])), **factors, **numbers})


DATA = simulated()


@pytest.mark.parametrize("leaves_out_a_level", [False, True])
@pytest.mark.parametrize("formula", ["y ~ x + z + g + h", "y ~ g", "y ~ 0 + g * h + x + offset(log(z))"])
def test_terms(formula, leaves_out_a_level):
    fit = pr.glm(formula, DATA, "poisson", weights="w")
    problem = fit._model.problem
    cells = Cells(problem)
    assert has_cell_series(problem, cells)
    rows = Expansion(problem, fit.coef.to_numpy(), 4, np.float64).kept_series(cells.blocks)
    changes = np.random.default_rng(8).normal(0, 0.1, (len(fit.coef), 3))
    is_level = np.array(fit.coef.index == "g4", float)
    far = cells.moved_far(np.column_stack([is_level] * 3))
    terms = CellSeries(problem, cells, rows, threads=2).terms(changes, far.in_rows if leaves_out_a_level else None)

    X = fit.model_matrix().to_numpy()
    moves = (X @ changes) * (1 - leaves_out_a_level * (X @ is_level))[:, None]
    derivatives = (DATA.w * fit.fitted).to_numpy()  # of every order from the second
    assert_allclose(terms.quadratic, derivatives @ moves**2, rtol=1e-9)
    assert_allclose(terms.sums[3], derivatives @ moves**3 / 6, rtol=1e-5)
    assert_allclose(terms.sums[4], derivatives @ moves**4 / 24, rtol=1e-5)
    assert_allclose(terms.gradient, (X.T * derivatives) @ moves**2 / 2, rtol=1e-5)
    assert (terms.largest_move >= np.abs(moves).max(axis=0) - 1e-12).all()


@pytest.mark.parametrize("unit", [1e-15, 1e12])
def test_the_unit_of_a_number_does_not_matter_in_single_precision(unit):
    fit = pr.glm("y ~ g + x", DATA.assign(x=DATA.x * unit), "poisson")
    problem = fit._model.problem
    cells = Cells(problem)
    rows = Expansion(problem, fit.coef.to_numpy(), 4, np.float32).kept_series(cells.blocks)
    change = np.where(fit.coef.index == "x", 0.1 / unit, 0)
    terms = CellSeries(problem, cells, rows, threads=1).terms(change[:, None])
    assert_allclose(terms.sums[4], fit.fitted @ (0.1 * DATA.x) ** 4 / 24, rtol=1e-4)


def test_a_slope_for_each_level_has_none():
    problem = pr.glm("y ~ g * x", DATA, "poisson")._model.problem
    assert not has_cell_series(problem, Cells(problem))
