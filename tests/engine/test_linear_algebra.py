"""The engine against dense linear algebra, and on hard numerics."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from poisreg import Control, PoisregWarning, binomial, datasets, gaussian, glm, glm_nb, hurdle, lm, poisson, zeroinfl
from poisreg.arrays import as_dense

SHAPES = [
    "x + z",
    "0 + a",
    "a + b + c + x",
    "a * b + x * c",
    "many + a + x + z",
    "many * b + x:a",
    "many + wide + x",
    "ordered(a) * poly(x, 2) + C(c, sum)",
    "x:z:b + wide",
]


def made_up(rows, seed=0):
    random = np.random.default_rng(seed)
    levels = {"a": 4, "b": 2, "c": 7, "many": 90, "wide": 70}
    data = pd.DataFrame({name: pd.Categorical(random.integers(count, size=rows)) for name, count in levels.items()})
    data[["x", "z"]] = random.normal(size=(rows, 2))
    data["w"] = random.integers(1, 4, rows)
    mean = np.exp(1 + 0.3 * data.x)
    return data.assign(y=random.poisson(mean * random.gamma(3, 1 / 3, rows)) * (random.random(rows) > 0.2))


@pytest.mark.parametrize(("terms", "rows"), [*((terms, 3000) for terms in SHAPES), (SHAPES[3], 90_000)])
def test_fit_solves_the_dense_score_equations(terms, rows):
    data = made_up(rows)
    fit = glm(f"y ~ {terms}", data, "poisson", weights="w", control=Control(epsilon=1e-14))
    x = fit.model_matrix().to_numpy()
    mu = np.exp(x @ fit.coef.to_numpy())
    information = x.T @ (x * (data.w.to_numpy() * mu)[:, None])
    np.testing.assert_allclose(fit.fitted, mu)
    np.testing.assert_allclose(x.T @ (data.w * (data.y - mu)), 0, atol=1e-6)
    np.testing.assert_allclose(fit.vcov(), np.linalg.inv(information), rtol=1e-5, atol=1e-9)
    np.testing.assert_allclose(fit.hatvalues().sum(), fit.rank)


@pytest.mark.parametrize("terms", SHAPES)
def test_cross_products_take_weights_of_either_sign(terms):
    fit = glm(f"y ~ {terms}", made_up(3000), "poisson")
    design, block, x = fit._model.problem.design, fit._model.frame.in_memory("").block, fit.model_matrix().to_numpy()
    weights = np.random.default_rng(0).normal(size=len(x))
    found = as_dense(design.information(design.cross(block, {("mean", "mean"): weights})))
    np.testing.assert_allclose(found, x.T @ (x * weights[:, None]), atol=1e-9)


@pytest.mark.parametrize("fitter", [lambda *a, **k: glm(*a, "poisson", **k), glm_nb, zeroinfl, hurdle])
def test_weights_equal_repeated_rows(fitter):
    data = made_up(400)
    weighted, repeated = (
        fitter("y ~ x + a", data, weights="w"),
        fitter("y ~ x + a", data.loc[data.index.repeat(data.w)]),
    )
    np.testing.assert_allclose(weighted.coef, repeated.coef, rtol=1e-6)
    np.testing.assert_allclose(weighted.std_errors, repeated.std_errors, rtol=1e-5)
    assert weighted.loglik == pytest.approx(repeated.loglik)


@pytest.mark.parametrize("fitter", [lambda *a, **k: glm(*a, "poisson", **k), zeroinfl])
def test_results_do_not_depend_on_threads(fitter):
    data = made_up(120_000)
    first, *others = (fitter("y ~ x + a + c", data, control=Control(threads=threads)) for threads in (1, 2, 5))
    for other in others:
        np.testing.assert_array_equal(other.summary().coefficients, first.summary().coefficients)


def in_order_aliased(x):
    kept = []
    for column in range(x.shape[1]):
        kept += [column] * int(np.linalg.matrix_rank(x[:, [*kept, column]]) > len(kept))
    return [column for column in range(x.shape[1]) if column not in kept]


@pytest.mark.parametrize(
    "terms",
    [
        "x + z + I(x - 2 * z) + a",
        "a + as.numeric(a) + x",
        "sqrt(as.numeric(many)) + many + x",
        "many + I(as.numeric(many) > 30) + x + I(x + as.numeric(many))",
        "cut(as.numeric(many), 5) + many",
        "I(0 * x) + x + a:b",
    ],
)
def test_aliased_columns_are_the_later_ones(terms):
    fit = glm(f"y ~ {terms}", made_up(1500), "poisson")
    x = fit.model_matrix().to_numpy()
    aliased = in_order_aliased(x)
    assert np.flatnonzero(fit.coef.isna()).tolist() == aliased
    assert fit.rank == x.shape[1] - len(aliased)
    np.testing.assert_allclose(np.exp(x @ fit.coef.fillna(0).to_numpy()), fit.fitted)


def test_more_columns_than_rows():
    fit = lm("y ~ a + b + c", {"y": [1, 2, 4], "a": [1, 0, 2], "b": [3, 1, 1], "c": [5, 2, 7]})
    assert fit.coef.isna().tolist() == [False, False, False, True]
    np.testing.assert_allclose(fit.fitted, [1, 2, 4])


FITTERS = {"glm": lambda *a: glm(*a, "poisson"), "lm": lm, "nb": glm_nb, "zeroinfl": zeroinfl, "hurdle": hurdle}


@pytest.mark.parametrize("name", FITTERS)
@pytest.mark.parametrize("extra", ["a", "many"])
@pytest.mark.parametrize(("scale", "shift"), [(1e15, 0), (1e-15, 0), (1, 1e9)])
def test_units_and_origin_do_not_matter(name, extra, scale, shift):
    data = made_up(4000).assign(x=lambda d: d.x.round(1) * 10)
    formula = f"y ~ x + {extra}" + " | x" * (name in ("zeroinfl", "hurdle"))
    plain, moved = FITTERS[name](formula, data), FITTERS[name](formula, data.assign(x=data.x * scale + shift))
    slopes = plain.coef.index.str.endswith("x")
    assert moved.loglik == pytest.approx(plain.loglik, rel=1e-9)
    np.testing.assert_allclose(moved.coef[slopes] * scale, plain.coef[slopes], rtol=1e-6)
    np.testing.assert_allclose(moved.std_errors[slopes] * scale, plain.std_errors[slopes], rtol=1e-5)
    slope = plain.coef.index[slopes][0]
    np.testing.assert_allclose(moved.confint(slope) * scale, plain.confint(slope), rtol=1e-5)
    np.testing.assert_allclose(
        moved.vcov("HC0").loc[slope, slope] * scale**2, plain.vcov("HC0").loc[slope, slope], 1e-5
    )
    np.testing.assert_allclose(moved.predict(se_fit=True), plain.predict(se_fit=True), rtol=1e-4)


@pytest.mark.parametrize("name", FITTERS)
@pytest.mark.parametrize("degree", [2, 3, 4])
def test_raw_polynomials_in_calendar_year(name, degree):
    data = made_up(600).assign(year=np.arange(600) % 30 + 1990)
    tail = " | 1" * (name in ("zeroinfl", "hurdle"))
    raw, orthogonal = (FITTERS[name](f"y ~ poly(year, {degree}, raw = {flag}){tail}", data) for flag in "TF")
    # The raw terms are so many times larger than their sum, which is taken in long doubles. Those have 19 digits on
    # x86 Linux, but only a double's 16 on Windows and Apple Silicon.
    cancellation = (data.year.mean() / data.year.std()) ** degree
    rounding = cancellation * float(np.finfo(np.longdouble).eps)
    assert raw.loglik == pytest.approx(orthogonal.loglik, rel=max(1e-9, rounding))
    highest = [fit.summary().coefficients.iloc[degree, 2] for fit in (raw, orthogonal)]
    assert highest[0] == pytest.approx(highest[1], rel=1e-4)


def test_errors_beside_counts_in_the_trillions():
    totals = np.array([3.0, 4e12, 7e14])
    fit = glm("y ~ g", {"y": [1, 2, 2e12, 2e12, 3.5e14, 3.5e14], "g": list("aabbcc")}, "poisson")
    np.testing.assert_allclose(fit.coef, np.log(totals / [2, 3, 3]))
    np.testing.assert_allclose(fit.std_errors, np.sqrt(1 / totals + [0, 1 / 3, 1 / 3]), rtol=1e-4)


def test_a_response_in_tiny_units_is_fitted_in_full():
    crabs = datasets.load("crabs")
    plain, tiny = (glm(f"I(Wt * {unit}) ~ W", crabs, gaussian("log")) for unit in (1, 1e-9))
    assert tiny.coef["W"] == pytest.approx(plain.coef["W"], rel=1e-5)


@pytest.mark.filterwarnings("ignore:The maximum lies on the boundary")
@pytest.mark.parametrize(
    "family", [poisson("identity"), poisson("sqrt"), binomial("log"), binomial("identity")], ids=str
)
@pytest.mark.parametrize("seed", range(8))
def test_restricted_links_reach_the_constrained_maximum(family, seed):
    random = np.random.default_rng(seed)
    x = np.column_stack([np.ones(30), random.random((30, 2))])
    y = random.binomial(1, x[:, 1]) if family.name == "binomial" else random.poisson(5 * x[:, 1] ** 3)
    fit = glm("y ~ u + v", {"y": y, "u": x[:, 1], "v": x[:, 2]}, family)

    def loss(beta):
        mu = np.clip(family.linkinv(x @ beta), 1e-300, 1 - 1e-16 if family.name == "binomial" else None)
        return -(y * np.log(mu) + ((1 - y) * np.log1p(-mu) if family.name == "binomial" else -mu)).sum()

    bounds = family.linkfun(np.array([0, 1 if family.name == "binomial" else np.inf]))
    start = [family.linkfun(y.mean()), 0, 0]
    best = optimize.minimize(loss, start, method="SLSQP", constraints=optimize.LinearConstraint(x, *bounds), tol=1e-12)
    assert fit.converged
    assert loss(fit.coef.to_numpy()) <= best.fun + 1e-5
    low, high = fit.confint("u").iloc[0]
    assert low <= fit.coef["u"] <= high


def test_a_maximum_on_the_boundary_is_named():
    with pytest.warns(PoisregWarning, match="boundary"):
        fit = glm("y ~ g", {"y": [0, 1, 0, 1, 1, 1], "g": list("aaabbb")}, binomial("log"))
    np.testing.assert_allclose(fit.coef, np.log([1 / 3, 3]), atol=1e-7)
    assert "boundary" in str(fit.summary())


@pytest.mark.parametrize("fitter", [lambda *a, **k: glm(*a, "poisson", **k), glm_nb, zeroinfl])
def test_no_convergence_is_said_twice(fitter):
    with pytest.warns(PoisregWarning, match="did not converge"):
        fit = fitter("Sa ~ W", datasets.load("crabs"), control=Control(maxit=1))
    assert not fit.converged
    assert "did not converge" in str(fit.summary())


def test_history_and_trace_follow_fisher_scoring(capsys):
    crabs = datasets.load("crabs")
    fit = glm("Sa ~ W", crabs, "poisson", control=Control(trace=True))
    x, mu = np.column_stack([np.ones(len(crabs)), crabs.W]), crabs.Sa.to_numpy() + 0.1
    for _, row in fit.history.iterrows():
        beta = np.linalg.solve(x.T @ (x * mu[:, None]), x.T @ (mu * np.log(mu) + crabs.Sa - mu))
        mu = np.exp(x @ beta)
        np.testing.assert_allclose(row[:2], beta)
        assert row["score_norm"] == pytest.approx(np.linalg.norm(x.T @ (crabs.Sa - mu)), abs=1e-7)
    assert capsys.readouterr().out.splitlines()[-1] == "Deviance = 567.8786 Iterations - 6"


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
def test_vanishing_weights_alias_nothing():
    # Under these links a group at its edge has no curvature, yet its column is no combination of the others.
    data = {"y": [0, 0, 0, 1, 0, 1, 1, 1, 1], "g": list("aaabbbccc")}
    for fit in (glm("y ~ g", data, binomial("cauchit")), glm_nb("y ~ g", data, link="identity")):
        assert fit.rank == 3
        np.testing.assert_allclose(fit.fitted, np.repeat([0, 2 / 3, 1], 3), atol=1e-6)


def test_wide_designs_steer_in_single_precision_and_finish_in_double():
    random = np.random.default_rng(0)
    x = random.normal(size=(20_000, 45))
    data = pd.DataFrame(x).add_prefix("x").assign(y=random.poisson(np.exp(0.3 * x[:, 0])))
    fit, x = glm("y ~ .", data, "poisson"), np.column_stack([np.ones(len(x)), x])
    mu = data.y.to_numpy() + 0.1
    for _ in range(fit.iterations):
        information = x.T @ (x * mu[:, None])
        beta = np.linalg.solve(information, x.T @ (mu * np.log(mu) + data.y - mu))
        mu = np.exp(x @ beta)
    np.testing.assert_allclose(fit.coef, beta, atol=1e-12)
    np.testing.assert_allclose(fit.std_errors, np.sqrt(np.diag(np.linalg.inv(information))), rtol=1e-9)


@pytest.mark.parametrize("fitter", [lambda *a: glm(*a, "poisson"), hurdle])
def test_many_blocks_give_the_results_of_one(fitter, monkeypatch):
    def results():
        fit = fitter("y ~ x * b + poly(z, 2) + c", made_up(900))
        return [
            fit.summary(cluster="a").coefficients,
            fit.predict(se_fit=True),
            fit.simulate(2, seed=0),
            fit.residuals("quantile", seed=0),
            fit.slopes("x")[["estimate", "std_error"]],
        ]

    whole = results()
    for name, value in {"design.products._SPARSE_FROM_ROWS": 1}.items():
        monkeypatch.setattr(f"poisreg.{name}", value)
    for name, value in {"_BLOCK_ENTRIES": 2**11, "_FEWEST_ROWS": 1}.items():
        monkeypatch.setattr(f"poisreg.design.blocks.{name}", value)
    for found, expected in zip(results(), whole, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9)
