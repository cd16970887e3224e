"""Puts the dummies of absorbed factors in the place of a model's intercept."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from poisreg.design.design import NO_COLUMNS, Design, compact
from poisreg.design.layout import Indicators, Layout
from poisreg.frame.absorbed import AbsorbedFactor
from poisreg.frame.columns import ModelColumns


def with_absorbed(columns: ModelColumns, factors: list[AbsorbedFactor]) -> ModelColumns:
    """`columns` are those of the formula with an intercept. The dummies follow them, in both Z and X."""
    _intercept, *terms = columns.terms["mean"]
    of_formula = columns.design.layout
    runs_of_factors = [Indicators(len(of_formula.cells) + place, None) for place in range(len(factors))]
    layout = Layout(
        of_formula.numeric_width,
        cells=(*of_formula.cells, *(factor.width for factor in factors)),
        runs=(*of_formula.runs, *runs_of_factors),
        absorbed=len(factors),
    )
    levels = layout.width - of_formula.width
    without_intercept = sparse.coo_array(columns.design.codings["mean"][:, 1:])
    coding = sparse.block_diag([without_intercept, sparse.eye_array(levels, format="coo")])
    ones = np.concatenate([columns.design.ones, np.zeros(levels)])
    return replace(
        columns,
        terms={"mean": [replace(term, start=term.start - 1) for term in terms]},
        design=Design(layout, {"mean": compact(coding)}, ones, NO_COLUMNS),
        absorbed=tuple(factors),
    )
