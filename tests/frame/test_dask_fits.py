"""A Dask frame gives the numbers of the same rows in memory, however they are partitioned."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker

from poisreg import PoisregError, anova, glm, glm_nb, hurdle, lm, lr_test, score_test, wald_test, zeroinfl, zerotrunc


def made_up(rows=600):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.normal(size=rows), "t": random.uniform(1, 3, rows), "unused": "secret"})
    data["g"] = random.choice(["b", "C", "d"], rows)
    data.loc[data.index >= rows - 40, "g"] = "a"  # in the last partition only
    data["k"] = np.arange(rows) * 11 // rows + 1
    data["o"] = pd.Categorical(random.choice(["lo", "mid", "hi"], rows), ["lo", "mid", "hi"], ordered=True)
    data["id"] = random.integers(25, size=rows)
    data["y"] = random.poisson(data.t * np.exp(0.4 * data.x) * random.gamma(3, 1 / 2, rows)) * (
        random.random(rows) > 0.3
    )
    data.loc[5::97, "x"] = np.nan
    return data


DATA = made_up()
MODELS = {
    "poisson": lambda data: glm("y ~ x + g", data, "poisson", exposure="t"),
    "quasi": lambda data: glm("y ~ x + o", data, "quasipoisson", weights="t", subset="k != 3"),
    "binomial": lambda data: glm("I(y > 0) ~ x + g", data, "binomial"),
    "lm": lambda data: lm("y ~ x + g", data, weights="t"),
    "nb": lambda data: glm_nb("y ~ x + g", data),
    "zeroinfl": lambda data: zeroinfl("y ~ x + g | 1", data, dist="negbin"),
    "hurdle": lambda data: hurdle("y ~ x + g | x", data),
    "zerotrunc": lambda data: zerotrunc("y ~ x + g", data, subset="y > 0"),
}


@pytest.fixture(autouse=True)
def quick_scheduler():
    with dask.config.set(scheduler="sync"):
        yield


def partitioned(data=DATA, cuts=(0, 0, 1, 250, 250, 550)):
    pieces = [data.iloc[start:end] for start, end in zip(cuts, [*cuts[1:], None], strict=True)]
    return dd.from_map(lambda number: pieces[number], range(len(pieces)), meta=data.iloc[:0])


def assert_same(lazy, eager):
    np.testing.assert_allclose(np.asarray(lazy, float), np.asarray(eager, float), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("name", MODELS)
def test_models_and_their_inference(name):
    lazy, eager = MODELS[name](partitioned()), MODELS[name](DATA)
    assert str(lazy.summary()) == str(eager.summary())
    slope = eager.coef.index[1]
    for ask in (
        lambda fit: fit.summary().coefficients,
        lambda fit: fit.glance(),
        lambda fit: fit.vcov("HC0"),
        lambda fit: fit.vcov(cluster=["id", "k"]),
        lambda fit: fit.anova().table,
        lambda fit: fit.drop1(test="LRT").table,
        lambda fit: fit.confint(slope),
        lambda fit: fit.predict(DATA.head(9), se_fit=True),
    ):
        assert_same(ask(lazy), ask(eager))


@pytest.mark.parametrize(
    "terms",
    [
        "poly(t, 3) + scale(x) + I(t - mean(t)):g",
        "factor(k) + cut(t, 3) + relevel(factor(g), 'd')",
        "ns(t, knots = c(1.5, 2)) + as.numeric(o) + interaction(o, x > 0)",
        "I(t + 1e9) + x + I(2 * x)",
        "1",
    ],
)
def test_what_formulas_learn_spans_all_partitions(terms):
    lazy, eager = (glm(f"y ~ {terms}", data, "poisson") for data in (partitioned(), DATA))
    assert lazy.coef.index.equals(eager.coef.index)
    np.testing.assert_allclose(lazy.coef, eager.coef, rtol=1e-6 if "1e9" in terms else 1e-9)


def test_categories_that_are_unknown_until_read():
    data = dd.from_pandas(DATA, npartitions=7).astype({"g": "category", "k": "category"})
    lazy, eager = (
        glm("y ~ g + k", each, "poisson") for each in (data, DATA.astype({"g": "category", "k": "category"}))
    )
    pd.testing.assert_series_equal(lazy.coef, eager.coef, rtol=1e-9)


def test_tests_between_fits_and_selection():
    data = partitioned()
    lazy, eager = ([glm(f, each, "poisson") for f in ("y ~ t", "y ~ t + g")] for each in (data, DATA))
    for test in (wald_test, lr_test, score_test):
        assert_same(test(*lazy).statistic, test(*eager).statistic)
    assert_same(anova(*lazy).table, anova(*eager).table)
    assert_same(lazy[0].add1("~ . + o", test="LRT").table, eager[0].add1("~ . + o", test="LRT").table)
    assert_same(lazy[1].count_table(), eager[1].count_table())
    assert str(lazy[1].check()) == str(eager[1].check())


def test_separation_is_found_across_partitions():
    data = DATA.assign(y=DATA.y.where(DATA.g != "d", 0))
    with pytest.warns(match="gd = -inf"):
        lazy, eager = (glm("y ~ x + g", each, "poisson") for each in (partitioned(data), data))
    assert_same(lazy.summary().coefficients, eager.summary().coefficients)


def test_per_row_results_are_lazy():
    lazy, eager = (glm("y ~ x + g", data, "poisson", na_action="exclude") for data in (partitioned(), DATA))
    for found, expected in (
        (lazy.fitted, eager.fitted),
        (lazy.residuals(), eager.residuals()),
        (lazy.cooks_distance(), eager.cooks_distance()),
        (lazy.predict(), eager.predict()),
        (eager.predict(partitioned()), eager.predict(DATA)),
    ):
        assert isinstance(found, dd.Series)
        pd.testing.assert_series_equal(found.compute(), expected, rtol=1e-9, check_index_type=False)


def test_only_the_models_columns_are_read():
    asked = []

    def read(piece, columns=None):
        asked.append(frozenset(columns or DATA))
        return DATA.iloc[piece::2][columns or list(DATA)]

    glm("y ~ x", dd.from_map(read, [0, 1], meta=DATA.iloc[:0]), "poisson", exposure="t").summary()
    assert set(asked) == {frozenset("yxt")}


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda data: glm("y ~ ns(t, 3)", data, "poisson"), "explicit.*knots"),
        (lambda data: glm("y ~ x", data, "poisson").simulate(), "all rows in memory"),
        (lambda data: glm("y ~ x", data, "poisson").augment(), "all rows in memory"),
        (lambda data: glm("y ~ x", data, "poisson", weights=data.t), "name of a column"),
        (lambda data: glm("y ~ x", data, "poisson", weights=np.ones(len(DATA))), "uses no column"),
        (lambda data: glm("y ~ X", data, "poisson"), "Did you mean 'x'"),
        (lambda data: glm("I(y - 1) ~ x", data, "poisson"), "negative in row"),
        (lambda data: glm("y ~ x", data, "poisson", subset="t > 9"), "No rows"),
    ],
)
def test_refusals_name_their_cause(ask, message):
    with pytest.raises(PoisregError, match=message):
        ask(partitioned())


def test_a_pickled_fit_still_predicts_and_holds_no_other_column():
    fit = glm("y ~ x + g", dd.from_pandas(DATA, npartitions=3), "poisson")
    stored = pickle.dumps(fit)
    assert b"secret" not in stored
    assert_same(pickle.loads(stored).predict(DATA), fit.predict(DATA))
    assert str(pickle.loads(stored).summary()) == str(fit.summary())


def test_a_worker_killed_in_mid_fit_changes_nothing():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "silence_logs": 50}
    # The scheduler serves HTTP even without a dashboard, by default on port 8787, which a user's own cluster may hold.
    any_free_port = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options, scheduler_kwargs=any_free_port) as cluster, Client(cluster) as client:
        victim = next(iter(client.nthreads()))

        def dies_on_a_later_pass(partition):
            import os

            worker = get_worker()
            worker.partitions_read = getattr(worker, "partitions_read", 0) + 1
            if worker.address == victim and worker.partitions_read == 6:
                os._exit(1)
            return partition

        data = dd.from_pandas(DATA, npartitions=6).map_partitions(dies_on_a_later_pass, meta=DATA.iloc[:0])
        # By name, since Dask pickles its settings for the successor, and a client cannot be pickled.
        with dask.config.set(scheduler="distributed"):
            found = MODELS["poisson"](data).summary(cluster="id").coefficients
        assert victim not in client.nthreads()
        # The worker's successor must have started before the cluster is closed.
        client.wait_for_workers(2, timeout=120)
    assert_same(found, MODELS["poisson"](DATA).summary(cluster="id").coefficients)
