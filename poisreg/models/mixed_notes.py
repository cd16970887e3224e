"""What users must be told about a fit's random effects."""

from typing import NamedTuple

import numpy as np

from poisreg.errors import listing
from poisreg.models.model import Model
from poisreg.models.random_effects import RandomEffects, VarianceComponent
from poisreg.models.undetermined import components_with_fixed_twins, undetermined_components

_HUGE_SD = 10.0  # of a log odds: two groups in three then have a chance below 1% or above 99%


class RandomEffectNotes(NamedTuple):
    singular: list[str]  # which is no fault of the fit
    faults: list[str]


def random_effect_notes(model: Model) -> list[str]:
    singular, faults = notes_by_kind(model)
    return singular + faults


def notes_by_kind(model: Model) -> RandomEffectNotes:
    random_effects = model.random_effects
    if random_effects is None:
        return RandomEffectNotes([], [])
    has_two_parts = "zero" in model.frame.columns.terms
    undetermined = undetermined_components(random_effects)
    twinned = components_with_fixed_twins(random_effects)
    # A variance of 0 means nothing if others fit as well, if the search was cut short, or if all rows are separated.
    is_informative = model.solution.converged and model.df.counted_rows > 0
    singular = [
        component
        for component in random_effects.components
        if component.is_singular and component not in undetermined + twinned and is_informative
    ]
    faults = [
        *_undetermined_notes(undetermined, has_two_parts),
        *_fixed_twin_notes(twinned, has_two_parts),
        *(_pure_group_notes(model) or _huge_variance_notes(model, random_effects, has_two_parts)),
        *_spike_notes(random_effects),
    ]
    return RandomEffectNotes(_singular_notes(singular, has_two_parts), faults)


def _label(component: VarianceComponent, has_two_parts: bool) -> str:
    if not has_two_parts:
        return component.term.node.label
    return f"{component.term.node} of the {'zero' if component.predictor == 'zero' else 'count'} part"


def _singular_notes(singular: list[VarianceComponent], has_two_parts: bool) -> list[str]:
    if not singular:
        return []
    findings = " ".join(f"In {_label(component, has_two_parts)}, {_meaning(component)}." for component in singular)
    return [
        f"The fit is singular. {findings} This is a true maximum, and is common with few or small groups. The fixed "
        "effects hold. varcorr(conf_int=True) shows how much more variation the data allow."
    ]


def _meaning(component: VarianceComponent) -> str:
    names = component.effect_names
    if component.rank == 0:
        subject = f"the variance of {names[0]} is" if len(names) == 1 else "all variances are"
        return f"{subject} 0: the groups differ in that no more than chance explains"
    if len(names) == 2:
        correlation = f"{component.correlations[0, 1]:+.0f}"
        return f"the correlation is {correlation}: a group's effect of {names[1]} follows exactly from its {names[0]}"
    directions = "one direction" if component.rank == 1 else f"{component.rank} directions"
    return f"the {len(names)} effects vary in only {directions}: some follow exactly from the others"


def _undetermined_notes(components: list[VarianceComponent], has_two_parts: bool) -> list[str]:
    if not components:
        return []
    labels = list(dict.fromkeys(_label(component, has_two_parts) for component in components))
    return [
        f"The data do not determine the variances in {listing(labels)}: others fit just as well. That happens where "
        "one term repeats what another has, or where a slope's variable is constant within each group. "
        "The fixed effects hold. Simplify the random terms."
    ]


def _fixed_twin_notes(components: list[VarianceComponent], has_two_parts: bool) -> list[str]:
    if not components:
        return []
    labels = list(dict.fromkeys(_label(component, has_two_parts) for component in components))
    return [
        f"The fixed effects already give each group of {listing(labels)} an effect of its own, so nothing is left from "
        "which to estimate its variance. That variance means nothing, and neither do the errors of comparisons "
        "between those groups. Make the groups either fixed or random."
    ]


def _pure_group_notes(model: Model) -> list[str]:
    """Nothing then holds the variance back but the error of the approximation."""
    rows = model.frame.in_memory("A mixed model").block
    notes = []
    for columns, grouping in zip(model.frame.groupings, rows.groupings, strict=True):
        if not (model.family.is_proportion or grouping.predictor == "zero"):
            continue
        successes = (rows.y > 0).astype(float) if grouping.predictor == "zero" else rows.y
        shares = np.bincount(grouping.codes, successes) / np.bincount(grouping.codes)
        if np.isin(shares, (0, 1)).all() and np.ptp(shares):
            notes.append(
                f"Within each group of {columns.groups.name} every row has the same outcome, so the variance between "
                "groups has no finite estimate, and none of these numbers can be trusted. Keep one row for each "
                "group, and use glm()."
            )
    return notes


def _huge_variance_notes(model: Model, random_effects: RandomEffects, has_two_parts: bool) -> list[str]:
    """As with separation, a steep slope or a far intercept in each group can fit all of its outcomes."""
    huge = [
        _label(component, has_two_parts)
        for component in random_effects.components
        if (model.family.is_proportion or component.predictor == "zero")
        and np.linalg.norm(component.component.of(random_effects.descent.point.lambdas)) > _HUGE_SD
    ]
    if not huge or model.node_count > 1:
        return []
    return [
        f"In {listing(huge)} the groups differ so much that their effects all but decide each outcome. The Laplace "
        "approximation is poor there, so the estimates may be far too large. Simplify the random terms, or for a "
        "single random effect use glmer() with nagq=25."
    ]


def _spike_notes(random_effects: RandomEffects) -> list[str]:
    if not random_effects.descent.point.cholesky.is_levelled:
        return []
    return [
        "Some groups' zeros are explained as well by a low mean as by inflation. The plain Laplace approximation then "
        "has a spike and no true maximum, so this fit takes no group's effect as less certain than it was before the "
        "data. Its likelihood is rougher than usual. hurdle() has no such trouble."
    ]
