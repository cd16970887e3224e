"""Ordinary least squares on blocks, for projecting a response that stands in for something else."""

from poisreg.arrays import Floats, Integers
from poisreg.design.blocks import Blocks
from poisreg.design.design import Design
from poisreg.engine.convergence import StoppingRule
from poisreg.engine.likelihoods import GlmLikelihood
from poisreg.engine.newton import newton
from poisreg.engine.problem import Problem
from poisreg.engine.solution import Solution
from poisreg.families.glm_families import gaussian

_SUM_OF_SQUARES = GlmLikelihood(gaussian())
_STEPS = 3  # the first solves the problem, and the others take out its rounding error
_STEPS_WITH_ABSORBED = 6  # there each step gains only about three digits
_BELOW_ROUNDING = 1e-30  # a tolerance that lets those steps be taken


def least_squares(blocks: Blocks, design: Design, columns: Integers, held: Floats) -> Solution | None:
    """Over `columns`, with the other coefficients as in `held`. The objective is the residual sum of squares."""
    problem = Problem(blocks, design, _SUM_OF_SQUARES)
    steps = _STEPS_WITH_ABSORBED if design.layout.absorbed else _STEPS
    with blocks.busy():
        return newton(problem, columns, held, StoppingRule(problem, _BELOW_ROUNDING, steps))
