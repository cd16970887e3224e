"""A mixed model's variances and group effects, as `varcorr()` and `ranef()` give them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from poisreg.inference import variance_profiles
from poisreg.inference.tails import critical_value
from poisreg.inference.variance_profiles import ProfileLimits
from poisreg.models.model import Model
from poisreg.models.random_effects import RandomEffects, VarianceComponent
from poisreg.predictors import Predictor
from poisreg.progress import progress
from poisreg.report import mixed
from poisreg.report.display import Printout
from poisreg.report.tables import ANOVA_DIGITS, plain_table

_RESIDUAL = "Residual"
_CORRELATION_DECIMALS = 3  # as in the table of standard deviations above them


def random_effects_of(model: Model) -> RandomEffects:
    """Those of a model that is known to have them."""
    assert model.random_effects is not None
    return model.random_effects


def has_residual_variance(model: Model) -> bool:
    return model.family.has_constant_variance


def group_label(model: Model, predictor: Predictor, name: str) -> str:
    """As with the coefficients, a prefix tells the part, unless only the count part has random effects."""
    needs_prefix = any(grouping.predictor == "zero" for grouping in model.frame.groupings)
    return model.frame.columns.prefixes[predictor] + name if needs_prefix else name


def printed_variances(model: Model) -> list[mixed.Variances]:
    entries = [
        mixed.Variances(group_label(model, part.predictor, part.name), part.effect_names, part.sds, part.correlations)
        for part in random_effects_of(model).components
    ]
    if has_residual_variance(model):
        entries.append(mixed.Variances(_RESIDUAL, [""], np.sqrt([model.dispersion]), np.ones((1, 1))))
    return entries


def group_counts(model: Model) -> dict[str, int]:
    """In the order of the variances."""
    groups_of = {frozenset(columns.groups.variables): columns.groups for columns in model.frame.groupings}
    counts = {}
    for component in random_effects_of(model).components:
        groups = groups_of[frozenset(node.label for node in component.term.group)]
        counts[groups.name] = len(groups)
    return counts


@dataclass(eq=False, repr=False)
class VarCorr(Printout):
    """The standard deviations and correlations of the random effects. It prints as lme4's `VarCorr` does.

    Attributes:
        table: R's `as.data.frame` of it. A row with no `var2` has the variance of `var1` in `vcov` and its standard
            deviation in `sdcor`. A row with both has their covariance and their correlation. Any `conf_low` and
            `conf_high` are limits for `sdcor`.

    Examples:
        >>> from poisreg import datasets, lmer
        >>> lmer("Reaction ~ Days + (Days | Subject)", datasets.load("sleepstudy")).varcorr().table.round(2)
                grp         var1  var2    vcov  sdcor
        0   Subject  (Intercept)  None  612.09  24.74
        1   Subject         Days  None   35.07   5.92
        2   Subject  (Intercept)  Days    9.60   0.07
        3  Residual         None  None  654.94  25.59
    """

    table: pd.DataFrame
    _entries: Sequence[mixed.Variances]
    _remarks: Sequence[str] = ()

    def _text(self) -> str:
        if "conf_low" not in self.table:
            return mixed.variance_table(self._entries, ANOVA_DIGITS, shows_variance=False)
        is_sd = self.table["var2"].isna()
        limits = self.table.loc[is_sd, ["conf_low", "conf_high"]].to_numpy()
        lines = [mixed.variance_table(self._entries, ANOVA_DIGITS, shows_variance=False, limits=limits)]
        if not is_sd.all():
            correlations = self.table[~is_sd].drop(columns="vcov").round(_CORRELATION_DECIMALS)
            headers = ["Groups", "Name", "With", "Corr", "Lower", "Upper"]
            lines += ["", plain_table(correlations.set_axis(headers, axis=1), index=False)]
        return "\n".join([*lines, *self._remarks])

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        return [(" ".join(["Random effects.", *self._remarks]), self.table)]


def varcorr(model: Model, conf_int: bool, level: float) -> VarCorr:
    critical = critical_value(level)
    entries = printed_variances(model)
    table = _as_data_frame(entries)
    if not conf_int:
        return VarCorr(table, entries)

    by_likelihood = model.by_maximum_likelihood
    components = progress(random_effects_of(by_likelihood).components, "Profiling")
    limits = [pair for component in components for pair in _limits(by_likelihood, component, critical)]
    if has_residual_variance(model):
        limits.append(variance_profiles.residual_sd_limits(by_likelihood, critical))
    table[["conf_low", "conf_high"]] = np.array(limits)
    source = "" if by_likelihood is model else ", of the fit by maximum likelihood"
    return VarCorr(table, entries, [f"Lower and Upper are {100 * level:g}% profile limits{source}."])


def _as_data_frame(entries: Sequence[mixed.Variances]) -> pd.DataFrame:
    rows: list[tuple[str, str | None, str | None, float, float]] = []
    for group, names, sds, correlations in entries:
        rows += [(group, name or None, None, sd**2, sd) for name, sd in zip(names, sds.tolist(), strict=True)]
        for first, second in combinations(range(len(names)), 2):
            correlation = correlations[first, second]
            covariance = np.nan_to_num(correlation) * sds[first] * sds[second]
            rows.append((group, names[first], names[second], covariance, correlation))
    table = pd.DataFrame(rows, columns=["grp", "var1", "var2", "vcov", "sdcor"], dtype=object)
    return table.astype({"vcov": float, "sdcor": float})


def _limits(model: Model, component: VarianceComponent, critical: float) -> list[ProfileLimits]:
    """Of its standard deviations, and then of its correlations."""
    effects = range(len(component.effect_names))
    of_sds = [variance_profiles.sd_limits(model, component, effect, critical) for effect in effects]
    of_correlations = []
    for pair in combinations(effects, 2):
        may_be_constant = any(of_sds[effect].lower == 0 for effect in pair)
        if may_be_constant:  # an effect that does not vary fits every correlation
            of_correlations.append(ProfileLimits(-1.0, 1.0))
        else:
            of_correlations.append(variance_profiles.correlation_limits(model, component, pair, critical))
    return of_sds + of_correlations


def ranef(model: Model) -> pd.DataFrame:
    """Grouping by grouping in the order of the variances, effect by effect, and level by level."""
    random_effects = random_effects_of(model)
    order = random_effects.pattern.order
    sds = random_effects.conditional_sds()
    tables = []
    for index in dict.fromkeys(order[part.component.grouping] for part in random_effects.components):
        columns = model.frame.groupings[index]
        in_order = columns.groups.in_order()
        levels = np.array(columns.groups.labels(), object)[in_order]
        for place, name in enumerate(columns.effect_names):
            table = {
                "group": group_label(model, columns.predictor, columns.groups.name),
                "level": levels,
                "term": name,
                "estimate": random_effects.effects[index][place, in_order] + 0.0,  # which turns -0.0 into 0.0
                "std_error": sds[index][place, in_order],
            }
            tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)
