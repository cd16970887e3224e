"""Whether one group's effects lie too far out for the normal distribution of the others'.

The suspect is the group with the largest score. It is given fixed effects of its own in a new fit, so that it no longer
widens the variance that it is judged by. Bonferroni's factor, the number of groups, allows for having picked the worst.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.diagnostics.dispersion import dispersion_to_allow_for
from poisreg.diagnostics.mixed.predictions import Parabolas, laplace_parabolas
from poisreg.diagnostics.mixed.small_samples import effective_sample, likelihood_ratio
from poisreg.errors import PoisregError
from poisreg.frame.groupings import GroupingColumns
from poisreg.inference.tails import chi_square_tail
from poisreg.models.model import Model

_LEVEL = 0.005  # the share of correct models in which a group may be reported
# Among few groups an outlier widens the variance so much that its score stays small, so the margin is wide.
_WORTH_A_REFIT = 0.25
_MOST_REFITS = 2  # each costs as much as the fit did
_RIDGE = 1e-6  # of the mean information; a group may have fewer rows than effects


class OutlyingGroup(NamedTuple):
    columns: GroupingColumns
    code: int
    likelihood_ratio: float
    p_value: float  # with Bonferroni's factor

    @property
    def label(self) -> str:
        return self.columns.groups.labels()[self.code]

    def holds(self, model: Model, row: Block) -> bool:
        return bool(row.groupings[model.frame.groupings.index(self.columns)].codes.item() == self.code)


class _Suspect(NamedTuple):
    parabolas: Parabolas
    place: int  # of its grouping in the working model
    code: int
    p_value: float  # of its score


def groupings_to_search(model: Model) -> list[GroupingColumns]:
    """All but an effect for each row, whose outliers are outlying rows."""
    return [columns for columns in model.frame.groupings if len(columns.groups) < model.frame.nobs]


def find_outlying_group(model: Model) -> OutlyingGroup | None:
    """The most extreme group, if chance cannot explain it."""
    searched = groupings_to_search(model)
    group_count = sum(len(columns.groups) for columns in searched)
    suspects = []
    for columns in searched:
        parabolas = laplace_parabolas(model, columns.predictor)
        suspect = _largest_score(parabolas, parabolas.working.design.groupings.index(columns))
        if suspect.p_value * len(columns.groups) < _WORTH_A_REFIT:
            suspects.append(suspect)
    suspects.sort(key=lambda suspect: suspect.p_value)

    tried = [_with_own_effects(model, suspect, group_count) for suspect in suspects[:_MOST_REFITS]]
    outlying = [group for group in tried if group and group.p_value < _LEVEL]
    return min(outlying, key=lambda group: group.p_value, default=None)


def _largest_score(parabolas: Parabolas, place: int) -> _Suspect:
    working = parabolas.working
    scores = working.group_sums(parabolas.copies * parabolas.scores)[place].T
    informations = working.group_informations[place]
    effect_count = scores.shape[1]
    ridge = max(_RIDGE * np.einsum("gaa->g", informations).mean(), working.ridge) * np.eye(effect_count)
    statistics = np.vecdot(scores, np.linalg.solve(informations + ridge, scores[:, :, None])[:, :, 0])
    code = int(np.nan_to_num(statistics).argmax())
    return _Suspect(parabolas, place, code, float(chi_square_tail(statistics[code], effect_count)))


def _with_own_effects(model: Model, suspect: _Suspect, group_count: int) -> OutlyingGroup | None:
    design = suspect.parabolas.working.design
    grouping = design.random.groupings[suspect.place]
    is_in_group: Mask = grouping.codes == suspect.code
    own_columns = grouping.z_matrix() * is_in_group
    try:
        larger = _with_columns(model, design.groupings[suspect.place], own_columns)
        ratio = likelihood_ratio(model, larger)
    except PoisregError:
        return None  # some links leave the larger model no valid coefficients
    added = larger.parameters.rank - model.parameters.rank
    sample = effective_sample(model, suspect.parabolas, own_columns[0])
    p_value = sample.p_value(ratio, added) * group_count
    if p_value < _LEVEL and design.predictor == "mean":
        p_value = sample.p_value(ratio, added, dispersion_to_allow_for(larger)) * group_count
    return OutlyingGroup(design.groupings[suspect.place], suspect.code, ratio, p_value)


def _with_columns(model: Model, grouping: GroupingColumns, columns: Floats) -> Model:
    """The fit with further fixed columns in the grouping's predictor. They reach the formula through `env`."""
    frame = model.frame
    selection = frame.in_memory("check()").selection
    in_all_rows = np.zeros((len(columns), selection.table.rows))
    in_all_rows[:, slice(None) if selection.kept is None else selection.kept] = columns
    added = {f"(own effect {number})": values for number, values in enumerate(in_all_rows)}
    parts = dict.fromkeys(frame.columns.terms, ".")
    parts[grouping.predictor] += "".join(f" + `{name}`" for name in added)
    with_values = replace(frame, spec=replace(frame.spec, env=frame.spec.env | added))
    return model.fitted_to(with_values.with_formula(frame.spec.formula.updated(f". ~ {' | '.join(parts.values())}")))
