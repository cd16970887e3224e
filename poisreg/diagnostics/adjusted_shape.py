"""A shape that allows for the fitted coefficients, as n - p does for a variance (Cox and Reid, 1987).

Beside many coefficients, maximum likelihood takes the counts for less dispersed than they are. A test that relied on
that shape would find too many zeros in a correct model.
"""

from dataclasses import replace

import numpy as np

from poisreg.design.block import Block
from poisreg.diagnostics.influence import HatValues
from poisreg.diagnostics.repeats import repeats_of, sample_size
from poisreg.engine.maximise import with_reported_errors
from poisreg.models.model import Model
from poisreg.predictors import Etas

# For p coefficients and n observations, the plain estimate moves a test's z by about half of (p / n)^2 sqrt(n).
_NEGLIGIBLE_SHIFT = 0.02
_TOLERANCE = 1e-3  # of the log shape; a moment test is level in it to first order


def with_adjusted_shape(model: Model) -> Model:
    """A GLM at the shape that maximises loglik - log det(X'WX) / 2 at its means. Any other model is left as it is."""
    shape = model.parameters.shape
    if not (shape and model.glm and model.distribution and (parameter := model.distribution.count.shape)):
        return model
    observations = sample_size(model).observations
    if (model.df.finite_parameters / observations) ** 2 * np.sqrt(observations) < _NEGLIGIBLE_SHIFT:
        return model

    from scipy.optimize import minimize_scalar

    count = model.distribution.count
    hat_values = HatValues(model, may_be_rough=True)

    def minus_adjusted_loglik(log_shape: float) -> float:
        def adjusted_loglik(block: Block) -> float:
            rows = model.observations(block)
            eta: Etas = rows.eta | {"dispersion": np.full(len(block), log_shape)}
            mu = count.mean(eta)
            # To first order, log det(X'WX) changes by the sum of h times the change in log W, and W goes as 1 / V.
            adjustment = hat_values.of_observations(block) * np.log(count.variance(mu, eta) / mu) / 2
            return repeats_of(model, block, rows).total(count.log_probability(rows.y, eta) + adjustment)

        return -model.frame.blocks.reduce(adjusted_loglik, width=hat_values.width)

    beta = model.solution.beta.copy()
    best = minimize_scalar(minus_adjusted_loglik, bounds=parameter.start_range, options={"xatol": _TOLERANCE})
    if not best.fun < minus_adjusted_loglik(float(beta[shape.column])):
        return model  # the maximum lies beyond that range, as it does on the boundary
    beta[shape.column] = best.x
    solution = replace(model.solution, beta=beta, estimated=np.union1d(model.solution.estimated, [shape.column]))
    return replace(model, solution=with_reported_errors(model.problem, solution))
