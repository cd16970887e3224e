"""What `explain()` adds for a mixed model: that its effects are within a group, and how much the groups differ."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.groupings import Grouping
from poisreg.effects.changes import TermChange
from poisreg.effects.expressions import data_columns
from poisreg.effects.scales import EffectScale
from poisreg.effects.spoken_numbers import with_common_decimals
from poisreg.formatting import format_number
from poisreg.formula.columns import INTERCEPT, TermColumns
from poisreg.frame.groupings import GroupingColumns
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model
from poisreg.predictors import Predictor

_NO_MORE_THAN_CHANCE = "no more than chance explains: the standard deviation is estimated as 0"
# Under these links an effect that all groups share is also that on their average.
_COLLAPSIBLE_LINKS = ("log", "identity")


def within_group_remark(model: Model) -> str:
    groupings = model.frame.groupings
    variables = [name for columns in groupings for name in columns.groups.variables]
    *others, last = dict.fromkeys(variables)
    names = f"{', '.join(others)} and {last}" if others else last
    remark = f"These effects hold within a group: they compare rows of the same {names}, or of groups that are alike."
    if model.frame.spec.formula.random_slopes:
        remark += " An effect that varies is that of a typical group."
    links = model.distribution.links if model.distribution else {"mean": model.family.link}
    if any(links[columns.predictor].name not in _COLLAPSIBLE_LINKS for columns in groupings):
        remark += ' The effects on the population of groups differ: see fit.slopes(random="average").'
    return remark


def group_sentences(
    model: Model, changes: Sequence[TermChange], scales: Mapping[Predictor, EffectScale], level: float
) -> list[str]:
    """For each grouping, one on its level and one on each slope. `level` is here the share of the groups."""
    random_effects = model.random_effects
    assert random_effects
    in_rows = model.frame.in_memory("explain()").block.groupings
    sentences = []
    for columns, grouping, root in zip(model.frame.groupings, in_rows, random_effects.roots, strict=True):
        words = _GroupWords(model, columns, root, scales[columns.predictor], level)
        sentences += [*words.on_level(grouping), *words.on_slopes(changes)]
    if model.family.has_constant_variance:
        (sigma,) = with_common_decimals(np.sqrt([model.dispersion]), is_ratio=False)
        of_which = " of weight 1" if "weights" in model.frame.spec.extras else ""
        sentences.append(f"Within a group, rows{of_which} vary about their mean with a standard deviation of {sigma}.")
    return sentences


class _GroupWords:
    """The sentences on one grouping, whose effects have the covariance `root @ root.T`."""

    def __init__(self, model: Model, columns: GroupingColumns, root: Floats, scale: EffectScale, level: float) -> None:
        self._model = model
        self._columns = columns
        self._root = root
        self._scale = scale
        self._name = columns.groups.name
        self._share = f"{format_number(100 * level)}% of the groups"
        self._reach = critical_value(level)  # in standard deviations
        self._slopes = columns.slope_terms

    def on_level(self, grouping: Grouping) -> Iterator[str]:
        """At the mean of any slope's variable, since the intercept may be that of the year 0."""
        has_level = INTERCEPT in self._columns.effect_names or any(term.factors for term in self._slopes)
        if not has_level:
            return
        scale = self._scale
        mean_z = grouping.z_matrix().mean(axis=1)
        sd = float(np.linalg.norm(mean_z @ self._root))
        if not sd:
            yield f"The levels of {self._name} differ{scale.where} {_NO_MORE_THAN_CHANCE}."
            return
        opening = "Going"
        if self._slopes:
            labels = dict.fromkeys(term.label for term in self._slopes)
            opening = f"Averaged over {' and '.join(labels)}, going"
        opening += f" from a typical {self._name} to one that is a standard deviation higher"
        if scale.is_ratio:
            factor, low, high = with_common_decimals(np.exp([sd, -self._reach * sd, self._reach * sd]), is_ratio=True)
            yield (
                f"{opening} multiplies {scale.quantity} by {factor}. "
                f"For {self._share} the factor is between {low} and {high}."
            )
        else:
            rise, reach = with_common_decimals(np.array([sd, self._reach * sd]), is_ratio=False)
            yield (
                f"{opening} changes {scale.quantity} by {rise}. "
                f"For {self._share} the change is at most {reach} either way."
            )

    def on_slopes(self, changes: Sequence[TermChange]) -> Iterator[str]:
        """The range of an effect that has a sentence of its own, and otherwise the spread of a coefficient."""
        scale = self._scale
        for term in self._slopes:
            for name in term.names:
                sd = float(np.linalg.norm(self._root[self._columns.effect_names.index(name)]))
                if not sd:
                    yield f"The effect of {name}{scale.where} varies with {self._name} {_NO_MORE_THAN_CHANCE}."
                elif described := self._range_of_effect(term, name, sd, changes):
                    yield f"The effect of {term.label} varies with {self._name}: in {self._share}, {described}."
                else:
                    (spread,) = with_common_decimals(np.array([sd]), is_ratio=False)
                    yield (
                        f"The coefficient of {name}{scale.where} varies with {self._name}, "
                        f"with a standard deviation of {spread}."
                    )

    def _range_of_effect(self, term: TermColumns, name: str, sd: float, changes: Sequence[TermChange]) -> str:
        """That of the change which moves only this coefficient; empty if there is none."""
        column = self._fixed_column(term, name)
        for change in changes:
            if np.flatnonzero(change.combination).tolist() != [column]:
                continue
            (typical,) = combination_estimates(self._model, change.combination[np.newaxis])
            if not np.isfinite(typical):
                break
            margin = self._reach * sd * abs(change.combination[column])
            ends = np.array([typical, typical - margin, typical + margin])
            scale = self._scale
            _, low, high = with_common_decimals(np.exp(ends) if scale.is_ratio else ends, scale.is_ratio)
            words = change.words[0].lower() + change.words[1:]
            return f"{words} {scale.verb} {scale.quantity} by between {low} and {high}"
        return ""

    def _fixed_column(self, term: TermColumns, name: str) -> int | None:
        """The parameter from which this random effect is each group's departure, if its variable moves no other."""
        frame = self._model.frame
        nodes = frame.spec.formula.random_slopes
        own = set(data_columns(frame, [nodes[label] for label in term.key]))
        others = [nodes[label] for other in self._slopes if other is not term for label in other.key]
        if not own.isdisjoint(data_columns(frame, others)):
            return None
        predictor = self._columns.predictor
        for fixed in frame.columns.terms[predictor]:
            if fixed.key == term.key and fixed.names == term.names:  # and so coded alike
                return frame.columns.design.spans[predictor].start + fixed.start + fixed.names.index(name)
        return None
