"""How a mixed fit and its summary print: as in lme4, with lmerTest's columns for a linear model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from poisreg.arrays import Integers
from poisreg.formatting import format_number
from poisreg.inference.coefficients import coefficient_df
from poisreg.inference.covariance import Covariance
from poisreg.models.mixed import MixedModel
from poisreg.models.notes import notes
from poisreg.report import mixed, summaries
from poisreg.report.tables import SUMMARY_DIGITS, coefficient_table
from poisreg.results.call import Call, formula_text
from poisreg.results.guards import guarded
from poisreg.results.random_tables import group_counts, has_residual_variance, printed_variances
from poisreg.results.summary import Summary

_SUMMARY_DECIMALS = 1  # of AIC and its like
_FIT_DECIMALS = 4  # the same when the fit itself is printed, as in lme4


class MixedSummary(Summary):
    _model: MixedModel

    def __init__(
        self, model: MixedModel, call: Call, covariance: Covariance, correlation: bool, show_residuals: bool
    ) -> None:
        super().__init__(model, call, covariance, correlation, show_residuals)
        self._df = coefficient_df(model, covariance)
        self.coefficients = self._with_df(self.coefficients, model.parameters.coefficients)

    def _with_df(self, table: pd.DataFrame, columns: Integers) -> pd.DataFrame:
        if self._df is None:
            return table
        table = table.set_axis(["Estimate", "Std. Error", "t value", "Pr(>|t|)"], axis=1)
        table.insert(2, "df", self._df[columns])
        return table

    def _printed_table(self, columns: Integers, names: Sequence[str] | pd.Index) -> pd.DataFrame:
        return self._with_df(super()._printed_table(columns, names), columns)

    @guarded
    def _text(self) -> str:
        lines = self._body()
        all_notes = notes(self._model)
        return "\n".join([*lines, "", *summaries.notes(all_notes)] if all_notes else lines)

    def _body(self) -> list[str]:
        model = self._model
        method, *lines = _heading(model)
        if self._df is not None:
            gap = "" if model.is_reml else " "  # as lmerTest prints it
            method += f"{gap}. t-tests use Satterthwaite's method"
        lines = [method, *lines, "", *_criteria(model, _SUMMARY_DECIMALS), ""]
        scale = np.sqrt(model.dispersion)
        five_numbers = model.frame.five_numbers(lambda block: model.residuals(block, "pearson") / scale)
        lines += summaries.residual_quantiles("Scaled residuals: ", five_numbers, gap=1)
        lines += _random_effects(model, shows_variance=True)
        lines += ["", *self._fixed_effects(), *self._covariance.remarks]
        if self._shows_correlation:
            lines += mixed.fixed_correlations(self._correlations())
        return lines

    def _fixed_effects(self) -> list[str]:
        model = self._model
        parameters = model.parameters
        if not len(parameters.names):
            return ["No fixed effect coefficients"]
        if _has_one_table(model):
            aliased_count = len(parameters.names) - parameters.rank
            remark = f" ({aliased_count} not defined because of singularities)" if aliased_count else ""
            return [
                f"Fixed effects:{remark}",
                coefficient_table(self._printed_table(parameters.coefficients, parameters.names)),
            ]
        assert model.distribution
        design = model.problem.design
        tables = {
            heading: self._printed_table(design.columns[design.spans[part]], model.frame.columns.names[part])
            for part, heading in model.distribution.headings().items()
        }
        return summaries.coefficients_by_part(tables, model.is_hurdle)


def fit_text(model: MixedModel, coef: pd.Series) -> str:
    lines = _heading(model) + _criteria(model, _FIT_DECIMALS) + _random_effects(model, shows_variance=False)
    lines += summaries.estimates(coef, "Fixed Effects:") if len(coef) else ["No fixed effect coefficients"]
    return "\n".join(lines)


def _has_one_table(model: MixedModel) -> bool:
    """Of coefficients. Truncated and two-part models print theirs as they do without random effects."""
    return model.distribution is None or model.distribution is model.distribution.count


def _heading(model: MixedModel) -> list[str]:
    is_linear = has_residual_variance(model)
    lines = [mixed.method(is_linear, model.is_reml, model.node_count)]
    if not is_linear:
        lines += mixed.family(_family_name(model), model.family.link.name)
    arguments = {name: node.label for name, node in model.frame.spec.extras.items()}
    return lines + mixed.call(formula_text(model), arguments)


def _family_name(model: MixedModel) -> str:
    shape = model.parameters.shape
    if shape and not _has_one_table(model):
        return f"{model.family.name}({format_number(round(shape.value, _FIT_DECIMALS))})"
    return model.family.name


def _criteria(model: MixedModel, decimals: int) -> list[str]:
    if model.is_reml:
        return mixed.reml_criterion(model.loglik, decimals)
    aic = model.information_criterion(2)
    bic = model.information_criterion(np.log(model.frame.nobs))
    return mixed.criteria(aic, bic, model.loglik, model.df.residual, decimals)


def _random_effects(model: MixedModel, shows_variance: bool) -> list[str]:
    lines = ["Random effects:", mixed.variance_table(printed_variances(model), SUMMARY_DIGITS, shows_variance)]
    lines += mixed.sizes(model.frame.nobs, group_counts(model))
    return lines + summaries.left_out(model.frame.dropped)
