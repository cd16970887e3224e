"""The section "parameters": the estimates, their covariance, and what aliasing or separation leaves undetermined.

A file lists the coefficients as `coef` does, then the log of any shape, and then any absorbed levels. A model has the
shape between its parts, and after the levels.
"""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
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

Scalar = TypeVar("Scalar", bound=np.generic)


@dataclass(frozen=True)
class FileOrder:
    """Moves vectors and matrices over the parameters between the model's order and the file's."""

    columns: Integers  # the model's column at each position in the file
    model_size: int  # the model's other parameters are left out, and are 0 when they are read

    @classmethod
    def of_named(cls, design: Design) -> "FileOrder":
        """Without any absorbed levels."""
        named = np.delete(design.columns, design.levels) if design.layout.absorbed else design.columns
        column = shape_column(design)
        return cls(named if column is None else np.append(named[named != column], column), design.size)

    @classmethod
    def of_all(cls, design: Design) -> "FileOrder":
        named = cls.of_named(design).columns
        return cls(np.append(named, np.setdiff1d(design.columns, named)), design.size)

    @property
    def size(self) -> int:
        return len(self.columns)

    def write(self, values: Floats) -> list[object]:
        """A vector, or a matrix with a row for each parameter."""
        return as_json(values[self.columns])

    def read_vector(self, entry: Entry) -> Floats:
        return self.in_model(entry.vector(self.size))

    def read_matrix(self, entry: Entry, width: int | None = None) -> Floats:
        return self.in_model(entry.matrix(self.size, width))

    def in_model(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        placed = np.zeros((self.model_size, *values.shape[1:]), values.dtype)
        placed[self.columns] = values
        return placed

    def sparse_in_model(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """A matrix with a row for each parameter."""
        entries = matrix.tocoo()
        places = (self.columns[entries.row], entries.col)
        return sparse.csr_array((entries.data, places), shape=(self.model_size, matrix.shape[1]))


def parameter_names(columns: ModelColumns, distribution: Distribution | None) -> list[str]:
    shape = distribution.count.shape if distribution else None
    names = columns.coefficient_names.tolist()
    return [*names, f"log({shape.name})"] if shape else names


def parameters_section(model: Model, std_errors: Floats) -> Section:
    order = FileOrder.of_named(model.problem.design)
    of_all = FileOrder.of_all(model.problem.design)
    solution = model.solution
    # An ill-conditioned fit has its estimates in extended precision, and its predictions need those further digits.
    remainders = np.nan_to_num(solution.beta - solution.beta.astype(float), posinf=0, neginf=0)
    section = {
        "names": parameter_names(model.frame.columns, model.distribution),
        "estimates": order.write(model.parameters.estimates),
        "remainders": of_all.write(remainders) if remainders.any() else None,
        "std_errors": order.write(std_errors),
        "unscaled_covariance": inverse_as_json(solution.inverse, order),
        "aliased": _dependence_as_json(solution.aliased, of_all) if solution.aliased else None,
        "separation": _separation_as_json(model, order, of_all) if solution.separation else None,
    }
    return without_absent(section)


def inverse_as_json(inverse: Inverse, order: FileOrder) -> Section:
    """As its root, which keeps the digits that the matrix itself would lose, and stays small for a large factor."""
    section: Section = {"root": order.write(inverse.root)}
    if by_level := inverse.by_level:
        levels = np.maximum(by_level.level_of_column, 0)  # a column that all levels share has a root of zeros
        section["by_level"] = {"root": order.write(by_level.packed), "levels": levels[order.columns].tolist()}
    elif inverse.diagonal.any():
        section["diagonal"] = order.write(inverse.diagonal)
    return section


def _dependence_as_json(dependence: Dependence, order: FileOrder) -> Section:
    return {
        "positions": np.argsort(order.columns)[dependence.columns].tolist(),
        "null_vectors": sparse_as_json(dependence.null.tocsr()[order.columns]),
    }


def _separation_as_json(model: Model, named: FileOrder, of_all: FileOrder) -> Section:
    separation = model.solution.separation
    assert separation
    free = separation.free
    # The free directions of absorbed levels have no columns, from which their weights could be read off.
    inside = separation.direction[free.columns] if len(free.columns) == free.null.shape[1] else None
    return {
        "finite_estimates": named.write(model.solution.beta),
        "direction": of_all.write(separation.direction),
        "tolerance": float(model.problem.directions[-1].least_move),
        "free": _dependence_as_json(free, of_all),
        "constraints": sparse_as_json(separation.cone.constraints(inside)),
    }


def read_solution(
    section: Entry, problem: Problem, converged: bool, level_effects: Floats | None
) -> tuple[Problem, Solution]:
    """The maximum, and the problem with any direction in which that lies at infinity."""
    named = FileOrder.of_named(problem.design)
    order = FileOrder.of_all(problem.design)
    separated = section.get("separation")
    beta = named.read_vector(separated["finite_estimates"] if separated else section["estimates"])
    if level_effects is not None:
        beta[problem.design.levels] = level_effects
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
        inverse=read_inverse(section["unscaled_covariance"], named),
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


def read_inverse(entry: Entry, order: FileOrder) -> Inverse:
    diagonal = entry.get("diagonal")
    root = order.read_matrix(entry["root"])
    inverse = Inverse(order.read_vector(diagonal) if diagonal else np.zeros(len(root)), root)
    if by_level := entry.get("by_level"):
        by_level["levels"].vector(order.size)  # refuses another length
        levels = order.in_model(by_level["levels"].positions(below=limits.LEVELS))
        inverse.of_levels = LevelRoot(order.read_matrix(by_level["root"]), levels, int(levels.max()) + 1, True)
    return inverse


def _read_dependence(entry: Entry, order: FileOrder) -> Dependence:
    columns = order.columns[entry["positions"].positions(below=order.size)]
    null = entry["null_vectors"].sparse_matrix(order.size, None)
    return Dependence(columns, order.sparse_in_model(null).tocsc())


def _read_separation(entry: Entry, order: FileOrder) -> Separation:
    direction = order.read_vector(entry["direction"])
    free = _read_dependence(entry["free"], order)
    constraints = entry["constraints"].sparse_matrix(None, free.null.shape[1])
    return Separation(direction, free, rows_at_limit={}, cone=RecessionCone.of(constraints, inside=None))
