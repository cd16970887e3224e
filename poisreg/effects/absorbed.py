"""The part that absorbed factors have in a marginal mean."""

import numpy as np
from scipy import sparse

from poisreg.effects.averaging import Averaging
from poisreg.effects.expressions import columns_behind
from poisreg.effects.sums import in_columns
from poisreg.inference.estimability import rests_on_open_levels

_AS_THEY_OCCUR = "Absorbed levels are averaged as they occur in the rows, since not all their combinations have a mean"


def average_levels(averaging: Averaging) -> tuple[sparse.csr_array, list[str]]:
    """Cells x parameters: the weight of each level's effect in each mean. A remark says if that is not as for dummies.

    No country trades with itself, so an equal average over origins and destinations is not determined. Where it is
    the same in all cells it cancels from every comparison, and one over the fit's own rows takes its place.
    """
    model = averaging.grid.model
    absorbed = model.absorbed
    assert absorbed
    weights = sparse.csr_array((len(averaging.cells), model.parameters.size))
    is_free_to_choose = True
    for term in model.parameters.terms_with_absorbed[len(model.parameters.terms) :]:
        names = columns_behind(model.frame, term)
        weights = weights + averaging.average_of_x(names, np.asarray(term.columns))
        is_chosen = any(averaging.grid.columns[name].is_chosen for name in names)
        is_free_to_choose &= not (is_chosen or averaging.cell_factors_behind(names))
    if not (is_free_to_choose and rests_on_open_levels(model, weights[:1]).any()):
        return weights, []
    shares = absorbed.is_counted / np.count_nonzero(absorbed.is_counted)
    design = model.problem.design
    as_they_occur = in_columns(absorbed.dummies.sums(shares)[np.newaxis], design.columns[absorbed.span], design.size)
    return as_they_occur[np.zeros(len(averaging.cells), np.intp)], [_AS_THEY_OCCUR]
