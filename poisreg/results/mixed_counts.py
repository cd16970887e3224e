"""The results of `glmer` and `glmer_nb`, and of two-part and truncated models with random effects."""

from poisreg.results.counts import CountFit
from poisreg.results.mixed import MixedFit
from poisreg.results.two_part import TwoPartFit


class GlmerFit(MixedFit, CountFit):
    """A generalised linear mixed model, as `glmer` and `glmer_nb` return it.

    Examples:
        >>> from poisreg import datasets, glmer
        >>> fit = glmer("count ~ mined + (1 | site)", datasets.load("salamanders"), "poisson")
        >>> fit.rate_ratios()["estimate"].round(2).tolist()
        [0.22, 9.63]
    """

    _residual_types = ("deviance", "pearson", "response", "working", "quantile")

    def _prediction_types(self) -> tuple[str, ...]:
        return ("link", "response", "terms", "prob")


class MixedTwoPartFit(MixedFit, TwoPartFit):
    """A zero-inflated, hurdle or zero-truncated model with random effects.

    Examples:
        >>> from poisreg import datasets, hurdle
        >>> hurdle("count ~ mined + (1 | site)", datasets.load("salamanders")).varcorr().table["grp"].tolist()
        ['count_site', 'zero_site']
    """
