"""The part that absorbed factors have in a marginal mean."""

import numpy as np

from poisreg.arrays import Floats
from poisreg.effects.averaging import Averaging
from poisreg.effects.expressions import columns_behind
from poisreg.inference.estimability import rests_on_open_levels

_AS_THEY_OCCUR = "Absorbed levels are averaged as they occur in the rows, since not all their combinations have a mean"


def average_levels(averaging: Averaging) -> tuple[Floats, list[str]]:
    """Cells x levels: the weight of each level's effect in each mean. The remarks say if that is not as for dummies.

    No country trades with itself, so an equal average over origins and destinations is not determined. Where it is
    the same in all cells it cancels from every comparison, and one over the fit's own rows takes its place.
    """
    model = averaging.grid.model
    absorbed = model.absorbed
    assert absorbed
    weights = np.zeros((len(averaging.cells), model.parameters.size))
    is_free_to_choose = True
    for term in model.parameters.terms_with_absorbed[len(model.parameters.terms) :]:
        names = columns_behind(model.frame, term)
        is_alike = averaging.is_alike_in_all_cells(names)
        sums = [block.transposed_times(shares) for block, shares in averaging.rows_by_cell(names, only_first=is_alike)]
        weights[:, term.columns] = np.array(sums) @ model.problem.design.codings["mean"][:, term.columns]
        is_free_to_choose &= is_alike and not any(averaging.grid.columns[name].is_chosen for name in names)
    if not (is_free_to_choose and rests_on_open_levels(model, weights[:1]).any()):
        return weights[:, absorbed.span], []
    shares = absorbed.is_counted / np.count_nonzero(absorbed.is_counted)
    return np.tile(absorbed.dummies.sums(shares), (len(weights), 1)), [_AS_THEY_OCCUR]
