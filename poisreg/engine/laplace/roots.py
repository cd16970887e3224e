"""The parameters of the random effects' covariance, Sigma = Lambda Lambda'.

Lambda is the symmetric root of Sigma, and its entries are unbounded. A variance of 0 or a correlation of 1 is then
an ordinary, smooth minimum, at which an eigenvalue of Lambda passes through 0. The effects are first standardised,
so that Lambda is of the order of 1 whatever their units and origins.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import linalg

from poisreg.arrays import Floats, merged_triangle
from poisreg.design.groupings import Grouping
from poisreg.engine.laplace.pattern import CellMatrix


class Component(NamedTuple):
    """Some effects of one grouping, which are correlated with each other and with no other effect."""

    grouping: int
    effects: slice

    @property
    def size(self) -> int:
        return int(self.effects.stop - self.effects.start)

    def of(self, matrices: Sequence[Floats]) -> Floats:
        """A view of its block, in a list with a matrix for each grouping."""
        return matrices[self.grouping][self.effects, self.effects]

    def own_blocks(self, matrix: CellMatrix) -> Floats:
        """Effects x effects x groups: its part of the diagonal of a matrix over all effects."""
        return matrix[self.grouping, self.grouping][self.effects, self.effects]


class Standardised(NamedTuple):
    grouping: Grouping
    to_original: Floats  # takes its effects back to those of the original z's


def standardised(grouping: Grouping, blocks: Sequence[slice], unit: float) -> Standardised:
    """The grouping with orthogonal z's in each of its `blocks` of effects, all with the root mean square `unit`."""
    z = list(grouping.z)
    to_original = np.eye(len(z))
    for block in blocks:
        if unit == 1 and all(values is None for values in z[block]):
            continue
        original = replace(grouping, z=grouping.z[block]).z_matrix()
        triangle = merged_triangle(original.T) / np.sqrt(original.shape[1])
        to_original[block, block] = unit * linalg.inv(triangle * np.sign(triangle.diagonal())[:, None])
        starts_with_intercept = unit == 1 and z[block.start] is None
        z[block] = to_original[block, block].T @ original
        if starts_with_intercept:  # it is still a column of ones, which needs no products
            z[block.start] = None
            to_original[block.start, block.start] = 1
    return Standardised(replace(grouping, z=tuple(z)), to_original)


def symmetric_basis(size: int) -> Floats:
    """Orthonormal matrices that span the symmetric ones."""
    basis = []
    for row, column in combinations_with_replacement(range(size), 2):
        matrix = np.zeros((size, size))
        matrix[row, column] = matrix[column, row] = 1 if row == column else np.sqrt(0.5)
        basis.append(matrix)
    return np.array(basis)


class Roots:
    """Each component's Lambda is a combination of basis matrices, whose weights are the parameters."""

    def __init__(self, components: Sequence[Component], bases: Sequence[Floats] | None = None) -> None:
        self.components = list(components)
        self.bases = [symmetric_basis(component.size) for component in components] if bases is None else list(bases)
        ends = np.cumsum([len(basis) for basis in self.bases]).tolist()
        self.spans = [slice(end - len(basis), end) for end, basis in zip(ends, self.bases, strict=True)]
        self.size: int = ends[-1]

        # For each grouping, the matrix from all parameters to the entries of its Lambda.
        self._widths = [0] * (1 + max(component.grouping for component in components))
        for component in components:
            self._widths[component.grouping] = max(self._widths[component.grouping], component.effects.stop)
        entries = [np.zeros((self.size, width, width)) for width in self._widths]
        for component, basis, span in zip(components, self.bases, self.spans, strict=True):
            entries[component.grouping][span, component.effects, component.effects] = basis
        self._entries = [stack.reshape(self.size, -1) for stack in entries]

    def with_basis(self, index: int, basis: Floats) -> "Roots":
        """With another basis for one component."""
        return Roots(self.components, [basis if place == index else old for place, old in enumerate(self.bases)])

    def lambdas(self, parameters: Floats) -> list[Floats]:
        pairs = zip(self._entries, self._widths, strict=True)
        return [parameters.dot(entries).reshape(width, width) for entries, width in pairs]

    def coordinates(self, matrices: Sequence[Floats]) -> Floats:
        """The inner product of each basis matrix with `matrices`.

        That takes derivatives by the Lambdas to a gradient. For an orthonormal basis it also reverses `lambdas`.
        """
        first, *others = (entries.dot(matrix.ravel()) for entries, matrix in zip(self._entries, matrices, strict=True))
        return sum(others, first)

    def identity(self) -> Floats:
        """The parameters at which every Lambda is I."""
        return self.coordinates([np.eye(width) for width in self._widths])


def symmetric_power(matrix: Floats, power: float, least_eigenvalue: float = 0.0) -> Floats:
    """Of a symmetric matrix, whose eigenvalues are first raised to at least `least_eigenvalue`."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return (eigenvectors * np.maximum(eigenvalues, least_eigenvalue) ** power) @ eigenvectors.T
