"""The hurdle distribution (Mullahy, 1986)."""

from dataclasses import dataclass

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.families.distribution import Recession, StartingGlm
from poisreg.families.truncated import ZeroTruncated
from poisreg.families.two_part import TwoPart
from poisreg.predictors import Derivatives, Etas, Predictor


@dataclass(frozen=True)
class Hurdle(TwoPart):
    """Zero with chance 1 - p, and else a zero-truncated count. As in pscl, the zero predictor gives p."""

    is_hurdle = True
    is_truncated = True

    @property
    def name(self) -> str:
        return f"hurdle {self.count.name}"

    @property
    def count_part(self) -> ZeroTruncated:
        return ZeroTruncated(self.count)

    def headings(self) -> dict[Predictor, str]:
        return {
            "mean": f"Count model coefficients (truncated {self.count.name} with {self.count.link} link):",
            "zero": f"Zero hurdle model coefficients (binomial with {self.zero_link} link):",
        }

    def shares(self, eta: Etas) -> tuple[Floats, Floats]:
        passes, fails = self.zero_link.mean_and_complement(eta["zero"])
        return fails, passes

    def derivatives(self, y: Floats, eta: Etas) -> Derivatives:
        """The likelihood is a product: a binary model of all rows, and a truncated one of the positive rows."""
        is_positive = y > 0
        count = self.count_part.derivatives(np.maximum(y, 1), eta)
        count_weights = is_positive.astype(float)  # a zero says nothing of the count part
        scores = {name: count_weights * score for name, score in count.scores.items()}
        information = {pair: count_weights * entry for pair, entry in count.information.items()}
        for name in count.scores:
            information["zero", name] = np.zeros_like(count.loglik)

        fails, passes = self.shares(eta)
        slope = self.zero_link.mu_eta(eta["zero"], passes)
        scores["zero"] = np.where(is_positive, slope / passes, -slope / fails)
        link_term = self.zero_link.log_mu_eta_derivative(eta["zero"], passes)
        information["zero", "zero"] = scores["zero"] * (scores["zero"] - link_term)
        loglik = np.where(is_positive, np.log(passes) + count.loglik, np.log(fails))
        return Derivatives(loglik, scores, information)

    def recessions(self, y: Floats) -> dict[Predictor, Recession]:
        return self.count_part.recessions(y) | {"zero": Recession(may_fall=y == 0, may_rise=y > 0)}

    def informative_rows(self, y: Floats, predictor: Predictor) -> Mask:
        return np.ones(len(y), bool) if predictor == "zero" else y > 0

    def starting_glms(self) -> dict[Predictor, StartingGlm]:
        return {
            "mean": StartingGlm(response=lambda y: y, rows=lambda y: y > 0),
            "zero": StartingGlm(response=lambda y: (y > 0).astype(float)),
        }
