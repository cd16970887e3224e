"""The methods that say what a model means, and whether to trust it."""

from collections.abc import Mapping
from typing import Any, Unpack

import pandas as pd

from poisreg.diagnostics.checks import Finding, findings
from poisreg.errors import ArgumentError
from poisreg.families.zeros import Mixed, Truncated
from poisreg.fitting.model import Model
from poisreg.formatting import format_number
from poisreg.inference import effects, interpretation
from poisreg.inference.covariance import ErrorOptions, resolve
from poisreg.inference.grid import Grid
from poisreg.report import sentences
from poisreg.report.printouts import Prose, Table, without_row_labels
from poisreg.results.base import FitBase
from poisreg.results.guards import Guarded


def _coverage(level: float) -> str:
    return f"Confidence level used: {format_number(level)}"


class MarginalMeans(Guarded, Table):
    """Estimated marginal means on the scale of the response. The numbers are in `table`."""

    def __init__(self, means: effects.MarginalMeans, level: float, remarks: list[str]) -> None:
        self._means, self._level = means, level
        averaged = [f"Results are averaged over the levels of: {', '.join(means.averaged)}"] * bool(means.averaged)
        self._remarks = ["", *averaged, *remarks]
        super().__init__(means.table(level), (), [*self._remarks, _coverage(level)], without_row_labels)

    def pairs(self, adjust: str = "tukey") -> Table:
        """Every pair of means within each `by` group: ratios under a log or logit link, else differences.

        `adjust` is "tukey", "bonferroni", "holm", "sidak" or "none", for both p-values and intervals.
        """
        means = self._means
        table, link = means.pairs(adjust, self._level), means.link.name
        scale = {"log": "ratios", "logit": "odds ratios", "identity": "differences"}.get(
            link, f"differences on the {link} scale"
        )
        adjusted = f"Adjustment: {adjust.lower()}, for a family of {means.group_size} means"
        footer = [*self._remarks, f"Estimates are {scale}", adjusted, _coverage(self._level)]
        return Table(table, (), footer, without_row_labels)


def scales(model: Model) -> list[sentences.Scale]:
    """What each part's coefficients act on."""
    recipe, family, counts = model.sample.recipe, model.family, model.counts
    response, link = str(recipe.formula.response), family.link.name
    mean = f"the expected {response}"
    if family.is_proportion:
        mean = f"the probability of {_success(model, response)}"
    elif recipe.offsets[0] and link == "log":
        mean = f"the rate of {response} (its expected value per unit of exposure)"
    if isinstance(counts, Mixed | Truncated):
        is_inflated = counts.is_inflated
        mean += " among rows that are not excess zeros" if is_inflated else " before truncation at zero"
    if not isinstance(counts, Mixed):
        return [_scale(link, mean)]
    event = f"a positive {response}" if counts.is_hurdle else "an excess zero"
    return [
        _scale(link, mean)._replace(where=" in the count part"),
        _scale(counts.link.name, f"the probability of {event}")._replace(where=" in the zero part"),
    ]


def _success(model: Model, response: str) -> str:
    if levels := model.sample.memory.facts.get((f"response {response}", "order")):
        return f"{response} = {levels[1]}" if len(levels) == 2 else f"{response} other than {levels[0]}"
    return "success" if response.startswith("cbind") else response


def _offset_remarks(model: Model) -> list[str]:
    offsets, counts = model.sample.recipe.offsets, model.counts
    is_truncated = counts is not None and counts.is_truncated
    if offsets[0] and not any(offsets[1:]) and model.family.link.name == "log" and not is_truncated:
        return ["Means are per unit of exposure (the offset is 0)"]
    # Here the mean is not proportional to an exposure.
    return ["Means are at an offset of 0"] * any(offsets)


def _scale(link: str, mean: str) -> sentences.Scale:
    if link in ("logit", "cloglog"):
        return sentences.Scale(mean.replace("probability", "odds" if link == "logit" else "cumulative hazard", 1), True)
    if link in ("log", "identity"):
        return sentences.Scale(mean, link == "log")
    name = {"sqrt": "square root", "1/mu^2": "inverse square"}.get(link, link)
    return sentences.Scale(f"the {name} of {mean}", False)


class Interpreting(FitBase):
    def explain(self, level: float = 0.95, **errors: Unpack[ErrorOptions]) -> Prose:
        """Each effect in a plain sentence, with its interval.

        >>> from poisreg import datasets, glm
        >>> glm("Sa ~ W", datasets.load("crabs"), "poisson").explain()
        - Each extra unit of W multiplies the expected Sa by 1.18 (95% interval 1.13 to 1.23).
        """
        model, by_part = self._model, scales(self._model)
        found = interpretation.effects(model, level, errors)
        lines = sentences.bullets(sentences.effect_sentence(each, by_part[each.part], level) for each in found)
        if not found:
            return Prose("The model has no predictors, so there are no effects to explain.")
        holds_others = len({each.columns for each in found}) > 1
        return Prose("\n".join(["With the other predictors held fixed:"] * holds_others + lines))

    def check(self) -> Table:
        """A short report on separation, overdispersion, excess zeros, influential rows and collinearity.

        Each problem ends with the call to try next.
        """
        table = pd.DataFrame(findings(self._model), columns=Finding._fields)
        return Table(table, [f"Checks of {self.formula}", ""], layout=_findings_text)

    def emmeans(
        self,
        terms: Any,
        by: Any = None,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        **errors: Unpack[ErrorOptions],
    ) -> MarginalMeans:
        """Estimated marginal means, as in R's emmeans: on the response scale, per unit of exposure.

        Other factors are averaged over with equal weights, and other numbers are held at their means.

        Args:
            terms: The column, or columns, whose levels get a mean each.
            by: Columns whose levels split the means into groups, within which `pairs()` compares.
            at: Values for any column, in place of its levels or its mean.
        """
        model, grid = self._model, Grid(self._model, "emmeans()")
        grid.hold(at)
        if not (focal := grid.named(terms)):
            raise ArgumentError("emmeans() needs the name of at least one predictor.")
        covariance = resolve(model, errors)
        remarks = _offset_remarks(model) + [f"Standard errors: {covariance.robust}"] * bool(covariance.robust)
        return MarginalMeans(effects.marginal_means(grid, covariance, focal, grid.named(by)), level, remarks)

    def slopes(self, terms: Any = None, level: float = 0.95, **errors: Unpack[ErrorOptions]) -> pd.DataFrame:
        """Average marginal effects on the response, over the fit's rows with their offsets and weights.

        A number gets its average derivative; a factor, or a number with two values, the average change
        from its first level. An offset that is computed from the column moves with it.
        """
        return effects.slopes(self._model, resolve(self._model, errors), terms, level)


def _findings_text(table: pd.DataFrame) -> str:
    return "\n".join(sentences.finding_lines(table.itertuples(index=False)))
