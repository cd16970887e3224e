"""The Python contenders for mixed models; r/mixed.R has R's. A fit's answer is all of its fixed effects.

Imports are inside the adapters, so that a process loads only the package that it times.
"""

import numpy as np

from . import Trial

FIRST_ROWS = 20  # of the predictions, which is enough to check them


def fixed_effects(result):
    estimates, errors = result
    return {"estimates": estimates, "errors": errors}


def poisreg_fit(frame, workload, formula):
    import poisreg

    if workload.response == "negbin":
        return poisreg.glmer_nb(formula, frame)
    return poisreg.glmer(formula, frame, workload.response)


def ours(frame, workload, formula):
    def run(frame):
        fit = poisreg_fit(frame, workload, formula)
        return fit.coef, fit.std_errors

    return Trial(lambda: frame, run, fixed_effects)


def glmm(frame, workload, formula):
    import glmm

    family = {"poisson": "poisson", "negbin": "negativebinomial"}[workload.response]

    def run(frame):
        fit = glmm.fit(frame, formula, family, anova_test="Wald")  # by default it also refits without each term
        return fit.beta, fit.se

    return Trial(lambda: frame, run, fixed_effects)


def gpboost(frame, workload, formula):
    import gpboost

    likelihood = {"poisson": "poisson", "negbin": "negative_binomial"}[workload.response]

    def run(frame):
        groups = np.column_stack([frame[name].array.codes for name in workload.factors])
        matrix = np.column_stack([np.ones(len(frame)), frame[workload.numeric]])
        # With two groupings its default is an iterative solver, whose standard errors can be far off or NaN.
        model = gpboost.GPModel(likelihood, group_data=groups, matrix_inversion_method="cholesky")
        model.fit(frame["y"].to_numpy(), matrix)
        return model.get_coef(std_err=True, format_pandas=False)

    return Trial(lambda: frame, run, fixed_effects)


# Each verb, and the numbers to check in its result.
VERBS = {
    "confint": (lambda fit, _: fit.confint(), np.asarray),
    "drop1": (lambda fit, _: fit.drop1(test="LRT").table, lambda table: table["LRT"].iloc[1:]),
    "predict": (
        lambda fit, frame: fit.predict(frame, se_fit=True),
        lambda table: [table["fit"][:FIRST_ROWS], table["se_fit"][:FIRST_ROWS]],
    ),
}


def our_verb(frame, workload, formula, verb):
    call, numbers = VERBS[verb]
    return Trial(
        # A new fit for each repeat, since a fit remembers what it has computed.
        lambda: poisreg_fit(frame, workload, formula),
        lambda fit: call(fit, frame),
        lambda result: {"values": numbers(result)},
    )
