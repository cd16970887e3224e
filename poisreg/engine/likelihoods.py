"""The two kinds of likelihood: that of a GLM family, and that of a distribution of counts."""

from dataclasses import dataclass

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.engine.irls import deviance, fisher_terms
from poisreg.engine.problem import Likelihood, RowTerms, weighted_sum
from poisreg.errors import ArgumentError
from poisreg.families.distribution import Distribution, Recession
from poisreg.families.family import Family
from poisreg.families.glm_families import family_of
from poisreg.families.links import Link
from poisreg.predictors import Etas, Pair, Predictor, pairs

_NEGLIGIBLE_TAIL = 1e-12  # it then changes no printed digit
_MOST_COUNTS = 100_000  # each takes a pass over the rows


@dataclass
class GlmLikelihood(Likelihood):
    """Its objective is the deviance."""

    family: Family

    @property
    def is_canonical(self) -> bool:
        return self.family.is_canonical

    def objective(self, block: Block, eta: Etas) -> float:
        y, _ = block.rates_and_weights()
        residuals = self.family.variance_function.residuals(y, eta["mean"], self.family.link)
        return deviance(self.family, block, eta["mean"], residuals)

    def loglik(self, block: Block, eta: Etas) -> float:
        assert self.family.density
        mu = block.exposed(self.family.link.linkinv(eta["mean"]))
        return float(self.family.density.loglik(block.y, mu, block.row_weights(), block.trials, 1.0).sum())

    def row_objectives(self, block: Block, eta: Etas) -> Floats:
        y, weights = block.rates_and_weights()
        variance_function = self.family.variance_function
        deviances = 2 * variance_function.half_deviance(
            y, variance_function.residuals(y, eta["mean"], self.family.link)
        )
        return deviances if weights is None else weights * deviances

    def expected_terms(self, block: Block, eta: Etas) -> RowTerms:
        return fisher_terms(self.family, block, eta)

    def reported_terms(self, block: Block, eta: Etas) -> RowTerms:
        """As in R, a GLM's errors come from the expected information."""
        return self.expected_terms(block, eta)

    def observed_terms(self, block: Block, eta: Etas) -> RowTerms:
        """The observed information is the expected, less the score times the derivative of log(mu_eta / V(mu))."""
        family = self.family
        terms = fisher_terms(family, block, eta)
        if family.is_canonical:
            return terms
        link = family.link
        mu, complement = link.mean_and_complement(eta["mean"])
        variance = mu * complement if family.is_proportion else family.variance_function(mu)
        log_variance_derivative = family.variance_function.derivative(mu) * (link.mu_eta(eta["mean"], mu) / variance)
        derivative = link.log_mu_eta_derivative(eta["mean"], mu) - log_variance_derivative
        terms.information["mean", "mean"] -= terms.scores["mean"] * derivative
        return terms

    def recessions(self, y: Floats) -> dict[Predictor, Recession]:
        return {"mean": Recession(*self.family.link.best_at_infinity(y))} if self.family.may_separate else {}

    def informative_rows(self, block: Block, predictor: Predictor) -> Mask:
        return block.row_weights() > 0


class CountLikelihood(Likelihood):
    """Its objective is -2 times the log-likelihood."""

    def __init__(self, distribution: Distribution) -> None:
        self.distribution = distribution
        self.family = family_of(distribution)

    def _objective_of(self, loglik: Floats, block: Block, eta: Etas) -> float:
        return -2 * weighted_sum(loglik, block.weights) if self.family.is_valid(eta["mean"]) else np.inf

    def objective(self, block: Block, eta: Etas) -> float:
        return self._objective_of(self.distribution.log_probability(block.y, eta), block, eta)

    def row_objectives(self, block: Block, eta: Etas) -> Floats:
        return -2 * block.weighted(self.distribution.log_probability(block.y, eta))

    def observed_terms(self, block: Block, eta: Etas) -> RowTerms:
        loglik, scores, information = self.distribution.derivatives(block.y, eta)
        return RowTerms(
            self._objective_of(loglik, block, eta),
            {name: block.weighted(score) for name, score in scores.items()},
            {pair: block.weighted(entry) for pair, entry in information.items()},
        )

    def expected_terms(self, block: Block, eta: Etas) -> RowTerms:
        """The expected information is the variance of the score, summed over every count that has any probability."""
        highest = self.distribution.quantile(1 - _NEGLIGIBLE_TAIL, eta).max()
        if not highest < _MOST_COUNTS:
            raise ArgumentError('These counts are too large to sum over. Use kind="observed".')
        information: dict[Pair, Floats] = {pair: np.zeros(len(block)) for pair in pairs(self.distribution.predictors)}
        for count in np.arange(highest + 1):
            y = np.full(len(block), count)
            weights = block.weighted(np.exp(self.distribution.log_probability(y, eta)))
            scores = self.distribution.derivatives(y, eta).scores
            for a, b in information:
                information[a, b] += weights * scores[a] * scores[b]
        return self.observed_terms(block, eta)._replace(information=information)

    def recessions(self, y: Floats) -> dict[Predictor, Recession]:
        return self.distribution.recessions(y)

    @property
    def links_that_run_far(self) -> dict[Predictor, Link]:
        """With zero inflation, some rows set out for their limits late, and meanwhile the others go on and on."""
        links = self.distribution.links
        return {"mean": links["mean"], "zero": links["zero"]} if self.distribution.is_inflated else {}

    def informative_rows(self, block: Block, predictor: Predictor) -> Mask:
        return self.distribution.informative_rows(block.y, predictor)
