"""The result of `zeroinfl`, `hurdle` and `zerotrunc`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from poisreg.families.family import Family
from poisreg.families.glm_families import negative_binomial, poisson
from poisreg.families.two_part import TwoPart
from poisreg.formatting import format_general, format_number
from poisreg.models.counts import CountModel
from poisreg.report import summaries
from poisreg.report.tables import LEGEND, coefficient_table, has_stars, quantile_table
from poisreg.results.counting import Counting
from poisreg.results.summary import Summary


class TwoPartFit(Counting):
    """A zero-inflated, hurdle or zero-truncated model. It has no deviance and no measures of influence."""

    _model: CountModel
    _residual_types = ("pearson", "response", "quantile")

    @property
    def _prediction_types(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("response", "count", "prob", "link", *["zero"] * isinstance(self._model.distribution, TwoPart))

    @property
    def family(self) -> Family:
        """The distribution by its name, with the link and the variance of its count part."""
        model = self._model
        theta = getattr(self, "theta", np.inf)
        count_family = poisson() if theta == np.inf else negative_binomial(theta)
        return replace(count_family, name=model.family.name, call=model.family.call)

    def _law(self) -> str:
        return f"{self._call.function.__name__} {self._call.choices['dist']}"

    def _text(self) -> str:
        model = self._model
        lines = ["", "Call:", *summaries.call(self._call.text(model)), ""]
        for part, title in model.distribution.headings().items():
            span = model.problem.design.spans[part]
            lines += [
                title,
                summaries.coefficient_vector(
                    model.frame.columns.names[part].tolist(), model.parameters.estimates[span]
                ),
            ]
            if model.parameters.shape is not None and part == "mean":
                lines.append(f"Theta = {format_number(round(self.theta, summaries.DIGITS), 15)} ")
            lines.append("")
        return "\n".join(lines)

    def _summary_lines(self, summary: Summary) -> list[str]:
        model, tables = self._model, []
        quantiles = model.frame.five_numbers(lambda block: model.residuals(block, "pearson"))
        lines = ["Pearson residuals:", quantile_table(quantiles, summaries.DIGITS), ""]
        for part, title in model.distribution.headings().items():
            span = model.problem.design.spans[part]
            names = model.frame.columns.names[part].tolist()
            if model.parameters.shape is not None and part == "mean":
                names, span = [*names, "Log(theta)"], slice(span.start, span.stop + 1)
            tables.append(summary._printed_table(span, pd.Index(names)))
            lines += [""] * (part == "zero" and self._model.distribution.is_inflated) + [
                title,
                coefficient_table(tables[-1], legend=False),
            ]
        if has_stars(np.concatenate([table.iloc[:, 3] for table in tables])):
            lines.append(LEGEND.replace("‘", "'").replace("’", "'") + " ")
        lines += [
            *summary._covariance.remarks,
            "",
            *summaries.left_out({**model.frame.dropped, "missing": 0}),  # pscl does not count those
        ]
        if model.parameters.shape is not None:
            theta = format_number(round(self.theta, summaries.DIGITS), 15)
            lines.append(f"Theta: count = {theta}" if model.is_hurdle else f"Theta = {theta} ")
        return [
            *lines,
            f"Number of iterations in Newton optimization: {self.iterations} ",
            f"Log-likelihood: {format_general(self.loglik, summaries.DIGITS)} on {model.parameter_count} Df",
            *(["", *summary._correlation_lines()] if summary._has_correlation else []),
        ]
