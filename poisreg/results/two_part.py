"""The result of `zeroinfl`, `hurdle` and `zerotrunc`, with its summary and its family."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from poisreg.arrays import Floats
from poisreg.families.distribution import CountDistribution, Distribution
from poisreg.families.family import Family
from poisreg.families.links import Link
from poisreg.models.counts import CountModel
from poisreg.predictors import Etas, Predictor
from poisreg.report import summaries
from poisreg.results.counts import CountFit
from poisreg.results.guards import guarded
from poisreg.results.summary import Summary


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TwoPartFamily(Family):
    """Describes a fitted two-part or truncated model. Its link and its variance are those of the count part."""

    count: CountDistribution
    shape: float | None  # the estimate, if the distribution has one
    zero_link: Link | None

    @guarded
    def variance(self, mu: ArrayLike) -> Floats:
        """The variance of the count part at the mean `mu`, before any truncation or inflation."""
        means = np.array(mu, dtype=float)
        flat_means = means.ravel()
        eta: Etas = {"mean": self.linkfun(flat_means)}
        if self.shape is not None:
            eta["dispersion"] = np.full(means.size, np.log(self.shape))
        return self.count.variance(flat_means, eta).reshape(means.shape)[()]

    def __repr__(self) -> str:
        if self.zero_link is None:
            return super().__repr__()
        return f"{super().__repr__()}Link function of the zero part: {self.zero_link.name} \n"


class TwoPartSummary(Summary):
    """As the summaries of R's package pscl print."""

    _model: CountModel

    def _body(self) -> list[str]:
        model = self._model
        five_numbers = model.frame.five_numbers(lambda block: model.residuals(block, "pearson"))
        tables = {heading: self._table_of(part) for part, heading in model.distribution.headings().items()}
        lines = summaries.pearson_residuals(five_numbers)
        lines += summaries.coefficients_by_part(tables, model.is_hurdle)
        lines += [*self._covariance.remarks, ""]
        lines += summaries.left_out({**model.frame.dropped, "missing": 0})  # pscl does not report missing rows
        shape = model.parameters.shape
        if shape:
            lines += summaries.shape_of_counts(shape.name, shape.value, names_part=model.is_hurdle)
        lines += summaries.iterations_and_loglik(model.iterations, model.loglik, model.parameter_count)
        if self._shows_correlation:
            lines += ["", *self._correlation_lines()]
        return lines

    def _table_of(self, part: Predictor) -> pd.DataFrame:
        """The log of a shape is listed with the coefficients of the count part."""
        model = self._model
        design = model.problem.design
        columns = design.columns[design.spans[part]]
        names = model.frame.columns.names[part].tolist()
        shape = model.parameters.shape
        if shape and part == "mean":
            columns = np.append(columns, shape.column)
            names.append(f"Log({shape.name})")
        return self._printed_table(columns, names)


class TwoPartFit(CountFit):
    """A zero-inflated, hurdle or zero-truncated model. It has no deviance and no measures of influence.

    Examples:
        >>> from poisreg import datasets, hurdle
        >>> hurdle("Sa ~ W", datasets.load("crabs")).coef.round(2).to_dict()
        {'count_(Intercept)': 0.59, 'count_W': 0.03, 'zero_(Intercept)': -12.35, 'zero_W': 0.5}
    """

    _summary_class: ClassVar[type[Summary]] = TwoPartSummary
    _residual_types = ("pearson", "response", "quantile")

    @property
    def _distribution(self) -> Distribution:
        assert self._model.distribution
        return self._model.distribution

    def _prediction_types(self) -> tuple[str, ...]:
        types = ("response", "count", "prob", "link")
        return (*types, "zero") if "zero" in self._distribution.predictors else types

    @property
    @guarded
    def family(self) -> Family:
        """The distribution by its name, with the link and the variance of its count part, and any `zero_link`.

        Examples:
            >>> from poisreg import datasets, hurdle
            >>> hurdle("Sa ~ W", datasets.load("crabs")).family
            <BLANKLINE>
            Family: hurdle poisson
            Link function: log
            Link function of the zero part: logit
        """
        family = self._model.family
        distribution = self._distribution
        shape = self._model.parameters.shape
        return TwoPartFamily(
            name=family.name,
            call=family.call,
            link=family.link,
            variance_function=family.variance_function,
            starting_means=family.starting_means,
            estimates_dispersion=False,
            count=distribution.count,
            shape=shape.value if shape else None,
            zero_link=distribution.links.get("zero"),
        )

    def _model_label(self) -> str:
        return f"{self._call.function.__name__} {self._call.choices['dist']}"

    @guarded
    def _text(self) -> str:
        model = self._model
        shape = model.parameters.shape
        lines = summaries.titled_call(self._call.text(model))
        for part, heading in self._distribution.headings().items():
            estimates = model.parameters.estimates[model.problem.design.spans[part]]
            lines += summaries.estimates(pd.Series(estimates, model.frame.columns.names[part]), heading)
            if shape and part == "mean":
                lines += summaries.shape_of_counts(shape.name, shape.value)
            lines.append("")
        return "\n".join(lines)
