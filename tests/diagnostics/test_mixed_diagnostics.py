"""The diagnostics of mixed models, against direct integrals, refits by hand and invariances."""

import gc
import pickle
import warnings
import weakref
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import poisreg
from poisreg.diagnostics.autocorrelation import autocorrelations
from poisreg.diagnostics.count_curves import mean_variance, rootogram
from poisreg.diagnostics.mixed.left_out_rows import left_out_rows, left_out_tails
from poisreg.diagnostics.mixed.mixtures import Mixture
from poisreg.diagnostics.mixed.predictions import laplace_parabolas
from poisreg.diagnostics.mixed.small_samples import effective_sample, likelihood_ratio
from poisreg.diagnostics.null_distributions import null_of
from tests.studies.designs import counts, negative_binomial, normal, problems, truncated_poisson, with_zeros
from tests.studies.mixed_designs import (
    CORRECT,
    CROSSED,
    FAULTY,
    ROW_EFFECT,
    SLOPES,
    TRIALS,
    binomial,
    grouped,
    grouped_rows,
    poisson,
    successes,
)

pytestmark = pytest.mark.filterwarnings("ignore:The fit is singular")


def rows_of(draw=counts, groups=20, size=6, coefficients=(1, 0.4), seed=0, **deviations):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(grouped_rows(random, groups, size, coefficients, **deviations))
    return data.assign(y=draw(random, data.mu.to_numpy()))


def finding(fit, topic):
    return fit.check().table.set_index("topic").loc[topic]


def p_values(fit):
    return [fit.dispersion_test().p_value, fit.zero_test().p_value]


# What the other rows predict


def test_a_linear_models_prediction_is_that_of_least_squares_without_the_row():
    data = rows_of(normal, 8, 4, slope_sd=0.8, sd=1.5)
    weights = data.fraction.to_numpy()
    fit = poisreg.lmer(f"y ~ {SLOPES}", data, weights="fraction")
    of_intercept, of_slope, between, residual = fit.varcorr().table["vcov"]
    x = np.column_stack([np.ones(len(data)), data.x])
    is_same_group = np.equal.outer(data.g.to_numpy(), data.g.to_numpy())
    covariance = is_same_group * (x @ [[of_intercept, between], [between, of_slope]] @ x.T)
    precision = np.linalg.inv(covariance + np.diag(residual / weights))
    k = precision - precision @ x @ np.linalg.solve(x.T @ precision @ x, x.T @ precision)

    predicted = left_out_rows(fit._model)
    np.testing.assert_allclose(predicted.mean, data.y - k @ data.y / k.diagonal(), atol=1e-3)
    np.testing.assert_allclose(predicted.variance, 1 / k.diagonal(), rtol=1e-3)
    np.testing.assert_allclose(fit.residuals("quantile"), k @ data.y / np.sqrt(k.diagonal()), atol=1e-3)


@pytest.mark.parametrize(("mean", "variance"), [(0.3, 2.0), (4.0, 0.3), (5000.0, 0.5), (30.0, 0.001)])
def test_the_tails_are_those_of_the_poisson_lognormal(mean, variance):
    y = np.unique(np.rint(mean * np.exp(np.sqrt(variance + 1 / mean) * np.array([-3, 0, 1.5]))))
    null = null_of(poisson("y ~ x + (1 | g)", rows_of())._model)
    mixture = Mixture(null, {"mean": np.full(len(y), np.log(mean))}, np.full(len(y), variance))
    standard = np.linspace(-9, 9, 40_001)[:, None]
    chances = special.softmax(-(standard**2) / 2)
    exact = stats.poisson(mean * np.exp(np.sqrt(variance) * standard))
    expected = [(chances * tail).sum(axis=0) for tail in (exact.cdf(y - 1), exact.pmf(y), exact.sf(y))]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(np.exp(mixture.tails(y)), expected, rtol=5e-3)


def test_a_counts_tail_is_nearly_that_given_its_partner():
    data = rows_of(groups=400, size=2, sd=0.7)
    fit = poisson("y ~ x + (1 | g)", data, nagq=15)
    standard = np.linspace(-6, 6, 241)[:, None]
    means = fit.predict(type="response", random="zero").to_numpy() * np.exp(fit.varcorr().table.sdcor[0] * standard)
    likelihoods = stats.poisson.pmf(data.y, means)
    given_partner = np.exp(-(standard**2) / 2) * likelihoods[:, np.arange(len(data)) ^ 1]
    exact = (given_partner * stats.poisson.sf(data.y, means)).sum(axis=0) / given_partner.sum(axis=0)
    with np.errstate(all="ignore"):
        errors = np.exp(left_out_tails(fit._model).above) - exact
    assert np.abs(errors).mean() < 0.01  # the partner leaves the log mean skewed, and it is taken as normal


LARGE = {
    "pairs": grouped(poisson, counts, 1500, 2, sd=1.0),
    "row effect": grouped(poisson, counts, 100, 30, (3, 0.4), ROW_EFFECT, row_sd=0.7),
    "negative binomial": grouped(poisreg.glmer_nb, negative_binomial(2.0), 1000, 3),
    "hurdle": grouped(poisreg.hurdle, with_zeros(truncated_poisson), 750, 4),
    "binomial": grouped(binomial, successes, 1500, 2, (0, 0.5)),
    "linear": grouped(poisreg.lmer, normal, 1500, 2, sd=2.0),
}


@pytest.mark.parametrize("name", LARGE)
def test_the_residuals_of_a_correct_model_are_standard_and_show_no_trend(name):
    fit = LARGE[name](np.random.default_rng(3))
    residuals = fit.residuals("quantile", seed=1)
    assert abs(residuals.mean()) < 0.06
    assert residuals.std() == pytest.approx(1, abs=0.05)
    with np.errstate(all="ignore"):
        predicted = left_out_rows(fit._model)
        correlations = autocorrelations(fit._model, None, 5, None)
    assert abs(np.corrcoef(predicted.linear_predictor, predicted.residuals)[0, 1]) < 0.06
    assert np.abs(correlations.values).max() < 2 * correlations.bound


@pytest.mark.parametrize("name", ["pairs", "row effect", "negative binomial", "hurdle"])
def test_a_correct_model_expects_its_counts_and_its_variance(name):
    fit = LARGE[name](np.random.default_rng(4))
    table = fit.count_table(at=range(12))
    assert (np.abs(table.observed - table.expected) < 3.5 * np.sqrt(table.expected + 1)).all()
    assert f"expected: {table.expected[0]:.4g}"[:12] in str(fit.zero_test())
    with np.errstate(all="ignore"):
        bars = rootogram(fit._model)
        variances = mean_variance(fit._model)
    assert bars.expected.sum() == pytest.approx(fit.nobs, rel=0.005)
    assert np.mean(variances.observed / variances.expected_by_model["This model"]) == pytest.approx(1, abs=0.12)


def test_the_acf_finds_a_series_within_the_groups():
    data = rows_of(normal, 40, 10)
    errors = np.random.default_rng(1).normal(size=len(data) + 1)
    fit = poisreg.lmer("y ~ x + (1 | g)", data.assign(y=data.effect + errors[1:] + errors[:-1]))
    correlations = autocorrelations(fit._model, None, 3, None)
    assert correlations.values[0] > 3 * correlations.bound


# The tests


@pytest.mark.parametrize("name", ["100 pairs", "row effect", "frequencies"])
def test_z_is_standard_in_correct_models(name):
    design, tests = CORRECT[name]
    random = np.random.default_rng(5)
    fits = [design(random) for _ in range(30)]
    for test in tests:
        z = [getattr(fit, test)().statistic for fit in fits]
        assert abs(np.mean(z)) < 0.55  # three standard errors
        assert 0.6 < np.std(z) < 1.4


def test_many_small_groups_add_up_no_bias():
    fit = poisson("y ~ x + (1 | g)", rows_of(groups=10_000, size=2, coefficients=(-0.5, 0.4), sd=1.0))
    assert abs(fit.dispersion_test().statistic) < 3
    assert abs(fit.zero_test().statistic) < 3


def test_the_dispersion_is_that_within_the_groups():
    data = rows_of(lambda random, mu: random.poisson(random.gamma(mu, 1)), 1000, 3, (3, 0.3))
    text = finding(poisson("y ~ x + (1 | g)", data), "Overdispersion").text
    assert float(text.split()[3]) == pytest.approx(2, abs=0.2)
    assert "terms that vary within groups" in text


def test_without_a_variance_the_tests_are_nearly_those_of_the_glm():
    data = rows_of(negative_binomial(8.0), 2, 300, sd=0.0)
    doubled = pd.concat([data.assign(g=0), data.assign(g=1)])
    mixed = poisson("y ~ x + (1 | g)", doubled)
    plain = poisreg.glm("y ~ x", doubled, "poisson")
    assert mixed.is_singular
    assert mixed.dispersion_test().statistic == pytest.approx(plain.dispersion_test().statistic, rel=0.02)
    np.testing.assert_allclose(mixed.count_table().expected, plain.count_table().expected, atol=0.3)


def test_rows_that_decide_their_own_coefficients_leave_the_test_as_it_is():
    data = rows_of(negative_binomial(5.0)).assign(y=lambda data: data.y.where(data.row > 2, 4))
    with_own_levels = poisson("y ~ x + factor(pmin(row, 3)) + (1 | g)", data)
    without_them = poisson("y ~ x + (1 | g)", data[data.row > 2])
    expected = without_them.dispersion_test().statistic
    assert with_own_levels.dispersion_test().statistic == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("fitter", [poisson, poisreg.glmer_nb, poisreg.zeroinfl])
def test_neither_the_order_of_rows_nor_units_nor_labels_matter(fitter):
    data = rows_of(with_zeros(negative_binomial(5.0)), 25, 8, slope_sd=0.3)
    other = data.assign(x=2000 + 1000 * data.x, g=[f"s{97 * g % 101}" for g in data.g]).sample(frac=1, random_state=1)
    first, second = (fitter(f"y ~ {SLOPES}", frame) for frame in (data, other))
    np.testing.assert_allclose(np.log(p_values(first)), np.log(p_values(second)), rtol=0.01, atol=0.01)
    assert problems(first) == problems(second)


def test_frequencies_give_what_their_repeated_rows_give():
    data = rows_of(negative_binomial(6.0), 25, 12, (0.5,))[["g", "y"]]
    table = data.value_counts().rename("n").reset_index()
    repeated = poisson("y ~ 1 + (1 | g)", data)
    weighted = poisson("y ~ 1 + (1 | g)", table, weights="n")
    np.testing.assert_allclose(p_values(weighted), p_values(repeated), rtol=0.01)
    pd.testing.assert_frame_equal(weighted.count_table(), repeated.count_table(), rtol=1e-3)


def test_an_exposure_a_rate_and_trials_are_read_as_counts():
    data = rows_of(negative_binomial(6.0)).assign(t=lambda data: np.ceil(4 * data.fraction))
    exposed = poisson("y ~ x + (1 | g)", data, exposure="t")
    rates = poisson("I(y / t) ~ x + (1 | g)", data, weights="t")
    np.testing.assert_allclose(p_values(rates), p_values(exposed), rtol=1e-3)

    data = rows_of(successes, row_sd=0.3).assign(n=TRIALS)
    shares = poisreg.glmer("I(y / n) ~ x + (1 | g)", data, "binomial", weights="n")
    expected = binomial("y ~ x + (1 | g)", data).dispersion_test().p_value
    assert shares.dispersion_test().p_value == pytest.approx(expected, rel=1e-3)


def test_what_a_mixed_model_cannot_test_is_refused():
    data = rows_of()
    with pytest.raises(poisreg.PoisregError, match="takes the fitted means as known"):
        poisson("y ~ x + (1 | g)", data).dispersion_test(adjust=False)
    with pytest.raises(poisreg.PoisregError, match="0/1 response"):
        poisreg.glmer("I(y > 2) ~ x + (1 | g)", data, "binomial").dispersion_test()


def test_in_a_balanced_design_the_small_sample_test_is_the_exact_f_test():
    data = rows_of(normal, 7, 5, sd=2.0)
    smaller = poisreg.lmer("y ~ 1 + (1 | g)", data)._model
    larger = poisreg.lmer("y ~ of_group + (1 | g)", data)._model
    sample = effective_sample(smaller, laplace_parabolas(smaller), data.of_group.to_numpy())
    means = data.groupby("g")[["of_group", "y"]].mean()
    exact = stats.linregress(means.of_group, means.y).pvalue
    assert sample.p_value(likelihood_ratio(smaller, larger), 1) == pytest.approx(exact, rel=0.01)


# check()


@pytest.mark.parametrize("name", FAULTY)
def test_check_finds_each_fault(name):
    design, topic = FAULTY[name]
    random = np.random.default_rng(6)
    assert sum(topic in problems(design(random)) for _ in range(3)) >= 2


def test_check_seldom_flags_a_correct_model():
    random = np.random.default_rng(7)
    assert sum(bool(problems(design(random))) for design, _ in CORRECT.values()) <= 4


def test_an_outlying_row_is_named_with_what_the_others_predict():
    data = rows_of().rename(index="r{}".format)
    data.loc["r7", "y"] = 400
    fit = poisson("y ~ x + (1 | g)", data)
    predicted = poisson("y ~ x + (1 | g)", data.drop("r7")).predict(data.loc[["r7"]], "response").item()
    text = finding(fit, "Influential rows").text
    assert f"Row r7 is an outlier: it has 400 where the others predict {predicted:.3g} " in text
    assert "Outlying groups" not in problems(fit)


def test_an_outlying_group_is_named_and_none_of_its_rows():
    data = rows_of(normal, 30, 3, first_group=8.0).assign(g=lambda data: data.g.map("site {}".format))
    data.loc[50, "x"] = np.nan
    fit = poisreg.lmer("y ~ x + (1 | g)", data)
    assert problems(fit) == ["Outlying groups"]
    assert finding(fit, "Outlying groups").text.startswith("Group site 0 of g lies further")
    assert problems(pickle.loads(pickle.dumps(fit))) == ["Outlying groups"]


def test_a_singular_fit_and_few_groups_are_reported_as_no_problem():
    data = rows_of(groups=1, size=40)
    fit = poisson("y ~ x + (1 | g)", pd.concat([data.assign(g=g) for g in range(3)]))
    singular = finding(fit, "Random effects")
    few = finding(fit, "Few groups")
    assert "singular" in singular.text and not singular.is_problem
    assert "g has only 3" in few.text and not few.is_problem


ADVISED = {
    "glmer_nb(": (partial(poisson, exposure="fraction"), negative_binomial(2.0), {}, "Overdispersion"),
    "(1 | row_)": (binomial, successes, {"row_sd": 0.9}, "Overdispersion"),
    'dist="negbin"': (poisreg.zeroinfl, with_zeros(negative_binomial(2.0)), {}, "Overdispersion"),
    "zeroinfl(": (poisson, with_zeros(counts), {}, "Excess zeros"),
    "I(x^2)": (poisreg.lmer, normal, {"coefficients": (0, 1, 0.6)}, "Curvature"),
}


@pytest.mark.filterwarnings("ignore:The counts show no overdispersion")
@pytest.mark.parametrize("call", ADVISED)
def test_the_advice_runs_keeps_the_random_terms_and_fits_better(call):
    fitter, draw, options, topic = ADVISED[call]
    data = rows_of(draw, 25, 8, crossed_sd=0.4, **options)
    fit = fitter(f"y ~ {CROSSED}", data)
    next_call = finding(fit, topic).next_call
    assert call in next_call
    better = eval(next_call, vars(poisreg) | {"fit": fit, "data": data})
    assert "(1 | g) + (1 | crossed)" in better.formula
    assert better.aic < fit.aic
    assert topic not in problems(better)


def test_the_advice_keeps_the_quadrature():
    fit = poisson("y ~ x + (1 | g)", rows_of(negative_binomial(2.0)), nagq=7)
    assert finding(fit, "Overdispersion").next_call == 'glmer_nb("y ~ x + (1 | g)", data, nagq=7)'


def awkward_fits():
    data = rows_of(negative_binomial(3.0))
    no_events = data.assign(y=np.where(data.idle == "a", 0, data.y), twice=2 * data.x)
    yield poisson("y ~ x + idle + twice + (1 | g)", no_events)
    yield poisreg.zeroinfl("y ~ x + idle + (1 | g) | x", no_events, dist="negbin")
    yield poisson("y ~ x + I(row == 3) + (1 | g)", data)
    yield poisson("y ~ 0 + (1 | g)", data)
    yield poisson("y ~ x + (1 | row)", data.assign(y=data.y * 10**6 + data.row))
    yield poisson("I(y + 0.5) ~ x + (1 | g)", data.assign(y=data.y.where(data.row != 5, 300)))
    yield poisreg.glmer("I(y + 3) ~ x + (1 | g)", data, poisreg.poisson("sqrt"), exposure="fraction")
    yield poisreg.glmer_nb("y ~ x + (x || g)", rows_of(), subset="row > 9", na_action="exclude")
    yield poisreg.hurdle("y ~ x | x + (1 | g)", data)
    yield poisson("y ~ x + (1 | g)", data.iloc[4:9])


def test_awkward_fits_have_every_diagnostic():
    with warnings.catch_warnings(action="ignore", category=poisreg.PoisregWarning):
        fits = list(awkward_fits())
    for fit in fits:
        report = fit.check().table
        assert not report.text.str.contains(r"\bnan\b", case=False).any(), fit.formula
        assert not report.next_call.str.contains("quasi|vcov").any()
        assert np.isfinite(fit.plot_mean_variance().lines[1].get_ydata()).all()
        assert len(fit.plot([1, 3]).axes) == 2
        if "0.5" not in fit.formula:
            assert all(0 <= p <= 1 for p in p_values(fit))
            assert np.isfinite(fit.residuals("quantile", seed=1)).all()
            assert np.isfinite(fit.count_table().expected).all()


def test_explain_widens_the_intervals_within_groups_more_than_those_between():
    fit = poisson("y ~ x + of_group + (1 | g)", rows_of(negative_binomial(2.0), 30, 20, (2, 0.4)))

    def widths(text):
        bounds = np.array([line.split("interval ")[1].split(")")[0].split(" to ") for line in text], float)
        return np.log(bounds[:, 1] / bounds[:, 0])

    widened, plain = (" ".join(str(fit.explain(vcov=vcov)).split()) for vcov in (None, "model"))
    within, between = widths(widened.split("multiplies")[1:3]) / widths(plain.split("multiplies")[1:3])
    assert "widened for a dispersion of" in widened
    assert within > 2
    assert between < 1.1


def test_a_checked_fit_can_be_freed():
    fit = poisson("y ~ x + (1 | g)", rows_of())
    fit.check()
    model = weakref.ref(fit._model)
    del fit
    gc.collect()
    assert model() is None
