"""Adaptive Gauss-Hermite quadrature, for a model with a single random effect (Liu and Pierce, 1994).

The integral is then a product of one for each group. Each is summed over nodes that are centred at the group's mode
and spaced by its curvature. With one node, that is the Laplace approximation.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.groupings import added
from poisreg.engine.laplace.approximation import Approximation, Laplace
from poisreg.engine.laplace.modes import Modes
from poisreg.engine.laplace.row_likelihoods import Variances
from poisreg.engine.problem import Likelihood
from poisreg.predictors import Etas, Predictor

MOST_NODES = 100  # as in lme4; 25 give all the printed digits on nearly any data


@dataclass(eq=False)
class Quadrature(Laplace):
    node_count: int
    row_by_row: Likelihood  # the same likelihood, in a form that gives each row's share
    rows: Block

    def around(self, modes: Modes) -> Approximation:
        fixed = modes.fixed
        [groups] = self.design.pattern.groups
        sd = modes.lambdas[0].item()
        mode = modes.trial.u
        [curvatures] = modes.cholesky.factor.values()  # H is diagonal
        spacing = 1 / np.sqrt(curvatures.ravel())
        standard_nodes, weights = special.roots_hermitenorm(self.node_count)
        nodes = mode + np.outer(standard_nodes, spacing)  # nodes x groups

        def eta_at(u: Floats) -> Etas:
            return added(fixed, self.design.times(sd * u))

        def log_integrand(u: Floats) -> Floats:
            # Under a restricted link an outer node may give no valid mean, and then has no probability.
            logliks = -groups.sums(self.row_by_row.row_objectives(self.rows, eta_at(u))) / 2
            return np.where(np.isnan(logliks), -np.inf, logliks) - u * u / 2

        log_weights = np.log(weights / weights.sum()) + standard_nodes**2 / 2
        log_terms = np.array([log_integrand(u) for u in nodes]) - log_integrand(mode) + log_weights[:, None]
        log_ratios = special.logsumexp(log_terms, axis=0)  # of each group's integral to its Laplace approximation
        shares = np.exp(log_terms - log_ratios)

        # The derivatives are expectations over the nodes, each of which moves with the mode and the spacing.
        mean_scores = {name: np.zeros(len(groups.codes)) for name in fixed}
        by_sd = 0.0
        pull = np.zeros(groups.size)  # the derivative of each group's log integral by its mode
        stretch = np.ones(groups.size)  # and that by the log of its spacing
        for u, share in zip(nodes, shares, strict=True):
            scores = self._scores(eta_at(np.where(share > 0, u, mode)))
            score_sums = self.design.transposed_times(scores)
            slope = sd * score_sums - u  # of the log integrand
            for name, total in mean_scores.items():
                total += groups.spread(share) * scores[name]
            by_sd += (share * score_sums).dot(u)
            pull += share * slope
            stretch += share * slope * (u - mode)

        # Laplace's derivatives have the scores at the modes, which give way to their expectations.
        approximation = self._expanded(modes, stretch, pull)
        approximation.value -= log_ratios.sum()
        for name, total in mean_scores.items():
            approximation.by_fixed[name] += approximation.scores[name] - total
        approximation.by_lambdas[0] += modes.score_sums.dot(mode) - by_sd
        return approximation

    def _scores(self, eta: Etas) -> dict[Predictor, Floats]:
        """By every predictor."""
        rows = self.likelihood.at(eta)
        if rows.scores.keys() == eta.keys():
            return rows.scores
        no_variances: Variances = {("mean", "mean"): np.zeros(1)}  # the scores do not depend on them
        return rows.completed(no_variances).scores
