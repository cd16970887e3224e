"""A mixed model's estimates of its random part, in the user's units and in the order of the formula."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.groupings import Grouping, added, random_part
from poisreg.engine.laplace.cholesky import Cholesky
from poisreg.engine.laplace.pattern import CellMatrix, Pattern, sandwiched
from poisreg.engine.laplace.roots import Component
from poisreg.engine.laplace.surface import Descent, LoglikAndScore, Surface, covariance_root
from poisreg.formula.terms import RandomTerm
from poisreg.frame.groupings import CorrelatedEffects, GroupingColumns
from poisreg.predictors import Etas, Predictor

_ZERO_EIGENVALUE = 1e-12  # of a standardised Lambda: what rounding leaves of one that was set to 0


@dataclass(frozen=True, eq=False)
class VarianceComponent:
    """Some effects that are correlated with each other and with no others: one entry of R's `VarCorr`."""

    name: str  # that of the groups, with ".1" and so on where they have several entries
    predictor: Predictor
    term: RandomTerm
    effect_names: list[str]
    root: Floats  # effects x rank: the covariance is root @ root.T
    component: Component  # its place in the surface

    @property
    def covariance(self) -> Floats:
        return self.root @ self.root.T

    @property
    def sds(self) -> Floats:
        return np.sqrt(np.vecdot(self.root, self.root))

    @property
    def correlations(self) -> Floats:
        """NaN beside a variance of 0."""
        if self.rank == 0:
            return np.full((len(self.root), len(self.root)), np.nan)
        directions = self.root / self.sds[:, None]
        correlations = directions @ directions.T
        return np.sign(correlations) if self.rank == 1 else correlations  # exactly 1 or -1, without rounding

    @property
    def rank(self) -> int:
        return int(self.root.shape[1])

    @property
    def is_singular(self) -> bool:
        return self.rank < len(self.root)


class _Loadings(NamedTuple):
    """How the standard normal effects u of one grouping enter some rows."""

    place: int  # of the grouping in the surface
    codes: Integers  # each row's group
    values: Floats  # effects x rows


@dataclass(eq=False)
class RandomEffects:
    """Each list here has an entry for each grouping of the model frame."""

    columns: Sequence[GroupingColumns]
    surface: Surface
    descent: Descent

    @property
    def parameter_count(self) -> int:
        return self.surface.roots.size

    @cached_property
    def pattern(self) -> Pattern:
        return self.surface.design.pattern

    @cached_property
    def information(self) -> CellMatrix:
        """Lambda' Z'WZ Lambda: what the rows say of the standard normal effects u. H is this plus the identity."""
        point = self.descent.point
        return sandwiched([factor.T for factor in point.lambdas], point.cross)

    @cached_property
    def cholesky(self) -> Cholesky:
        """Of H."""
        return self.descent.point.cholesky

    @cached_property
    def conditional_covariance(self) -> CellMatrix:
        """Of u given the data: the inverse of H."""
        return self.descent.point.inverse

    @cached_property
    def _places(self) -> list[int]:
        """Of each grouping in the surface, which has an order of its own."""
        return np.argsort(self.pattern.order).tolist()

    @cached_property
    def roots(self) -> list[Floats]:
        """Of the covariance of each group's effects: Lambda, in the original units."""
        return self.roots_at(self.descent.point.x)

    def roots_at(self, x: Floats) -> list[Floats]:
        lambdas = self.surface.roots.lambdas(x[self.surface.root_span])
        return [self.surface.to_original[place] @ lambdas[place] for place in self._places]

    @cached_property
    def effects(self) -> list[Floats]:
        """The conditional modes b, as effects x groups."""
        return self.effects_of(self.descent.point.u)

    def effects_of(self, u: Floats) -> list[Floats]:
        standard = self.pattern.by_grouping(u)
        return [root @ standard[place] for root, place in zip(self.roots, self._places, strict=True)]

    def conditional_sds(self) -> list[Floats]:
        """Of the effects given the data, with all parameters taken as known."""
        inverse = self.conditional_covariance
        return [
            np.sqrt(np.maximum(np.einsum("ai,ijg,aj->ag", root, inverse[place, place], root), 0))
            for root, place in zip(self.roots, self._places, strict=True)
        ]

    def draw(self, random: np.random.Generator) -> list[Floats]:
        """The effects of new groups."""
        return self.effects_of(random.standard_normal(len(self.descent.point.u)))

    @cached_property
    def components(self) -> list[VarianceComponent]:
        """In lme4's order: the count part first, and within a part the groupings with the most groups."""
        components = []
        for predictor in dict.fromkeys(columns.predictor for columns in self.columns):
            earlier: Counter[str] = Counter()
            for index, block in self._in_order_of_lme4(predictor):
                columns = self.columns[index]
                group_name = columns.groups.name
                name = f"{group_name}.{earlier[group_name]}" if earlier[group_name] else group_name
                earlier[group_name] += 1
                component = Component(self._places[index], block.effects)
                components.append(
                    VarianceComponent(
                        name=name,
                        predictor=predictor,
                        term=block.term,
                        effect_names=columns.effect_names[block.effects],
                        root=self.component_root(component),
                        component=component,
                    )
                )
        return components

    def _in_order_of_lme4(self, predictor: Predictor) -> list[tuple[int, CorrelatedEffects]]:
        """One part's runs of effects, each after the index of its grouping."""
        blocks = []
        for index, columns in enumerate(self.columns):
            if columns.predictor == predictor:
                blocks += [(index, block) for block in columns.blocks]
        sizes = [len(self.columns[index].groups) for index, _ in blocks]
        if sizes == sorted(sizes, reverse=True):
            return blocks
        # Where lme4 has to sort, it lists equal sizes in the reverse of the formula's order.
        return [blocks[place] for place in np.argsort(sizes, kind="stable")[::-1]]

    def component_root(self, component: Component) -> Floats:
        """Effects x rank."""
        eigenvalues, eigenvectors = np.linalg.eigh(component.of(self.descent.point.lambdas))
        is_kept = np.abs(eigenvalues) > _ZERO_EIGENVALUE
        return component.of(self.surface.to_original) @ (eigenvectors * eigenvalues)[:, is_kept]

    @property
    def is_singular(self) -> bool:
        return any(component.is_singular for component in self.components)

    def at_coefficients(self, beta: Floats) -> LoglikAndScore:
        """At other coefficients, and the fit's variances."""
        return self.surface.at_coefficients(self.descent.point, beta)

    @cached_property
    def covariance_changes(self) -> list[Floats]:
        """How the effects' covariance moves along each column of the estimates' root: columns x effects x effects."""
        x = self.descent.point.x
        changes = []
        for step in covariance_root(self.descent.curvature).T:
            # A covariance is quadratic in x, so a central difference of any length is exact.
            sides = zip(self.roots_at(x + step), self.roots_at(x - step), strict=True)
            changes.append([(above @ above.T - below @ below.T) / 2 for above, below in sides])
        return [np.array(of_grouping) for of_grouping in zip(*changes, strict=True)]

    # How uncertain each row's own group effects are

    @cached_property
    def effect_changes(self) -> list[Floats]:
        """How the modes move along each column of the root of the estimates' covariance: columns x effects x groups."""
        changes = self.pattern.by_grouping(self.surface.effect_changes(self.descent))
        return [self.surface.to_original[place] @ changes[place] for place in self._places]

    def conditional_variances_of(self, weights: sparse.csr_array) -> Floats:
        """Of some weighted sums of the effects, given all parameters. A row of `weights` runs through `effects`."""
        starts = np.cumsum([0, *(effects.size for effects in self.effects)])
        on_standard_effects = []
        for index in self.pattern.order:
            for_each_group = sparse.kron(self.roots[index], sparse.eye_array(len(self.columns[index].groups)))
            on_standard_effects.append(weights[:, starts[index] : starts[index + 1]] @ for_each_group)
        return self.cholesky.quadratic_forms(sparse.hstack(on_standard_effects, format="csr"))

    def conditional_variances(self, groupings: Sequence[Grouping], factors: Etas) -> Floats:
        """Each row's variance of the sum of factor * Zb over the predictors, with all parameters taken as known."""
        loadings = []
        for place, index in enumerate(self.pattern.order):
            grouping = groupings[index]
            if grouping.predictor in factors:
                values = self.roots[index].T @ grouping.z_matrix() * factors[grouping.predictor]
                loadings.append(_Loadings(place, grouping.codes, values))
        variances = np.zeros(len(groupings[0].codes))
        for first, second in combinations_with_replacement(loadings, 2):
            pair = (first.place, second.place)
            blocks = self.cholesky.inverse_between(self.conditional_covariance, pair, first.codes, second.codes)
            covariances = np.einsum("in,ijn,jn->n", first.values, blocks, second.values)
            variances += covariances if first is second else 2 * covariances
        return variances


def with_group_effects(block: Block, effects: Sequence[Floats]) -> Block:
    """The rows with these effects of their groups in their offsets, and so with no random part left."""
    if not block.groupings:
        return block
    offsets = block.offsets | added(random_part(block.groupings, effects), block.offsets)
    return replace(block, offsets=offsets, groupings=())
