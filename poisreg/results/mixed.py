"""What every fit with random effects has: its variances, its groups' effects, and the choice of whom to predict for."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd
from numpy.typing import ArrayLike

from poisreg.diagnostics import simulation
from poisreg.diagnostics.mixed.panels import MixedPanels
from poisreg.diagnostics.simulation import Seed
from poisreg.errors import choose
from poisreg.formula.columns import INTERCEPT
from poisreg.models.mixed import MixedModel
from poisreg.results import random_tables
from poisreg.results.fit import Fit
from poisreg.results.group_choice import for_groups
from poisreg.results.guards import guarded, require_true_or_false
from poisreg.results.methods.meaning import Names
from poisreg.results.mixed_summary import MixedSummary, fit_text
from poisreg.results.random_tables import VarCorr
from poisreg.results.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class MixedFit(Fit):
    """A model with random effects. Its `coef`, and the tests and intervals of those, are for the fixed effects.

    Its fitted values and residuals use each group's own effects.

    Examples:
        >>> from poisreg import datasets, glmer
        >>> fit = glmer("count ~ mined + (1 | site)", datasets.load("salamanders"), "poisson")
        >>> isinstance(fit, MixedFit), round(fit.aic, 1)
        (True, 2215.7)
    """

    _model: MixedModel
    _summary_class: ClassVar[type[Summary]] = MixedSummary
    _panels_class = MixedPanels

    @guarded
    def _text(self) -> str:
        return fit_text(self._model, self.coef)

    def _figures(self) -> dict[str, float]:
        """With `sd_site` for a random intercept, `sd_site_x` for a slope, and `groups_site`."""
        model = self._model
        figures = super()._figures()
        for part in model.random_effects.components:
            group = random_tables.group_label(model, part.predictor, part.term.group_name)
            for name, sd in zip(part.effect_names, part.sds.tolist(), strict=True):
                figures[f"sd_{group}" if name == INTERCEPT else f"sd_{group}_{name}"] = sd
        return figures | {f"groups_{name}": count for name, count in random_tables.group_counts(model).items()}

    def _for_groups(self, random: object) -> Self:
        return type(self)(for_groups(self._model, random, "fitted"), self._call)

    @guarded
    def varcorr(self, conf_int: bool = False, level: float = 0.95) -> VarCorr:
        """The standard deviations and correlations of the random effects, as lme4's `VarCorr`.

        Args:
            conf_int: Add profile intervals. That of a standard deviation may reach down to 0.
            level: Their coverage.

        Returns:
            A table that prints as R's does, with its numbers in `table`.

        Examples:
            >>> from poisreg import datasets, glmer
            >>> glmer("count ~ mined + (1 | site)", datasets.load("salamanders"), "poisson").varcorr()
             Groups Name        Std.Dev.
             site   (Intercept) 0.57585
        """
        require_true_or_false(conf_int=conf_int)
        return random_tables.varcorr(self._model, conf_int, level)

    @guarded
    def ranef(self) -> pd.DataFrame:
        """Each group's effects: their conditional modes, which are shrunk towards 0.

        Returns:
            One row for each `group` variable, `term` and `level`, with the `estimate` and its conditional standard
            deviation as `std_error`.

        Examples:
            >>> from poisreg import datasets, glmer
            >>> fit = glmer("count ~ mined + (1 | site)", datasets.load("salamanders"), "poisson")
            >>> fit.ranef().head(2).round(2)
              group level         term  estimate  std_error
            0  site   R-1  (Intercept)      0.19       0.12
            1  site   R-2  (Intercept)      0.19       0.12
        """
        return random_tables.ranef(self._model)

    @guarded
    def plot_ranef(
        self,
        group: Names | None = None,
        term: Names | None = None,
        level: float = 0.95,
        *,
        exponentiate: bool = False,
        ax: object = None,
    ) -> "Figure | Axes":
        """A caterpillar plot of `ranef()`: the groups in the order of their effects, each with its interval.

        Where there is no room to name every group, they are ranked, and the highest and the lowest are named.

        Args:
            group, term: The groupings and the effects to show, as `ranef()` names them; by default all.
            level: The coverage of the intervals, which take the coefficients and the variances as known.
            exponentiate: Show exp(effect), such as a group's rate over that of a typical one, on a log axis.
            ax: One matplotlib Axes for each panel; by default those of a new figure.

        Returns:
            The Figure of several panels, or the Axes of one.

        Examples:
            >>> from poisreg import datasets, glmer
            >>> fit = glmer("count ~ mined + (1 | site)", datasets.load("salamanders"), "poisson")
            >>> fit.plot_ranef().get_title()
            '(Intercept) by site'
        """
        from poisreg import plots
        from poisreg.results.caterpillars import caterpillars

        require_true_or_false(exponentiate=exponentiate)
        panels = caterpillars(self._model, group, term, level)
        return plots.draw_caterpillars(ax, panels, f"{100 * level:g}% interval", exponentiate, self.formula)

    @property
    @guarded
    def is_singular(self) -> bool:
        """Whether a variance is 0, a correlation is -1 or 1, or some effects follow exactly from others.

        Examples:
            >>> from poisreg import datasets, glmer
            >>> glmer("count ~ mined + (1 | site)", datasets.load("salamanders"), "poisson").is_singular
            False
        """
        return self._model.random_effects.is_singular

    @guarded
    def predict(
        self,
        newdata: object = None,
        type: str | None = None,
        se_fit: bool = False,
        interval: str | None = None,
        level: float = 0.95,
        *,
        random: str = "fitted",
        at: object = None,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> Any:
        """Predictions for each row's own group, for a typical group, or for all groups together.

        Args:
            newdata, type, se_fit, interval, level, at: As in `Fit.predict`.
            random: "fitted" uses the effects of each row's group, which the fit must have seen. "zero" is for a
                group whose effects are 0, as R's `re.form = NA`. "average" is the mean over the population of
                groups, which under the log link is higher; its prediction interval is for a row in a new group.
                The last two need no group column.
            dispersion, vcov, cluster, data: As in `summary`. A mixed model takes only a matrix as `vcov`.

        Returns:
            As `Fit.predict`. The errors of "fitted" allow for the group's effects being estimated too.

        Examples:
            >>> from poisreg import datasets, glmer
            >>> fit = glmer("count ~ mined + (1 | site)", datasets.load("salamanders"), "poisson")
            >>> [round(fit.predict({"mined": "no"}, "response", random=how).item(), 2) for how in ("zero", "average")]
            [2.14, 2.52]
        """
        choice = "zero" if type == "terms" else random  # the terms are those of the fixed effects
        return Fit.predict(
            self._for_groups(choice), newdata, type, se_fit, interval, level,
            at=at, dispersion=dispersion, vcov=vcov, cluster=cluster, data=data,
        )  # fmt: skip

    @guarded
    def simulate(self, nsim: int = 1, seed: Seed = None, *, random: str = "new") -> pd.DataFrame:
        """Draw new responses from the fitted distribution.

        Args:
            nsim, seed: As in `Fit.simulate`.
            random: "new" draws every group's effects anew for each column, as lme4 does. "fitted" keeps them.

        Returns:
            A frame with one column for each draw.

        Examples:
            >>> from poisreg import datasets, glmer
            >>> fit = glmer("count ~ mined + (1 | site)", datasets.load("salamanders"), "poisson")
            >>> fit.simulate(2, seed=1).shape
            (644, 2)
        """
        has_new_groups = choose("random", random, ("new", "fitted")) == "new"
        return simulation.simulate(self._model, nsim, seed, has_new_groups)

    @guarded
    def information(self, beta: ArrayLike, kind: str = "observed") -> pd.DataFrame:
        """Minus the second derivatives of the log-likelihood by the fixed effects, at the fit's variances.

        Args:
            beta: The coefficients, as in `loglik_at`.
            kind: Only "observed", since a likelihood that is an integral has no expected information in closed form.

        Returns:
            A square frame with a row and a column for each coefficient.

        Examples:
            >>> from poisreg import datasets, glmer
            >>> fit = glmer("count ~ mined + (1 | site)", datasets.load("salamanders"), "poisson")
            >>> fit.information(fit.coef).shape
            (2, 2)
        """
        return Fit.information(self, beta, choose("kind", kind, ("observed",)))
