"""The section "robust_errors": the sandwich that was chosen with a fit, and the estimates that it is blind to."""

import numpy as np

from poisreg.inference.blind_spots import BlindSpots
from poisreg.inference.factored import FactoredMatrix, SparseProduct
from poisreg.inference.robust import Sandwich, model_based_for_sandwich
from poisreg.models.model import Model
from poisreg.saving.entries import Entry, Section, as_json, sparse_as_json, without_absent
from poisreg.saving.parameters import FileOrder


def robust_errors_section(model: Model, sandwich: Sandwich) -> Section:
    order = FileOrder.of(model.problem.design)
    blind_spots = sandwich.blind_spots
    section = {
        "description": sandwich.description,
        "clusters": None if sandwich.clusters is None else int(sandwich.clusters),
        "advice": sandwich.advice or None,
        "covariance": _matrix_as_json(sandwich.matrix, order),
        "blind_spots": {
            "noise": as_json(blind_spots.noise),
            "unseen": [_matrix_as_json(matrix, order) for matrix in blind_spots.unseen],
            "cause": blind_spots.cause,
            "clusters_have_dummies": bool(blind_spots.has_fixed_effects),
        },
    }
    return without_absent(section)


def _matrix_as_json(matrix: FactoredMatrix, order: FileOrder) -> Section:
    """S + (L R' + R L') / 2. The R of every sandwich is the root of the unscaled covariance, which the file has."""
    assert matrix.left is not None
    section: Section = {"left": order.write(matrix.scale * matrix.left)}
    if matrix.sparse_part is not None:
        section["sparse"] = sparse_as_json(matrix.sparse_part[order.columns][:, order.columns])
    if matrix.crossing:
        left, right = (sparse_as_json(factor[order.columns].T.tocsr()) for factor in matrix.crossing)
        section["crossing"] = {"left": left, "right": right}
    return section


def read_sandwich(section: Entry, model: Model) -> Sandwich:
    matrix = _read_matrix(section["covariance"], model)
    entry = section["blind_spots"]
    blind_spots = BlindSpots(
        robust=matrix,
        model_based=model_based_for_sandwich(model),
        unseen=[_read_matrix(unseen, model) for unseen in entry["unseen"].items()],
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


def _read_matrix(entry: Entry, model: Model) -> FactoredMatrix:
    order = FileOrder.of(model.problem.design)
    root = model.solution.inverse.root
    left = order.read_matrix(entry["left"], width=root.shape[1])
    listed = entry.get("sparse")
    if listed is None:
        return FactoredMatrix(root, np.zeros(order.size), left=left)
    sparse_part = listed.sparse_matrix(order.size, order.size)[order.positions][:, order.positions]
    matrix = FactoredMatrix(root, sparse_part.diagonal(), left=left, sparse_part=sparse_part)
    if crossing := entry.get("crossing"):
        lefts = crossing["left"].sparse_matrix(None, order.size)
        rights = crossing["right"].sparse_matrix(lefts.shape[0], order.size)
        matrix.add_crossing(SparseProduct(*(rows.T.tocsr()[order.positions] for rows in (lefts, rights))))
    return matrix
