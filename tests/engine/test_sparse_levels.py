"""Many levels with few events, against equivalent models and against limits that can be written down."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import poisreg as pr
from poisreg.engine import basis, positive_sums

pytestmark = pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")


def simulated(levels, rows_in_level, mean, seed=0):
    random = np.random.default_rng(seed)
    rows = levels * rows_in_level
    g = np.arange(rows) % levels
    x = random.normal(size=rows)
    return pd.DataFrame(
        {
            "y": random.poisson(mean * np.exp(0.3 * x + random.normal(0, 0.3, levels)[g])),
            "x": x,
            "g": pd.Categorical(g),
            "h": pd.Categorical(random.integers(60, size=rows)),
            "w": random.integers(1, 4, rows),
            "shift": random.normal(0, 0.2, rows),
            "year": 1990 + random.integers(30, size=rows),
        }
    )


def inflated(levels, rows_in_level, mean, seed):
    data = simulated(levels, rows_in_level, mean, seed)
    return data.assign(y=data.y * (np.random.default_rng(seed + 1).random(len(data)) > 0.3))


@pytest.fixture
def basis_widths(monkeypatch):
    """Collects how many columns each pass in a basis has had to work out for its rows."""
    widths = set()
    applied_to = basis.Basis.applied_to

    def recording(self, block):
        widths.add(self.width)
        return applied_to(self, block)

    monkeypatch.setattr(basis.Basis, "applied_to", recording)
    return widths


FITS = {
    "poisson": lambda data: pr.glm("y ~ x + g + h + offset(shift)", data, "poisson", weights="w"),
    "robust": lambda data: pr.glm("y ~ x + g + h", data, "poisson", vcov="HC0"),
    "binomial": lambda data: pr.glm("I(y > 0) ~ x + g + h", data, "binomial"),
    "aliased": lambda data: pr.glm("y ~ x + g + h + I(2 * x)", data, "poisson"),
    "slopes": lambda data: pr.glm("y ~ x + g * shift + h", data, "poisson"),
    "negbin": lambda data: pr.glm_nb("I(y * w) ~ x + g + h", data),
    "hurdle": lambda data: pr.hurdle("y ~ x + g + h", data),
}


@pytest.mark.parametrize("kind", FITS)
def test_reference_levels_with_only_zeros_give_the_fit_of_other_references(kind, basis_widths):
    data = simulated(140, 25, 1.0)
    data.loc[(data.g == 0) | (data.h == 0), "y"] = 0
    fit = FITS[kind](data)
    assert 0 < max(basis_widths) < 12

    other = FITS[kind](
        data.assign(**{name: data[name].cat.reorder_categories(data[name].cat.categories[::-1]) for name in "gh"})
    )
    assert fit.loglik == pytest.approx(other.loglik, rel=1e-9)
    assert_allclose(fit.coef.iloc[1], other.coef.iloc[1], rtol=1e-6)
    assert_allclose(fit.predict(se_fit=True), other.predict(se_fit=True), rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("factors", ["h", "g + h", "g * x + h", "h * x"])
def test_a_raw_cubic_in_the_year_leaves_the_columns_of_factors_as_they_are(factors, basis_widths):
    data = simulated(140, 25, 5.0)
    raw, orthogonal = (pr.glm(f"y ~ poly(year, 3, raw = {flag}) + {factors}", data, "poisson") for flag in "TF")
    assert 0 < max(basis_widths) < 12
    assert_allclose(raw.coef.iloc[4:], orthogonal.coef.iloc[4:], atol=1e-8)
    assert_allclose(raw.std_errors.iloc[4:], orthogonal.std_errors.iloc[4:], rtol=1e-6)
    assert_allclose(raw.predict(se_fit=True), orthogonal.predict(se_fit=True), rtol=1e-6)


def before_the_step(data, side):
    """Without the zeros beyond their level's last positive count, on one side of x."""
    place = side * data.x
    return data[place <= place.where(data.y > 0).groupby(data.g, observed=True).transform("max")]


@pytest.mark.parametrize("seed", [0, 8, 10])  # samples with no finite maximum
@pytest.mark.parametrize(("offset", "weights"), [("", None), (" + offset(shift)", "w")])
def test_a_zero_part_that_turns_into_a_step_in_each_level_ends_at_the_better_side(offset, weights, seed):
    data = simulated(130, 8, 0.6, seed)
    limits = {
        side: pr.glm(f"y ~ x + g{offset}", before_the_step(data, side), "poisson", weights=weights) for side in (-1, 1)
    }
    side = max(limits, key=lambda side: limits[side].loglik)
    fit = pr.zeroinfl(f"y ~ x + g{offset}", data, weights=weights)
    assert fit.converged
    assert fit.coef["zero_x"] == side * np.inf
    assert fit.loglik == pytest.approx(limits[side].loglik, abs=1e-6)
    assert fit.coef["count_x"] == pytest.approx(limits[side].coef["x"], abs=1e-6)
    assert fit.std_errors["count_x"] == pytest.approx(limits[side].std_errors["x"], rel=1e-4)


def test_a_climb_to_the_step_on_the_worse_side_is_overtaken():
    data = simulated(130, 8, 0.6)
    data["y"] = np.random.default_rng(0).permutation(data.y.to_numpy().reshape(8, 130)).ravel()  # x has no effect
    best = max(pr.glm("y ~ x + g", before_the_step(data, side), "poisson").loglik for side in (-1, 1))
    assert pr.zeroinfl("y ~ x + g", data).loglik == pytest.approx(best, abs=1e-6)


def best_step(data):
    """The side of x on which the zeros become sure, and the log-likelihood in that limit."""
    logliks = {side: pr.glm("y ~ x + g", before_the_step(data, side), "poisson").loglik for side in (-1, 1)}
    return max(logliks.items(), key=lambda item: item[1])


@pytest.mark.parametrize("seed", [33, 48])  # samples with a local maximum at a slope of -15 to -20
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x + g + height", "y ~ x + height + g"])
def test_a_steep_local_maximum_gives_way_to_the_step_even_beside_an_aliased_term(formula, seed):
    data = simulated(130, 8, 0.6, seed).assign(height=lambda data: np.sqrt(data.g.astype(int)))
    side, loglik = best_step(data)
    fit = pr.zeroinfl(formula, data)
    assert fit.coef["zero_x"] == side * np.inf
    assert fit.loglik == pytest.approx(loglik, abs=1e-6)


@pytest.mark.parametrize("unit", [1, 1e-6])
def test_a_maximum_with_a_moderate_slope_stays_and_warns_of_a_higher_step(unit):
    data = simulated(130, 8, 0.6, 3).assign(x=lambda data: data.x * unit)
    _, loglik = best_step(data)
    with pytest.warns(pr.PoisregWarning, match=f"higher still at infinity .log-likelihood {loglik:.2f} "):
        fit = pr.zeroinfl("y ~ x + g", data)
    assert np.isfinite(fit.coef["zero_x"])


@pytest.mark.parametrize(("levels", "seed"), [(130, 0), (300, 1), (1500, 2)])
@pytest.mark.parametrize("others", ["z", "z + k"])
def test_steps_along_several_slopes_are_reported_as_infinite(others, levels, seed):
    random = np.random.default_rng(seed)
    data = simulated(levels, 8, 0.4, seed)
    data = data.assign(z=random.normal(size=len(data)), k=pd.Categorical(random.integers(3, size=len(data))))
    fit = pr.zeroinfl(f"y ~ x + g | x + {others} + g", data)
    assert fit.converged
    assert not np.isfinite(fit.coef[["zero_x", "zero_z"]]).any()
    rest = pr.glm("y ~ x + g", data[fit.predict(type="zero") == 0], "poisson")
    assert fit.loglik == pytest.approx(rest.loglik, abs=1e-6)
    assert fit.coef["count_x"] == pytest.approx(rest.coef["x"], abs=1e-6)


def test_a_category_without_inflation_is_not_taken_for_a_step():
    data = simulated(130, 60, 4.0)
    random = np.random.default_rng(1)
    is_sure = random.random(len(data)) < 0.7
    data = data.assign(is_sure=is_sure, y=np.where(is_sure, data.y + 1, data.y * (random.random(len(data)) > 0.4)))
    fit = pr.zeroinfl("y ~ x + g | x + is_sure + g", data)
    assert fit.coef["zero_is_sureTRUE"] == -np.inf
    assert abs(fit.coef["zero_x"]) < 3 * fit.std_errors["zero_x"] < 0.3


def test_a_level_with_a_flat_likelihood_does_not_hold_back_the_others():
    """Each cell of g and k has its own two coefficients, so the fit is that of one factor of all cells."""
    data = simulated(500, 20, 2.0, seed=1)
    random = np.random.default_rng(1)
    data = data.assign(k=random.integers(3, size=len(data)), y=data.y * (random.random(len(data)) > 0.3))
    fit = pr.zeroinfl("y ~ g * factor(k)", data)
    assert fit.converged
    assert fit.loglik == pytest.approx(pr.zeroinfl("y ~ interaction(g, k)", data).loglik, abs=1e-3)


@pytest.mark.parametrize(("rows_in_level", "seed"), [(10, 14), (10, 28), (20, 48)])  # some rows run far out early
def test_a_level_whose_inflation_is_all_but_certain_in_every_row_is_put_at_its_limit(rows_in_level, seed):
    """Each level has its own two coefficients in the zero part, and so nothing else could keep them finite."""
    data = inflated(40, rows_in_level, 2.0, seed)
    fit = pr.zeroinfl("y ~ g * x", data)
    assert fit.converged
    inflation = fit.predict(type="zero")
    doubt_by_level = np.minimum(inflation, 1 - inflation).groupby(data.g, observed=True).max()
    all_but_certain = doubt_by_level[doubt_by_level < 1e-6]
    assert len(all_but_certain) > 0
    assert_array_equal(all_but_certain, 0)


@pytest.mark.parametrize("seed", [9, 12])
def test_sure_zeros_do_not_keep_a_slope_of_the_count_part_finite(seed):
    """Without them, a level whose only positive count lies at one end of x is separated, as in a Poisson model."""
    data = inflated(150, 10, 0.7, seed)
    fit = pr.zeroinfl("y ~ g * x", data)
    rest = data.assign(mean=fit.predict(type="count"))[fit.predict(type="zero") == 0]
    separated = [
        rows[rows.y == 0]
        for _, rows in rest.groupby("g", observed=True)
        if np.count_nonzero(rows.y) == 1 and rows.y.idxmax() in (rows.x.idxmin(), rows.x.idxmax())
    ]
    assert len(pd.concat(separated)) > 0
    assert_array_equal(pd.concat(separated)["mean"], 0)


def test_the_reference_level_does_not_decide_at_which_maximum_a_level_ends():
    """Means that vary widely within a level give it one maximum without inflation and another with much."""
    random = np.random.default_rng(8)
    data = simulated(130, 12, 3.0, seed=8)
    counts = random.poisson(np.exp(random.normal(size=130)[data.g.astype(int)] + 1.5 * data.x))
    data = data.assign(y=counts * (random.random(len(data)) > 0.2))
    relevelled = data.assign(g=data.g.cat.reorder_categories(data.g.cat.categories[::-1]))
    fit, other = pr.zeroinfl("y ~ x + g", data), pr.zeroinfl("y ~ x + g", relevelled)
    assert fit.loglik == pytest.approx(other.loglik, abs=1e-6)
    assert_allclose(fit.coef[["count_x", "zero_x"]], other.coef[["count_x", "zero_x"]], rtol=1e-5)


def test_partitions_give_the_same_step():
    data = simulated(130, 8, 0.6)
    lazy = pr.zeroinfl("y ~ x + g", dd.from_pandas(data, npartitions=2))
    assert lazy.loglik == pytest.approx(pr.zeroinfl("y ~ x + g", data).loglik, abs=1e-6)


def test_zeros_that_tie_with_a_last_positive_count_keep_a_finite_inflation():
    data = simulated(200, 8, 1.0).assign(x=lambda data: (30 * data.x).round())
    fit = pr.zeroinfl("y ~ x + g", data)
    assert np.isinf(fit.coef["zero_x"])
    kept = before_the_step(data, np.sign(fit.coef["zero_x"]))
    inflation = fit.predict(type="zero")
    is_between = (inflation > 1e-9) & (inflation < 1 - 1e-9)
    assert is_between.any()
    assert data[is_between].duplicated(["g", "x"], keep=False).all()
    assert fit.loglik > pr.glm("y ~ x + g", kept, "poisson").loglik


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("own_slopes", [False, True])
def test_positive_sums_level_by_level_against_linear_programs(own_slopes, seed):
    data = simulated(32, 5, 1.0, seed)
    matrix = pr.model_matrix("~ g * x" if own_slopes else "~ g + x", data).to_numpy()
    thresholds = np.random.default_rng(seed).normal(size=32)[data.g.astype(int)]
    rows = matrix * np.sign(data.x.to_numpy() - thresholds)[:, None]
    targets = np.vstack([np.eye(matrix.shape[1]), -np.eye(matrix.shape[1]), matrix[:20]])
    expected = [optimize.linprog(np.zeros(len(rows)), A_eq=rows.T, b_eq=target).success for target in targets]
    assert_array_equal(positive_sums._level_by_level(rows, targets), expected)
