"""The Laplace approximation to the integral over the random effects, and its gradient.

Write A = Z Lambda. The modes u maximise loglik(fixed + Au) - |u|^2 / 2. With each row's score s and observed
information W there, the curvature is H = I + A'WA, and minus the log of the integral is about

    F = -loglik + |u|^2 / 2 + log|H| / 2

The modes move with the parameters. That leaves the first two terms as they are, since the modes maximise them, but
it changes W and so log|H|. With each row's variance h = a' H^-1 a, the chain rule gives

    t = h (dW / d eta) / 2        v = H^-1 A't        r = t - WAv - s
    dF / d fixed = r              dF / d Lambda = Z'r u' + Z's v' + Z'WZ Lambda H^-1
"""

from dataclasses import dataclass, field

from poisreg.arrays import Floats
from poisreg.engine.laplace.modes import Expansion, Modes, ModeSearch, weighted
from poisreg.engine.laplace.pattern import CellMatrix, sandwiched
from poisreg.engine.laplace.random_design import RandomDesign, log_determinant_slopes
from poisreg.engine.laplace.row_likelihoods import RowLikelihood
from poisreg.predictors import Etas


@dataclass(eq=False, slots=True, kw_only=True)
class Approximation(Expansion):
    """F, which is its `value`, and the derivatives of F at one value of the parameters."""

    by_fixed: Etas  # dF by each row's fixed part of each predictor
    by_lambdas: list[Floats]
    inverse: CellMatrix  # of H


@dataclass(eq=False)
class Laplace:
    """The integral over u, for any fixed predictors and Lambdas."""

    design: RandomDesign
    likelihood: RowLikelihood
    is_levelled: bool = field(default=False, kw_only=True)  # see `Cholesky`

    def at(
        self, fixed: Etas, lambdas: list[Floats], near: Approximation | None, tolerance: float
    ) -> Approximation | None:
        """None means that no modes were found. `near` gives them a start, and `tolerance` is for their decrement."""
        modes = ModeSearch(self.design, self.likelihood, fixed, lambdas).run(near, tolerance)
        return None if modes is None else self.around(modes)

    def around(self, modes: Modes) -> Approximation:
        return self._expanded(modes, stretch=None, pull=0.0)

    def _expanded(self, modes: Modes, stretch: Floats | None, pull: Floats | float) -> Approximation:
        """Under quadrature, F depends `stretch` times as much on each group's log(H), and by -`pull` on its mode."""
        design = self.design
        lambdas = modes.lambdas
        trial = modes.trial
        cholesky = modes.cholesky
        cholesky.is_levelled = self.is_levelled
        inverse = cholesky.inverse_on_pattern()
        stretched: CellMatrix = inverse
        if stretch is not None:
            stretched = {pair: stretch * blocks for pair, blocks in inverse.items()}

        h = design.row_variances(sandwiched(lambdas, stretched))
        scores, information, t = trial.rows.completed(h)
        # Taking off the step that is left gives the scores of the exact modes. Large counts would magnify the error.
        v = cholesky.solve(design.scaled_sums(lambdas, t) - pull) - modes.step
        moves = design.scaled_times(lambdas, v)
        r: Etas = {name: t[name] - weighted(information, name, moves) - scores[name] for name in modes.fixed}

        by_lambdas = log_determinant_slopes(lambdas, modes.cross, stretched)
        design.pattern.add_outer_products(by_lambdas, design.transposed_times(r), trial.u)
        design.pattern.add_outer_products(by_lambdas, modes.score_sums, v)

        change_by_last_step = modes.gradient.dot(v + modes.step / 2)
        return Approximation(
            value=trial.penalised + cholesky.log_determinant / 2 + change_by_last_step,
            by_fixed=r,
            by_lambdas=by_lambdas,
            fixed=modes.fixed,
            lambdas=lambdas,
            u=trial.u,
            scores=scores,
            information=information,
            cross=modes.cross,
            cholesky=cholesky,
            inverse=inverse,
        )
