"""The section "robust_errors": the sandwich that was chosen with a fit, and the estimates that it is blind to."""

import numpy as np

from poisreg.arrays import Floats
from poisreg.inference.blind_spots import BlindSpots
from poisreg.inference.factored import FactoredMatrix, SparseProduct
from poisreg.inference.robust import Sandwich, model_based_for_sandwich
from poisreg.models.model import Model
from poisreg.saving.entries import Entry, Section, as_json, sparse_as_json, without_absent
from poisreg.saving.parameters import FileOrder


def robust_errors_section(model: Model, sandwich: Sandwich, order: FileOrder) -> Section:
    root = model.solution.inverse.root
    blind_spots = sandwich.blind_spots
    section = {
        "description": sandwich.description,
        "clusters": None if sandwich.clusters is None else int(sandwich.clusters),
        "advice": sandwich.advice or None,
        "covariance": _matrix_as_json(sandwich.matrix, root, order),
        "blind_spots": {
            "noise": as_json(blind_spots.noise),
            "unseen": [_matrix_as_json(matrix, root, order) for matrix in blind_spots.unseen],
            "cause": blind_spots.cause,
            "clusters_have_dummies": bool(blind_spots.has_fixed_effects),
        },
    }
    return without_absent(section)


def _matrix_as_json(matrix: FactoredMatrix, root: Floats, order: FileOrder) -> Section:
    """S + (L R' + R L') / 2. R is left out where it is the `root` of the unscaled covariance, as it mostly is."""
    assert matrix.left is not None
    section: Section = {"left": order.write(matrix.scale * matrix.left)}
    if not np.array_equal(matrix.right, root):
        section["right"] = order.write(matrix.right)
    if matrix.sparse_part is not None:
        section["sparse"] = sparse_as_json(matrix.sparse_part[order.columns][:, order.columns])
    if matrix.crossing:
        lefts, rights = (factor[order.columns].T.tocsr() for factor in matrix.crossing)
        is_kept = abs(lefts).sum(axis=1) > 0  # a row of zeros adds nothing to the product
        section["crossing"] = {"left": sparse_as_json(lefts[is_kept]), "right": sparse_as_json(rights[is_kept])}
    if matrix.level_factors:
        level_left, level_right = matrix.level_factors
        factors = {"left": order.write(level_left), "right": order.write(level_right)}
        section[_key_of_level_factors(matrix)] = factors
    return section


def _key_of_level_factors(matrix: FactoredMatrix) -> str:
    """Older files have "level_factors" that leave out the crossing. A key of its own keeps those from being read."""
    return "level_factors_with_crossing" if matrix.crossing else "level_factors"


def read_sandwich(section: Entry, model: Model, order: FileOrder) -> Sandwich:
    root = model.solution.inverse.root
    matrix = _read_matrix(section["covariance"], root, order)
    entry = section["blind_spots"]
    blind_spots = BlindSpots(
        robust=matrix,
        model_based=model_based_for_sandwich(model),
        unseen=[_read_matrix(unseen, root, order) for unseen in entry["unseen"].items()],
        noise=entry["noise"].number(),
        cause=entry["cause"].text(),
        has_fixed_effects=entry["clusters_have_dummies"].flag(),
    )
    clusters = section.get("clusters")
    advice = section.get("advice")
    return Sandwich(
        matrix,
        section["description"].text(),
        blind_spots,
        clusters=clusters.count() if clusters else None,
        advice=advice.text() if advice else "",
    )


def _read_matrix(entry: Entry, root: Floats, order: FileOrder) -> FactoredMatrix:
    own_right = entry.get("right")
    right = order.read_matrix(own_right) if own_right else root
    left = order.read_matrix(entry["left"], width=right.shape[1])
    listed = entry.get("sparse")
    if listed is None:
        return FactoredMatrix(right, np.zeros(len(right)), left=left)
    by_rows = order.sparse_in_model(listed.sparse_matrix(order.size, order.size))
    sparse_part = order.sparse_in_model(by_rows.T.tocsr()).T.tocsr()
    matrix = FactoredMatrix(right, sparse_part.diagonal(), left=left, sparse_part=sparse_part)
    if crossing := entry.get("crossing"):
        lefts = crossing["left"].sparse_matrix(None, order.size)
        rights = crossing["right"].sparse_matrix(lefts.shape[0], order.size)
        matrix.add_crossing(SparseProduct(*(order.sparse_in_model(rows.T.tocsr()) for rows in (lefts, rights))))
    if factors := entry.get(_key_of_level_factors(matrix)):
        level_right = order.read_matrix(factors["right"])
        matrix.level_factors = (order.read_matrix(factors["left"], width=level_right.shape[1]), level_right)
    return matrix
