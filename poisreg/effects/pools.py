"""Sets of rows whose linear predictors move together when some columns are set to other values.

In `y ~ g + x`, another level of g adds one number to all rows. In `y ~ g * h` it adds one number to the rows of each
level of h, which form a pool. In `y ~ g * x` it adds a + b x, so its effect on two rows tells that on all the others.
"""

from collections.abc import Collection
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from poisreg.arrays import Floats, Integers
from poisreg.effects.expressions import data_columns
from poisreg.effects.fitted_rows import ChangeableRows
from poisreg.effects.sums import RowGroups
from poisreg.formula.syntax import Name, Node
from poisreg.formula.values import Factor, Logical, Value
from poisreg.models.model import Model

_FEW_VALUES = 10  # a pool for each of so many values of a number costs less than interpolating in its slope
_DEPENDENT = 1e-10  # what rounding leaves of a row, of about unit length, that is a mix of others


class Pool(NamedTuple):
    """Any setting adds `a + numbers @ b` to a predictor in these rows, where a and b depend on the setting alone."""

    group: int
    rows: Integers
    numbers: Floats  # rows x numbers, each centred and at most 1 in size
    anchors: Integers  # places among `rows`, enough to tell a and b; for one number, where it is least and greatest

    def regressors(self, places: Integers | slice) -> Floats:
        """What multiplies a and b in these of its rows."""
        numbers = self.numbers[places]
        return np.column_stack([np.ones(len(numbers)), numbers])


class Moderators(NamedTuple):
    """What the effect of some columns on a row's predictors depends on."""

    labels: list[Node]  # rows are pooled only if they agree in all these
    products: list[tuple[Node, ...]]  # of numbers, in each of which the effect is linear


def moderators_of(model: Model, rows: ChangeableRows, names: Collection[str]) -> Moderators | None:
    """None if the columns also act through an offset, an exposure, or the variance between the groups."""
    frame = model.frame
    spec = frame.spec
    beside_terms = [*spec.offset_nodes.values(), *rows.multipliers]
    if spec.random == "average":
        beside_terms += spec.random_nodes.values()
    if any(name in names for name in data_columns(frame, beside_terms)):
        return None

    labels: list[Node] = []
    products = {}
    for variables in _variables_by_term(model):
        if not any(name in names for name in data_columns(frame, variables)):
            continue
        numbers = []
        for node in variables:
            columns = data_columns(frame, [node])
            if any(name in names for name in columns):  # as g is, or paste(g, h)
                labels += [Name(name) for name in columns if name not in names]
            elif _is_number(model, rows, node):
                numbers.append(node)
            else:
                labels.append(node)
        if numbers:
            products[frozenset(node.label for node in numbers)] = tuple(numbers)
    return Moderators(list({node.label: node for node in labels}.values()), list(products.values()))


def _variables_by_term(model: Model) -> list[list[Node]]:
    """For the fit's own groups, a random term such as (x | g) acts as the terms g and x:g do."""
    spec = model.frame.spec
    terms = [[spec.term_nodes[label] for label in term.key] for term in model.parameters.terms_with_absorbed]
    if spec.random == "fitted":
        for grouping in model.frame.groupings:
            groups = [spec.formula.groups[label] for label in grouping.groups.variables]
            terms.append(groups)
            terms += [groups + [spec.random_nodes[label] for label in term.key] for term in grouping.slope_terms]
    return terms


def _is_number(model: Model, rows: ChangeableRows, node: Node) -> bool:
    """Whether the variable is a number, or a basis such as poly(x, 2), with more than a few values."""
    spec = model.frame.spec
    value = rows.observed(node)
    if isinstance(value, Factor | Logical) or node.label in spec.absorbed_nodes or node.label in spec.formula.groups:
        return False
    return any(len(pd.unique(column)) > _FEW_VALUES for column in _columns_of(value))


def pools_of(moderators: Moderators, rows: ChangeableRows, weights: Floats, groups: RowGroups, most: int) -> list[Pool]:
    """Of the rows that have any weight, within each group. There are none if they would be more than `most`."""
    has_weight = np.flatnonzero(weights)
    if groups.count == 1 and not (moderators.labels or moderators.products) and len(has_weight):
        return [_pool(0, has_weight, numbers=[])]  # the usual case, which needs no sorting
    codes = groups.codes[has_weight]
    for node in moderators.labels:
        for column in _columns_of(rows.observed(node)):
            own_codes, values = pd.factorize(column[has_weight], use_na_sentinel=False)
            codes, _ = pd.factorize(codes * len(values) + own_codes)
    pooled = RowGroups(codes, int(codes.max(initial=0)) + 1)
    if pooled.count > most:
        return []

    numbers = []
    for nodes in moderators.products:
        for columns in product(*(_columns_of(rows.observed(node)) for node in nodes)):
            numbers.append(np.prod(columns, axis=0))
    members = [has_weight[places] for places in pooled.members() if len(places)]
    return [_pool(int(groups.codes[own[0]]), own, [number[own] for number in numbers]) for own in members]


def _pool(group: int, rows: Integers, numbers: list[Floats]) -> Pool:
    centred = [number - number.mean() for number in numbers if np.ptp(number)]
    if not centred:
        return Pool(group, rows, np.empty((len(rows), 0)), anchors=np.array([0]))
    scaled = np.array([number / np.abs(number).max() for number in centred])
    # Pivoting picks the most outlying row first, and then each time the one that those before it tell least about.
    triangle, order = linalg.qr(np.vstack([np.ones(len(rows)), scaled]), mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(np.diag(triangle)) > _DEPENDENT)
    return Pool(group, rows, scaled.T, anchors=order[:rank])


def _columns_of(value: Value) -> Floats | Integers:
    """Columns x rows: the codes of a factor, or the numbers of anything else."""
    if isinstance(value, Factor):
        return value.codes[np.newaxis]
    return np.atleast_2d(value if isinstance(value, np.ndarray) else value.values)
