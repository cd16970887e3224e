"""Step halving: a step that leads to invalid means, or to a lower likelihood, is halved until it does not."""

import numpy as np

from poisreg.arrays import Floats
from poisreg.engine.convergence import StoppingRule
from poisreg.engine.normal_equations import NormalEquations, Step
from poisreg.engine.problem import TermsOf

_MOST_HALVINGS = 40  # they leave 1e-12 of the step, which is about its rounding error


def halve_until_better(
    equations: NormalEquations, terms: TermsOf, current: Step, change: Floats, rule: StoppingRule
) -> tuple[Step | None, bool]:
    """The step from the next point, and whether the whole of `change` led there. None means that no part helps."""
    problem = equations.problem
    to_beat = current.objective if problem.family.variance_function.has_true_deviance else np.inf
    # A whole step may raise the objective by less than the tolerance, as rounding does at the maximum.
    highest = to_beat + rule.tolerance(current.objective)
    following = equations.solve(current.beta + change, terms, highest, is_early=rule.is_far_from_end(current))
    if following:
        return following, True
    for _ in range(_MOST_HALVINGS):
        change = change / 2
        if problem.objective(current.beta + change) < to_beat:
            return equations.solve(current.beta + change, terms), False
    return None, False
