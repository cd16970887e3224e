"""poisreg's fits."""

import poisreg

from ..shapes import SHAPES
from . import Trial, slopes


def read_slopes(workload):
    return lambda table: slopes(*(table.loc[workload.numeric, name] for name in ("Estimate", "Std. Error")))


def coefficients(formula, data, response, **options):
    if response == "negbin":
        return poisreg.glm_nb(formula, data, **options).summary().coefficients
    if response == "gaussian":
        return poisreg.lm(formula, data, **options).summary().coefficients
    return poisreg.glm(formula, data, response, **options).summary().coefficients


def fit(frame, workload, more_terms="", **options):
    formula = workload.formula + more_terms
    return Trial(
        lambda: frame,
        lambda frame: coefficients(formula, frame, workload.response, **options),
        read_slopes(workload),
    )


def fit_absorbed(frame, workload):
    formula = "y ~ " + " + ".join(workload.numeric)
    options = {"absorb": list(workload.factors), "cluster": "f1", "vcov": "HC0"}
    response = workload.response
    return Trial(lambda: frame, lambda frame: coefficients(formula, frame, response, **options), read_slopes(workload))


def fit_shape(frame, workload, name):
    shape = SHAPES[name]
    return fit(shape.reshape(frame), workload, shape.more_terms, **shape.options)


def fit_parquet(paths, workload, hold=lambda frame: frame):
    import dask.dataframe as dd  # the other suites run without Dask

    return Trial(
        lambda: paths,
        lambda paths: coefficients(workload.formula, hold(dd.read_parquet(paths)), workload.response),
        read_slopes(workload),
    )


def fit_persisted_parquet(paths, workload):
    """The files are read once and held in memory, as they are for dask-glm."""
    return fit_parquet(paths, workload, lambda frame: frame.persist())
