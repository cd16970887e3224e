"""The zero-inflated distribution (Lambert, 1992)."""

from dataclasses import dataclass

import numpy as np

from poisreg.arrays import Floats
from poisreg.families.distribution import Distribution, Recession, StartingGlm
from poisreg.families.two_part import TwoPart, with_finite_mean
from poisreg.predictors import Derivatives, Etas, Predictor

_NEARLY_CERTAIN = 1e-3  # how far from 1 a probability may be for one part alone to explain a zero


@dataclass(frozen=True)
class ZeroInflated(TwoPart):
    """P(Y = y) = p [y = 0] + (1 - p) f(y). As in pscl, the zero predictor gives p, the chance of an excess zero."""

    is_inflated = True
    has_several_maxima = True

    @property
    def name(self) -> str:
        return f"zero-inflated {self.count.name}"

    @property
    def count_part(self) -> Distribution:
        return self.count

    def headings(self) -> dict[Predictor, str]:
        return {
            "mean": f"Count model coefficients ({self.count.name} with {self.count.link} link):",
            "zero": f"Zero-inflation model coefficients (binomial with {self.zero_link} link):",
        }

    def shares(self, eta: Etas) -> tuple[Floats, Floats]:
        return self.zero_link.mean_and_complement(eta["zero"])

    def derivatives(self, y: Floats, eta: Etas) -> Derivatives:
        is_zero = y == 0
        excess, drawn = self.shares(eta)
        count = self.count.derivatives(y, with_finite_mean(eta))

        # A positive count's f(y) may underflow, so it is taken out as a factor: there `f` is 1.
        f = np.exp(np.where(is_zero, count.loglik, 0.0))
        zero_indicator = is_zero.astype(float)  # [y = 0]
        probability = excess * zero_indicator + drawn * f
        loglik = np.log(probability) + np.where(is_zero, 0.0, count.loglik)

        # The count part's derivatives are weighted by the chance that the row came from it.
        from_count = drawn * f / probability
        scores = {name: from_count * score for name, score in count.scores.items()}
        information = {
            (a, b): from_count * count.information[a, b] - (1 - from_count) * scores[a] * count.scores[b]
            for a, b in count.information
        }

        excess_slope = self.zero_link.mu_eta(eta["zero"], excess) / probability
        # Where f(0) rounds to 1, 1 - f(0) is minus its log. A score of 0 would stop the zero part short of its limit.
        scores["zero"] = excess_slope * np.where(is_zero & (f == 1), -count.loglik, zero_indicator - f)
        # Where either part alone explains a zero, only their product counts and the information is singular.
        # Without the cross term, which is then negligible, both parts run steadily to their limits.
        needs_cross_term = is_zero & ((drawn > _NEARLY_CERTAIN) | (count.loglik < -_NEARLY_CERTAIN))
        cross_factor = np.where(needs_cross_term, excess_slope * f / probability, 0.0)
        for name, score in count.scores.items():
            information["zero", name] = cross_factor * score
        link_term = self.zero_link.log_mu_eta_derivative(eta["zero"], excess)
        information["zero", "zero"] = scores["zero"] * (scores["zero"] - link_term)
        return Derivatives(loglik, scores, information)

    def recessions(self, y: Floats) -> dict[Predictor, Recession]:
        is_zero = y == 0
        return {
            # A zero can always be put down to inflation, however large the mean of its count.
            "mean": Recession(may_fall=is_zero, may_rise=is_zero),
            "zero": Recession(may_fall=np.ones(len(y), bool), may_rise=is_zero),
        }

    def starting_glms(self) -> dict[Predictor, StartingGlm]:
        return super().starting_glms() | {"zero": StartingGlm(response=lambda y: (y == 0).astype(float))}
