"""poisreg's side of the verbs; r/verbs.R has R's."""

import numpy as np

import poisreg

from . import Trial

FIRST_ROWS = 20  # of a per-row result, which is enough to check it
CLUSTERS = 40


def influence(fit, frame):
    return fit.hatvalues(), fit.cooks_distance(), fit.rstudent(), fit.dfbetas()


def side_by_side(columns):
    """The first rows of each column on one scale, so that the small ones are checked too."""
    first = np.column_stack([np.asarray(column)[:FIRST_ROWS] for column in columns])
    return (first / np.abs(first).max(axis=0)).T


def standard_errors(covariance):
    return np.sqrt(np.diag(covariance))


# Each verb on a Poisson fit, and the numbers to check in its result.
METHODS = {
    "anova": (lambda fit, _: fit.anova(test="Chisq").table, lambda table: table["Deviance"].iloc[1:]),
    "drop1": (lambda fit, _: fit.drop1(test="Chisq").table, lambda table: table["LRT"].iloc[1:]),
    "confint": (lambda fit, _: fit.confint(), np.asarray),
    "step": (lambda fit, _: fit.step(trace=False), lambda fit: fit.coef),
    "robust": (lambda fit, _: fit.vcov("HC3"), standard_errors),
    "cluster": (lambda fit, _: fit.vcov(cluster="cluster"), standard_errors),
    "influence": (influence, side_by_side),
    "predict": (
        lambda fit, frame: fit.predict(frame, type="response", se_fit=True),
        lambda table: side_by_side([table["fit"], table["se_fit"]]),
    ),
}


def method(frame, workload, verb):
    call, numbers = METHODS[verb]
    frame = frame.assign(cluster=np.arange(len(frame)) % CLUSTERS)
    return Trial(
        # A new fit for each repeat, since a fit remembers what it has computed.
        lambda: poisreg.glm(workload.formula, frame, "poisson"),
        lambda fit: call(fit, frame),
        lambda result: {"values": numbers(result)},
    )


def model(frame, workload, verb):
    function = getattr(poisreg, verb)
    formula = workload.formula if verb == "glm_nb" else f"{workload.formula} | x1 + x2"

    def run(frame):
        fit = function(formula, frame)
        return {"values": fit.coef, "errors": fit.std_errors}

    return Trial(lambda: frame, run, dict)
