"""The negative binomial GLM, with theta estimated together with the coefficients."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.engine.likelihoods import CountLikelihood
from poisreg.engine.maximise import with_reported_errors
from poisreg.engine.problem import Problem, RowTerms
from poisreg.engine.solution import Solution
from poisreg.families.distribution import Distribution
from poisreg.families.family import Family
from poisreg.families.glm_families import negative_binomial
from poisreg.models.counts import CountModel
from poisreg.models.glm_statistics import GlmStatistics
from poisreg.models.model import ResidualType
from poisreg.predictors import Etas


class NegativeBinomialLikelihood(CountLikelihood):
    """As in MASS, the coefficients' errors are those of the GLM at theta, and theta's come from its own curvature.

    That loses nothing, since the expected information between the coefficients and theta is zero.
    """

    def expected_terms(self, block: Block, eta: Etas) -> RowTerms:
        terms = self.observed_terms(block, eta)
        count = self.distribution.count
        mu = count.mean(eta)
        mu_eta = count.link.mu_eta(eta["mean"], mu)
        terms.information["mean", "mean"] = block.weighted(mu_eta * (mu_eta / count.variance(mu, eta)))
        terms.information["dispersion", "mean"] = np.zeros(len(block))
        return terms

    def reported_terms(self, block: Block, eta: Etas) -> RowTerms:
        return self.expected_terms(block, eta)


@dataclass(eq=False)
class NegativeBinomialModel(CountModel):
    """Tests and profiles estimate theta anew. Residuals, leverages and the deviance are those of the GLM at theta."""

    @staticmethod
    def _likelihood_of(distribution: Distribution) -> CountLikelihood:
        return NegativeBinomialLikelihood(distribution)

    @staticmethod
    def _with_reported_errors(problem: Problem, solution: Solution) -> Solution:
        return with_reported_errors(problem, solution)

    @cached_property
    def family(self) -> Family:
        """At the estimated theta, which leaves no dispersion to estimate."""
        assert self.parameters.shape
        family = negative_binomial(self.parameters.shape.value, self.distribution.count.link)
        return replace(family, estimates_dispersion=False, has_default_test=True)

    @cached_property
    def glm(self) -> GlmStatistics:
        return GlmStatistics(self.frame, self.problem, self.family, self.solution, self.df, self.control)

    @property
    def _df_used(self) -> int:
        return self.parameters.rank  # MASS does not count theta

    def residuals(self, block: Block, kind: ResidualType) -> Floats:
        return self.glm.residuals(block, kind)
