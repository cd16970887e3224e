"""The Laplace engine against dense algebra, numerical integration and differences."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import poisreg as pr
from poisreg.design.groupings import Grouping
from poisreg.engine.laplace import cholesky as cholesky_module
from poisreg.engine.laplace.approximation import Laplace
from poisreg.engine.laplace.generalised import GeneralisedSurface
from poisreg.engine.laplace.pooling import PooledPoisson
from poisreg.engine.laplace.random_design import RandomDesign
from poisreg.engine.laplace.row_likelihoods import AnyLikelihood
from poisreg.engine.laplace.surface import FixedPart, RandomPart
from tests.studies.mixed import NESTED_TERMS, SAME_HEIGHT
from tests.studies.mixed_models import mixed_case

pytestmark = pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")

ROWS = 150
# Each grouping as its rows' groups and its number of effects.
ROW = np.arange(ROWS)
STRUCTURES = {
    "single": [(ROW % 12, 3)],
    "nested": [(ROW % 3, 2), (ROW % 30, 1), (ROW % 6, 2)],
    "crossed": [(ROW % 7, 2), (ROW // 10, 2), (ROW % 4, 1)],
    "chain beside a border": [(ROW, 1), (ROW // 5, 2), (ROW // 25, 1), (ROW % 4, 2)],
    "the same groups twice": [(ROW % 9, 1), (ROW % 9, 2)],
}


def dense_problem(structure):
    """A random design with its Lambdas and weights, and A = Z Lambda written out."""
    random = np.random.default_rng(0)
    groupings = [
        Grouping("mean", codes, codes.max() + 1, (None, *random.normal(size=(effects - 1, ROWS))))
        for codes, effects in STRUCTURES[structure]
    ]
    design = RandomDesign(groupings)
    lambdas = [random.normal(size=(effects, effects)) for effects, _ in design.pattern.shapes]
    columns = [
        scaled[:, None] * (grouping.codes[:, None] == np.arange(grouping.size))
        for grouping, factor in zip(design.groupings, lambdas, strict=True)
        for scaled in factor.T @ grouping.z_matrix()
    ]
    weights = random.uniform(0.2, 2, ROWS)
    a = np.hstack(columns)
    cholesky = design.cholesky(lambdas, design.cross({("mean", "mean"): weights}))
    return design, cholesky, np.eye(a.shape[1]) + a.T @ (weights[:, None] * a)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_the_factor_gives_what_dense_algebra_gives(structure, is_sparse, monkeypatch):
    if is_sparse:
        monkeypatch.setattr(cholesky_module, "_SMALL_MATRIX", 0)
        monkeypatch.setattr(cholesky_module, "_SPARSE_COST", 0)
        monkeypatch.setattr(cholesky_module, "_CHUNK_ENTRIES", 50)
    design, cholesky, dense = dense_problem(structure)
    pattern = design.pattern
    assert cholesky.log_determinant == pytest.approx(np.linalg.slogdet(dense).logabsdet)
    right_sides = np.random.default_rng(1).normal(size=(2, pattern.size))
    assert_allclose(cholesky.solve(right_sides), np.linalg.solve(dense, right_sides.T).T, atol=1e-11)

    inverse = cholesky.inverse_on_pattern()
    dense_inverse = np.linalg.inv(dense)
    for first, second in pattern.cells:
        # Every pair of groups, whether it shares a row or not.
        left, right = np.indices((pattern.shapes[first][1], pattern.shapes[second][1])).reshape(2, -1)
        expected = dense_inverse[pattern.spans[first], pattern.spans[second]]
        expected = expected.reshape(pattern.shapes[first] + pattern.shapes[second]).transpose(0, 2, 1, 3)
        blocks = cholesky.inverse_between(inverse, (first, second), left, right)
        assert_allclose(blocks, expected[:, :, left, right], atol=1e-11)


def test_nested_groups_leave_no_dense_border():
    assert dense_problem("nested")[0].pattern.border_size == 0
    assert dense_problem("chain beside a border")[0].pattern.border_size == 4 * 2


def counts(rows=160, seed=2):
    random = np.random.default_rng(seed)
    g = random.integers(0, 14, rows)
    h = random.integers(0, 5, rows)
    x = random.normal(size=rows)
    mu = np.exp(1 + 0.3 * x + random.normal(0, 0.5, 14)[g] * (1 + x / 2) + random.normal(0, 0.3, 5)[h])
    y = random.poisson(random.gamma(3, mu / 3))
    data = pd.DataFrame({"y": y, "x": x, "g": g, "h": h, "n": y + random.integers(1, 5, rows)})
    return data.assign(w=random.integers(1, 4, rows), zi=y * (random.random(rows) < 0.75))


DATA = counts()
FITS = {
    "poisson": lambda: pr.glmer("y ~ x + (x | g) + (1 | h)", DATA, "poisson", weights="w"),
    "sqrt": lambda: pr.glmer("y + 3 ~ x + (1 | g)", DATA, pr.poisson("sqrt"), exposure="w"),
    "logit": lambda: pr.glmer("cbind(y, n - y) ~ x + (x || g)", DATA, "binomial"),
    "cloglog": lambda: pr.glmer("cbind(y, n - y) ~ x + (1 | g/h)", DATA, pr.binomial("cloglog")),
    "negbin": lambda: pr.glmer_nb("y ~ x + (x | g)", DATA, weights="w"),
    "given theta": lambda: pr.glmer("y ~ x + (1 | g)", DATA, pr.negative_binomial(2)),
    "quadrature": lambda: pr.glmer("y ~ x + (0 + x | g)", DATA, "poisson", nagq=3),
    "quadrature with theta": lambda: pr.glmer_nb("y ~ x + (1 | g)", DATA, nagq=4),
    "zeroinfl": lambda: pr.zeroinfl("zi ~ x + (1 | g) | x", DATA, dist="negbin"),
    "hurdle": lambda: pr.hurdle("zi ~ x + (x | g) | x + (1 | h)", DATA, dist="negbin"),
    "pooled": lambda: pr.glmer("y ~ x + (1 | g/h)", counts(2500), "poisson", weights="w"),
    "reml": lambda: pr.lmer("log1p(y) ~ x + (x | g) + (1 | h)", DATA, weights="w"),
    "ml": lambda: pr.lmer("log1p(y) ~ x + (x | g) + (1 | h)", DATA, reml=False),
}


def away_from_the_maximum(fit):
    random_effects = fit._model.random_effects
    x = random_effects.descent.point.x
    return random_effects.surface, x + np.random.default_rng(3).uniform(0.02, 0.1, len(x))


@pytest.mark.parametrize("name", FITS)
@np.errstate(all="ignore")
def test_the_gradient_is_the_slope_of_the_value(name):
    surface, x = away_from_the_maximum(FITS[name]())
    step = 1e-5
    slopes = [
        (surface.at(x + shift).value - surface.at(x - shift).value) / (2 * step) for shift in step * np.eye(len(x))
    ]
    assert_allclose(surface.at(x).gradient, slopes, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("name", ["poisson", "logit", "negbin", "given theta", "pooled"])
@np.errstate(all="ignore")
def test_each_shortcut_gives_what_the_general_form_gives(name):
    quick, x = away_from_the_maximum(FITS[name]())
    assert not isinstance(quick.likelihood, AnyLikelihood)
    assert isinstance(quick.integral, PooledPoisson) == (name == "pooled")
    likelihood = AnyLikelihood(quick.problem.likelihood, quick.rows)
    fixed = FixedPart(quick.problem, quick.rows, quick.origin, quick.basis)
    random = RandomPart(quick.design, quick.roots, quick.to_original)
    general = GeneralisedSurface(fixed, random, likelihood, Laplace(quick.design, likelihood), quick.shape)
    assert quick.at(x).value + quick.constant == pytest.approx(general.at(x).value + general.constant, rel=1e-11)
    assert_allclose(quick.at(x).gradient, general.at(x).gradient, rtol=1e-7, atol=1e-7)


def test_quadrature_gives_the_integral():
    data = DATA.head(40)
    fit = pr.glmer("y ~ x + (1 | g)", data, "poisson", nagq=30)
    sd = fit.varcorr().table["sdcor"].item()
    fixed = fit.predict(type="link", random="zero")

    def likelihood(rows):
        def integrand(b):
            return stats.poisson.pmf(rows["y"], np.exp(fixed[rows.index] + b)).prod() * stats.norm.pdf(b, scale=sd)

        return integrate.fixed_quad(np.vectorize(integrand), -8 * sd, 8 * sd, n=100)[0]

    assert fit.loglik == pytest.approx(sum(np.log(likelihood(rows)) for _, rows in data.groupby("g")), rel=1e-8)


@pytest.mark.parametrize("is_reml", [False, True])
def test_a_linear_model_has_the_likelihood_of_its_multivariate_normal(is_reml):
    fit = pr.lmer("log1p(y) ~ x + (1 | g) + (1 | h)", DATA, weights="w", reml=is_reml)
    variances = fit.varcorr().table.set_index("grp")["vcov"]
    covariance = np.diag(variances["Residual"] / DATA["w"])
    for name in ("g", "h"):
        covariance += variances[name] * np.equal.outer(*[DATA[name].to_numpy()] * 2)
    x = fit.model_matrix().to_numpy()
    information = x.T @ np.linalg.solve(covariance, x)
    expected = stats.multivariate_normal(x @ fit.coef, covariance).logpdf(np.log1p(DATA["y"]))
    if is_reml:
        expected -= np.linalg.slogdet(information / (2 * np.pi)).logabsdet / 2
    assert fit.loglik == pytest.approx(expected, rel=1e-11)
    assert_allclose(fit.vcov(), np.linalg.inv(information), rtol=1e-9)


def test_a_crossed_fit_does_not_depend_on_an_earlier_factor_steering_it(monkeypatch):
    expected = FITS["poisson"]()
    monkeypatch.setattr("poisreg.engine.laplace.modes._COSTLY_BORDER", 1)
    steered = FITS["poisson"]()
    assert steered.loglik == pytest.approx(expected.loglik, abs=1e-9)
    assert_allclose(steered.std_errors, expected.std_errors, rtol=1e-4)


def test_threads_do_not_change_the_errors():
    data = counts(25_000)
    one, two = (pr.glmer("y ~ x + (x | g)", data, "poisson", control=pr.Control(threads=count)) for count in (1, 2))
    assert one.std_errors.tolist() == two.std_errors.tolist()
    # These rows make several blocks, in whose pass the errors of the groups' effects are first needed.
    many = pd.concat([data] * 4)
    assert one.predict(many, se_fit=True).equals(two.predict(many, se_fit=True))


# The first few of the study's models, and those whose nearest maximum is not their highest.
@pytest.mark.parametrize("seed", [*([1, number] for number in range(12)), [1, 323], [2, 140], [2, 354], [2, 898]])
def test_no_fit_is_below_a_model_nested_in_it(seed):
    case = mixed_case(seed)
    fit = case.fit()
    assert fit.converged
    nested = [case.fit(terms).loglik for terms in NESTED_TERMS[case.terms] if terms or case.kind != "reml"]
    if case.kind == "negbin":
        nested.append(case._replace(kind="poisson").fit().loglik)
    assert fit.loglik >= max(nested, default=-np.inf) - SAME_HEIGHT


@pytest.mark.parametrize("seed", [[1, 321], [2, 372], [2, 765]])
def test_a_zero_inflated_fit_does_not_run_up_a_spike(seed):
    case = mixed_case(seed)
    with pytest.warns(pr.PoisregWarning, match="spike"):
        fit = case.fit()
    assert fit.converged
    assert fit.loglik >= case._replace(kind="poisson").fit().loglik


def test_a_fit_that_runs_out_of_steps_says_so():
    with pytest.warns(pr.PoisregWarning, match="did not converge in 1 iteration"):
        fit = pr.glmer("y ~ x + (x | g)", DATA, "poisson", control=pr.Control(maxit=1))
    assert not fit.converged


def test_slopes_that_decide_every_outcome_are_reported():
    rises_with_x = DATA["g"] % 2 == 0
    data = DATA.assign(yes=(DATA["x"] > 0) == rises_with_x)
    with pytest.warns(pr.PoisregWarning, match=r"In \(0 \+ x \| g\) the groups differ so much"):
        pr.glmer("yes ~ (0 + x | g)", data, "binomial")
