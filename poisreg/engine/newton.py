"""Newton's method, which steps by the observed information where IRLS steps by the expected.

It fits the models that are no GLMs, refits any model from a start near its maximum, and takes over where IRLS
fails. It stops on the Newton decrement, which is the fall in the objective that the next step promises.
"""

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.level_blocks import LevelBlocks
from poisreg.engine.absorb.equations import normal_equations
from poisreg.engine.convergence import StoppingRule
from poisreg.engine.normal_equations import Step
from poisreg.engine.problem import Problem
from poisreg.engine.solution import Iterate, Solution
from poisreg.engine.step_halving import halve_until_better
from poisreg.progress import progress

# A factor of 150 in a mean or in odds. Far out a likelihood is flat, and a much longer step would stick there.
_SAFE_MOVE = 5.0


def newton(problem: Problem, columns: Integers, beta: Floats, rule: StoppingRule) -> Solution | None:
    """Maximise the likelihood over `columns` from `beta`, holding the rest. None means that `beta` is not valid."""
    equations = normal_equations(problem, columns)
    terms = problem.likelihood.observed_terms
    history: list[Iterate] = []
    current = equations.solve(beta, terms)
    if current is None:
        return None

    for _ in progress(rule.remaining_iterations(0), "Fitting"):
        if rule.promises_nothing(current, len(history)):
            return equations.solution(current, [*history, _last_iterate(problem, current, rule)], converged=True)
        if rule.leaves_rest_to_caller(history):
            break
        following, _ = halve_until_better(equations, terms, current, _safe_change(problem, current), rule)
        if following is None or rule.creeps(history):
            return equations.solution(current, history, converged=rule.has_stalled_at_maximum(current))
        history.append(following.iterate)
        current = following
    return equations.solution(current, history, converged=False)


def _last_iterate(problem: Problem, step: Step, rule: StoppingRule) -> Iterate:
    """The end of a step that promises next to nothing. After a short one, the objective is known without a pass."""
    is_long = np.abs(step.change).max(initial=0) > _SAFE_MOVE  # as it can be where the likelihood is flat
    if not (is_long or problem.family.is_restricted):
        return Iterate(step.beta + step.change, step.objective - step.decrement)
    beta = step.beta + (_safe_change(problem, step) if is_long else step.change)
    objective = problem.objective(beta)
    return Iterate(beta, objective) if objective < step.objective + rule.tolerance(step.objective) else step.iterate


def _safe_change(problem: Problem, step: Step) -> Floats:
    """The step, shortened so that no predictor moves by more than `_SAFE_MOVE`, or than its present size."""
    design = problem.design
    # With one predictor and a mean that has no upper bound, the objective shows an overshoot, and halving mends it.
    if len(design.predictors) == 1 and problem.family.link.asymptotes.upper == np.inf:
        return step.change
    shares = [1.0]
    for name in design.constant:
        move = np.abs(step.change[design.spans[name]]).sum()
        shares.append(_SAFE_MOVE / max(move, _SAFE_MOVE))
    change = step.change
    if not step.moves_every_row_less_than(_SAFE_MOVE):
        if design.level_blocks and step.change_by_shared is not None:
            change = _shortened_by_level(problem, design.level_blocks, step.beta, change, step.change_by_shared)
        moves, sizes = problem.largest_moves(change, step.beta)
        shares += [max(_SAFE_MOVE, sizes[name]) / move for name, move in moves.items() if move > 0]
    return change * min(shares)


def _shortened_by_level(
    problem: Problem, level_blocks: LevelBlocks, beta: Floats, change: Floats, by_shared: Floats
) -> Floats:
    """Each level's own part of the step is shortened by itself, or one flat level would hold back all the others."""
    own = change - by_shared
    all_moves = problem.design.times(own.astype(float))
    all_sizes = problem.design.times(beta.astype(float))

    def excess_in(block: Block) -> Floats:
        """How many times its safe move each level's worst row would move."""
        sizes = all_sizes(block)
        excess = [
            np.abs(moves) / np.maximum(np.abs(sizes[name]), _SAFE_MOVE) for name, moves in all_moves(block).items()
        ]
        return level_blocks.highest(block, np.max(excess, axis=0))

    excess: Floats = problem.blocks.reduce(excess_in, merge=np.maximum)
    divisors = np.maximum(excess, 1)
    return by_shared + own / divisors[level_blocks.level_of_column]  # `own` is 0 in the columns of no level
