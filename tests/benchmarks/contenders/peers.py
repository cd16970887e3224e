"""The Python peers, each in its fastest form that gives the right answer.

Imports are inside the adapters, so that a process loads only the package that it times.
"""

import numpy as np
import pandas as pd

from ..storage import factor_dtype
from . import Trial, slopes


def dummy_matrix(frame, workload):
    """The intercept, the numeric columns, then dummies: faster than any peer's formula interface."""
    columns = [np.ones(len(frame)), *(frame[name].to_numpy() for name in workload.numeric)]
    for name, count in workload.factors.items():
        codes = frame[name].array.codes
        columns += [codes == code for code in range(1, count)]
    return np.array(columns, dtype=float).T


def slopes_after_intercept(workload):
    numeric = slice(1, 1 + workload.numeric_count)
    return lambda result: slopes(*(np.asarray(values)[numeric] for values in result))


def slopes_by_name(workload):
    return lambda result: slopes(*(values[workload.numeric] for values in result))


def suits_lbfgs(workload):
    """With many well-scaled columns and no rare levels, L-BFGS beats forming a Hessian at each step."""
    return workload.numeric_count >= 20 and not workload.factors


def statsmodels(frame, workload):
    import statsmodels.api as sm

    # The discrete models avoid the least-squares solve that sm.GLM makes at each step.
    model = {"poisson": sm.Poisson, "binomial": sm.Logit, "negbin": sm.NegativeBinomial}[workload.response]
    method = "lbfgs" if suits_lbfgs(workload) else "newton"

    def run(frame):
        matrix = dummy_matrix(frame, workload)
        fit = model(frame["y"].to_numpy(), matrix, check_rank=False).fit(method=method, maxiter=200, disp=0)
        return fit.params, fit.bse

    return Trial(lambda: frame, run, slopes_after_intercept(workload))


def statsmodels_formula(frame, workload):
    import statsmodels.api as sm

    def run(frame):
        fit = sm.GLM.from_formula(workload.formula, frame, family=sm.families.Poisson()).fit()
        return fit.params, fit.bse

    return Trial(lambda: frame, run, slopes_by_name(workload))


def glum(frame, workload):
    import tabmat
    from glum import GeneralizedLinearRegressor

    # Its default tolerance leaves the logit's estimates wrong in the fourth digit.
    options = {"solver": "lbfgs" if suits_lbfgs(workload) else "irls-ls", "gradient_tol": 1e-5}

    def run(frame):
        # One conversion serves both the fit and the errors.
        matrix, y = tabmat.from_df(frame[workload.predictors], drop_first=True), frame["y"].to_numpy()
        model = GeneralizedLinearRegressor(family=workload.response, alpha=0, **options)
        model.fit(matrix, y)
        errors = model.std_errors(matrix, y, dispersion=1, robust=False, expected_information=True)
        # glum inflates its covariance by n / (n - p), which the others do not.
        return np.r_[model.intercept_, model.coef_], errors * np.sqrt(1 - len(errors) / len(y))

    return Trial(lambda: frame, run, slopes_after_intercept(workload))


def pyfixest(frame, workload, vcov="iid"):
    import pyfixest as pf

    formula = "y ~ " + " | ".join(" + ".join(part) for part in (workload.numeric, workload.factors) if part)
    options = {"vcov": vcov, "ssc": pf.ssc(k_adj=False), "fixef_rm": "none"}
    options |= {"copy_data": False, "store_data": False, "lean": True}

    def run(frame):
        if workload.response == "binomial":
            fit = pf.feglm(formula, frame, family="logit", separation_check=[], **options)
        elif workload.response == "gaussian":
            fit = pf.feols(formula, frame, **options)
        else:
            fit = pf.fepois(formula, frame, separation_check=[], **options)
        return fit.coef(), fit.se()

    return Trial(frame.copy, run, slopes_by_name(workload))


def pyfixest_clustered(frame, workload):
    return pyfixest(frame, workload, vcov={"CRV1": "f1"})


def rustystats(frame, workload):
    import polars as pl
    import rustystats as rs

    native = pl.from_pandas(frame)
    terms = {name: {"type": "linear"} for name in workload.numeric}
    terms |= {name: {"type": "categorical"} for name in workload.factors}
    negbin = workload.response == "negbin"
    family = {"family": "negbinomial", "theta": "estimate"} if negbin else {"family": workload.response}

    def run(frame):
        fit = rs.glm_dict("y", terms, frame, **family).fit()
        return fit.feature_names, fit.params, fit.bse()

    def read(result):
        names, *columns = result
        return slopes_by_name(workload)(pd.Series(values, names) for values in columns)

    return Trial(lambda: native, run, read)


def dask_glm(paths, workload):
    import dask
    import dask.dataframe as dd
    from dask_glm.algorithms import newton
    from dask_glm.families import Poisson

    dtypes = {name: factor_dtype(count) for name, count in workload.factors.items()}

    def run(paths):
        # Holding everything in memory is its fastest form, and what limits its size.
        frame = dd.read_parquet(paths).astype(dtypes).persist()
        dummies = dd.get_dummies(frame[workload.predictors], drop_first=True).assign(intercept=1)
        columns = ["intercept", *dummies.columns[:-1]]
        matrix, y = dask.persist(
            dummies[columns].astype(float).to_dask_array(lengths=True), frame["y"].to_dask_array(lengths=True)
        )
        estimates = newton(matrix, y, family=Poisson, tol=1e-4)
        information = Poisson.hessian(matrix @ estimates, matrix).compute()
        return estimates, np.sqrt(np.diag(np.linalg.inv(information)))

    return Trial(lambda: paths, run, slopes_after_intercept(workload))
