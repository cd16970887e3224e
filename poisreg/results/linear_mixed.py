"""The result of `lmer`."""

import numpy as np

from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.satterthwaite import variance_table
from poisreg.inference.selection import terms_to_drop
from poisreg.models.linear_mixed import LinearMixedModel
from poisreg.report import headings
from poisreg.report.printouts import Table
from poisreg.results.call import formula_text
from poisreg.results.deviance_tables import read_anova_type
from poisreg.results.fit import Fit
from poisreg.results.guards import guarded
from poisreg.results.mixed import MixedFit


class LmerFit(MixedFit):
    """A linear mixed model, as `lmer` returns it.

    The `loglik`, `aic` and `bic` of a REML fit are REML's. Tests and profiles refit it by maximum likelihood.

    Examples:
        >>> from poisreg import datasets, lmer
        >>> fit = lmer("Reaction ~ Days + (Days | Subject)", datasets.load("sleepstudy"))
        >>> fit.summary().coefficients["df"].round(1).tolist()
        [17.0, 17.0]
    """

    _model: LinearMixedModel
    _residual_types = ("response", "deviance", "pearson", "working", "quantile")

    def _prediction_types(self) -> tuple[str, ...]:
        return ("response", "link", "terms")

    def _figures(self) -> dict[str, float]:
        return super()._figures() | {"sigma": self.sigma}

    @property
    @guarded
    def sigma(self) -> float:
        """The residual standard deviation: that of a row about its group's mean.

        Examples:
            >>> from poisreg import datasets, lmer
            >>> round(lmer("Reaction ~ Days + (Days | Subject)", datasets.load("sleepstudy")).sigma, 2)
            25.59
        """
        return float(np.sqrt(self._model.dispersion))

    @guarded
    def anova(
        self,
        *,
        type: int | str = 3,
        test: object = None,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> Table:
        """F tests of the fixed terms with Satterthwaite's degrees of freedom, as R's package lmerTest gives them.

        Args:
            type: 3 tests each term after all others, with equal weights for the levels of any factor that it
                interacts with. 2 tests it after all that do not contain it, and 1 after those before it.
            test: "F" (the default), or "LRT" or "Wald" for the tables of `Fit.anova`.
            dispersion, vcov, cluster, data: As in `summary`. A mixed model takes only a matrix as `vcov`.

        Returns:
            A table with one row for each term.

        Examples:
            >>> from poisreg import datasets, lmer
            >>> fit = lmer("Reaction ~ Days + (Days | Subject)", datasets.load("sleepstudy"))
            >>> fit.anova().table[["NumDF", "DenDF", "F value"]].round(2)
                  NumDF  DenDF  F value
            Days    1.0   17.0    45.85
        """
        errors = ErrorChoice(dispersion, vcov, cluster, data)
        if errors.is_robust or test not in (None, "F"):
            return Fit.anova(self, type=type, test=test, dispersion=dispersion, vcov=vcov, cluster=cluster, data=data)
        anova_type = read_anova_type(type)
        table = variance_table(self._model, chosen_covariance(self._model, errors), anova_type)
        return Table(table, [f"Type {'I' * anova_type} Analysis of Variance Table with Satterthwaite's method"])

    @guarded
    def drop1(
        self,
        scope: object = None,
        test: object = None,
        k: float = 2,
        *,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> Table:
        """Test each fixed term that no other term contains.

        Args:
            scope, k: As in `Fit.drop1`.
            test: "F" gives Satterthwaite's tests, as R's package lmerTest does. The tables for "LRT" and for no test
                are lme4's, from fits by maximum likelihood.
            dispersion, vcov, cluster, data: As in `anova`.

        Returns:
            A table with one row for each term.

        Examples:
            >>> from poisreg import datasets, lmer
            >>> fit = lmer("Reaction ~ Days + (Days | Subject)", datasets.load("sleepstudy"))
            >>> fit.drop1(test="F").table["F value"].round(2).tolist()
            [45.85]
        """
        errors = ErrorChoice(dispersion, vcov, cluster, data)
        if errors.is_robust or test != "F":
            return Fit.drop1(self, scope, test, k, dispersion=dispersion, vcov=vcov, cluster=cluster, data=data)
        table = variance_table(self._model, chosen_covariance(self._model, errors), type=2)
        is_dropped = table.index.isin([term.label for term in terms_to_drop(self._model, scope)])
        heading = headings.single_terms("deletions using Satterthwaite's method:", formula_text(self._model))
        return Table(table[is_dropped], heading)
