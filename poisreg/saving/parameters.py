"""The section "parameters": the estimates, their covariance, and what aliasing or separation leaves undetermined.

A file lists the coefficients as `coef` does, and then the log of any shape. A model has the shape between its parts.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from poisreg import limits
from poisreg.arrays import Floats, Integers
from poisreg.design.design import Design
from poisreg.engine.inverse import Inverse
from poisreg.engine.problem import Direction, Problem
from poisreg.engine.rank import Dependence
from poisreg.engine.recession_cone import RecessionCone
from poisreg.engine.solution import Separation, Solution
from poisreg.engine.within_levels import LevelRoot
from poisreg.families.distribution import Distribution
from poisreg.frame.columns import ModelColumns
from poisreg.models.model import Model
from poisreg.models.parameters import shape_column
from poisreg.saving.entries import Entry, Section, as_json, sparse_as_json, without_absent


@dataclass(frozen=True)
class FileOrder:
    """Moves vectors and matrices over the parameters between the model's order and the file's."""

    columns: Integers  # the model's column at each position in the file

    @classmethod
    def of(cls, design: Design) -> "FileOrder":
        column = shape_column(design)
        return cls(design.columns if column is None else np.append(np.delete(design.columns, column), column))

    @property
    def size(self) -> int:
        return len(self.columns)

    @cached_property
    def positions(self) -> Integers:
        """The position in the file of each of the model's columns."""
        return np.argsort(self.columns)

    def write(self, values: Floats) -> list[object]:
        """A vector, or a matrix with a row for each parameter."""
        return as_json(values[self.columns])

    def read_vector(self, entry: Entry) -> Floats:
        return entry.vector(self.size)[self.positions]

    def read_matrix(self, entry: Entry, width: int | None = None) -> Floats:
        return entry.matrix(self.size, width)[self.positions]


def parameter_names(columns: ModelColumns, distribution: Distribution | None) -> list[str]:
    shape = distribution.count.shape if distribution else None
    names = columns.coefficient_names.tolist()
    return [*names, f"log({shape.name})"] if shape else names


def parameters_section(model: Model, std_errors: Floats) -> Section:
    order = FileOrder.of(model.problem.design)
    solution = model.solution
    # An ill-conditioned fit has its estimates in extended precision, and its predictions need those further digits.
    remainders = np.nan_to_num(solution.beta - solution.beta.astype(float), posinf=0, neginf=0)
    section = {
        "names": parameter_names(model.frame.columns, model.distribution),
        "estimates": order.write(model.parameters.estimates),
        "remainders": order.write(remainders) if remainders.any() else None,
        "std_errors": order.write(std_errors),
        "unscaled_covariance": _inverse_as_json(solution.inverse, order),
        "aliased": _dependence_as_json(solution.aliased, order) if solution.aliased else None,
        "separation": _separation_as_json(model, order) if solution.separation else None,
    }
    return without_absent(section)


def _inverse_as_json(inverse: Inverse, order: FileOrder) -> Section:
    """As its root, which keeps the digits that the matrix itself would lose, and stays small for a large factor."""
    diagonal = order.write(inverse.diagonal) if inverse.diagonal.any() else None
    section = without_absent({"root": order.write(inverse.root), "diagonal": diagonal})
    if by_level := inverse.by_level:
        levels = np.maximum(by_level.level_of_column, 0)  # a column that all levels share has a root of zeros
        section["by_level"] = {"root": order.write(by_level.packed), "levels": levels[order.columns].tolist()}
    return section


def _dependence_as_json(dependence: Dependence, order: FileOrder) -> Section:
    return {
        "positions": order.positions[dependence.columns].tolist(),
        "null_vectors": sparse_as_json(dependence.null.tocsr()[order.columns]),
    }


def _separation_as_json(model: Model, order: FileOrder) -> Section:
    separation = model.solution.separation
    assert separation
    (direction,) = model.problem.directions
    inside = separation.direction[separation.free.columns]
    return {
        "finite_estimates": order.write(model.solution.beta),
        "direction": order.write(separation.direction),
        "tolerance": float(direction.least_move),
        "free": _dependence_as_json(separation.free, order),
        "constraints": sparse_as_json(separation.cone.constraints(inside)),
    }


def read_solution(section: Entry, problem: Problem, converged: bool) -> tuple[Problem, Solution]:
    """The maximum, and the problem with any direction in which that lies at infinity."""
    order = FileOrder.of(problem.design)
    separated = section.get("separation")
    beta = order.read_vector(separated["finite_estimates"] if separated else section["estimates"])
    estimated = problem.design.columns
    aliased = None
    if entry := section.get("aliased"):
        aliased = _read_dependence(entry, order)
        beta[aliased.columns] = 0
        estimated = np.setdiff1d(estimated, aliased.columns)
    if remainders := section.get("remainders"):
        beta = beta.astype(np.longdouble) + order.read_vector(remainders)

    solution = Solution(
        beta,
        estimated,
        objective=np.nan,
        inverse=_read_inverse(section["unscaled_covariance"], order),
        weighted_at=beta,
        last_change=np.zeros(order.size),
        converged=converged,
        aliased=aliased,
    )
    if separated:
        solution.separation = _read_separation(separated, order)
        expanded = problem.design.expand(solution.separation.direction)
        problem = replace(problem, directions=(Direction(expanded, separated["tolerance"].number()),))
    return problem, solution


def _read_inverse(entry: Entry, order: FileOrder) -> Inverse:
    diagonal = entry.get("diagonal")
    inverse = Inverse(
        order.read_vector(diagonal) if diagonal else np.zeros(order.size), order.read_matrix(entry["root"])
    )
    if by_level := entry.get("by_level"):
        by_level["levels"].vector(order.size)  # refuses another length
        levels = by_level["levels"].positions(below=limits.LEVELS)[order.positions]
        inverse.by_level = LevelRoot(order.read_matrix(by_level["root"]), levels, int(levels.max()) + 1, True)
    return inverse


def _read_dependence(entry: Entry, order: FileOrder) -> Dependence:
    columns = order.columns[entry["positions"].positions(below=order.size)]
    null = entry["null_vectors"].sparse_matrix(order.size, len(columns))
    return Dependence(columns, sparse.csc_array(null[order.positions]))


def _read_separation(entry: Entry, order: FileOrder) -> Separation:
    direction = order.read_vector(entry["direction"])
    free = _read_dependence(entry["free"], order)
    constraints = entry["constraints"].sparse_matrix(None, len(free.columns))
    return Separation(direction, free, rows_at_limit={}, cone=RecessionCone.of(constraints, direction[free.columns]))
