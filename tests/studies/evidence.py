"""A model's likelihood and information, from R's design matrix and textbook formulas. Nothing is poisreg's."""

import re

import numpy as np
from scipy import optimize, special, stats

_MEANS = {
    "log": np.exp,
    "identity": lambda eta: eta,
    "sqrt": lambda eta: np.where(eta > -1e-9, eta**2, np.nan),
    "inverse": lambda eta: 1 / eta,
    "1/mu^2": lambda eta: eta**-0.5,
    "tweedie(2.5)": lambda eta: eta ** (-1 / 1.5),
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
    "cauchit": lambda eta: np.arctan2(1, -eta) / np.pi,
}
# The variance's power of the mean, by the first of these found in the family's code.
_POWERS = {"inverse_gaussian": 3, "gaussian": 0, "Gamma": 2, '"mu^2"': 2, "tweedie(1.5": 1.5, "tweedie(2.5": 2.5}
_FAR_COUNT = 100.0  # a log mean as good as infinite, at which a truncated count is not yet 0 / 0
_ROUNDING = 1e-9  # a maximum on a boundary may overstep it by this


def _power_deviance(y, mu, power):
    if power == 0:
        return (y - mu) ** 2
    if power == 1:
        return 2 * special.kl_div(y, mu)
    if power == 2:
        return 2 * (y / mu - 1 - np.log(y / mu))
    a, b = 1 - power, 2 - power
    return np.where(mu >= 0, 2 * (y**b / (a * b) - y * mu**a / a + mu**b / b), np.nan)


def _log_count(y, mu, theta):
    if theta > 1e15:
        return special.xlogy(y, mu) - mu - special.gammaln(y + 1)
    # As a product, which stays exact for a huge theta.
    rising = np.append(0, np.cumsum(np.log1p(np.arange(y.max()) / theta)))[y.astype(int)]
    return rising + special.xlogy(y, mu) - special.gammaln(y + 1) - (y + theta) * np.log1p(mu / theta)


class Evidence:
    def __init__(self, call, design):
        self.function, self.options = call.function, call.options
        self.family = call.options.get("family", "gaussian" if call.function == "lm" else "")
        self.matrices = [np.array(matrix, dtype=float) for matrix in design["matrices"]]
        self.y, self.w, self.offset = (np.array(design[name], dtype=float) for name in ("y", "w", "offset"))
        self.trials = np.array(design["trials"], dtype=float)
        self.has_intercept = "~ 0 +" not in call.formula
        named = re.search('"(.*?)"', self.family)
        self.link = call.options.get("link") or (
            named[1] if named else {"gaussian": "identity", "poisson()": "log"}.get(self.family, self.family)
        )
        self.is_proportion = bool(re.search(r"^(quasi)?binomial|1-mu", self.family))
        self.power = next((power for name, power in _POWERS.items() if name in self.family), 1)
        self.has_theta = call.function == "glm_nb" or call.options.get("dist") == "negbin"
        self.fixed_theta = 2.0 if self.family.startswith("negative_binomial(2") else np.inf
        self.pins = [np.zeros(len(self.y)) for _ in self.matrices]  # by part, -1 or 1 for a row at its limit

    def predictors(self, parameters):
        first, *second = self.matrices
        count, rest = parameters[: first.shape[1]], parameters[first.shape[1] :]
        etas = [first @ count + self.offset, *(matrix @ rest[: matrix.shape[1]] for matrix in second)]
        far = [_FAR_COUNT if second or self.link == "log" else np.inf, np.inf]
        return [np.where(pins, pins * end, eta) for eta, pins, end in zip(etas, self.pins, far, strict=False)]

    def means(self, eta):
        return _MEANS[self.link](eta)

    def objective(self, parameters):
        """The deviance, or else -2 log-likelihood; inf where invalid. log(theta) is the last parameter."""
        theta = np.exp(parameters[-1]) if self.has_theta else None
        etas = self.predictors(parameters)
        if len(etas) == 2:
            rows = -2 * self._two_part(np.exp(etas[0]), self.means(etas[1]), theta)
        else:
            mu = self.means(etas[0])
            mu = np.where(np.abs(mu - self.y) < _ROUNDING, self.y, mu)
            if theta is None:
                rows = self._deviances(mu, self.fixed_theta)
            else:
                rows = np.where(mu >= 0, -2 * _log_count(self.y, mu, theta), np.nan)
            rows = np.where((mu == self.y) & (theta is None), 0, rows)
        return float(np.nan_to_num(self.w @ rows, nan=np.inf, posinf=np.inf))

    def _deviances(self, mu, theta):
        y = self.y
        if self.is_proportion:
            return 2 * (special.kl_div(y, mu) + special.kl_div(1 - y, 1 - mu))
        if theta < np.inf:
            halves = special.xlogy(y, y / mu) - (y + theta) * np.log1p((y - mu) / (mu + theta))
            return np.where(mu >= 0, 2 * halves, np.inf)
        return _power_deviance(y, mu, self.power)

    def _theta(self, parameters):
        return np.exp(parameters[-1]) if self.has_theta else self.fixed_theta

    def _deviance_at(self, mu, theta):
        rows = np.where(np.abs(mu - self.y) < _ROUNDING, 0, self._deviances(mu, theta))
        return float(np.nan_to_num(self.w @ rows, nan=np.inf, posinf=np.inf))

    def deviance(self, parameters):
        """Of a model with one part; for `glm_nb`, at the given theta."""
        return self._deviance_at(self.means(self.predictors(parameters)[0]), self._theta(parameters))

    def null_deviance(self, parameters):
        """Of the intercept and the offset alone; inf where their means are invalid."""
        theta = self._theta(parameters)
        offset = self.offset + np.zeros(len(self.y))
        if not self.has_intercept:
            return self._deviance_at(self.means(offset), theta)
        if not offset.any():
            return self._deviance_at(np.average(self.y, weights=self.w) + offset, theta)

        def deviance(intercept):
            return self._deviance_at(self.means(intercept + offset), theta)

        # Under some links the valid intercepts end where the smallest or largest offset is cancelled.
        distances = np.geomspace(1e-12, 1e3, 300)
        grid = np.unique([sign * distances - end for sign in (-1, 1) for end in (offset.min(), offset.max())])
        best = np.argmin([deviance(intercept) for intercept in grid])
        bounds = grid[max(best - 2, 0)], grid[min(best + 2, len(grid) - 1)]
        search = optimize.minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-14})
        return min(search.fun, deviance(grid[best]))

    def loglik(self, parameters):
        """By R's conventions, which take a scale parameter from the deviance. A quasi family has none."""
        if self.function not in ("glm", "lm"):
            return -self.objective(parameters) / 2
        y = self.y
        w = self.w
        deviance = self.deviance(parameters)
        name = self.family.partition("(")[0]
        if name in ("poisson", "negative_binomial"):
            return w @ _log_count(y, y, self.fixed_theta) - deviance / 2
        if name == "binomial":
            return (w / self.trials) @ stats.binom.logpmf(np.rint(y * self.trials), self.trials, y) - deviance / 2
        if name == "gaussian":
            return (np.log(w).sum() - len(y) * (np.log(2 * np.pi * deviance / len(y)) + 1)) / 2
        scale = deviance / w.sum()
        if name == "Gamma":
            return w @ stats.gamma.logpdf(y, 1 / scale, scale=scale * self.means(self.predictors(parameters)[0]))
        if name == "inverse_gaussian":
            return -(w.sum() * (np.log(2 * np.pi * scale) + 1) + 3 * w @ np.log(y)) / 2
        return np.nan

    def dispersion(self, parameters, free):
        """Pearson's estimate from the rows short of their limits, or 1 where the family fixes it."""
        if self.function not in ("glm", "lm") or self.family.partition("(")[0] in ("poisson", "binomial"):
            return 1.0
        rows = self.pins[0] == 0
        mu = self.means(self.predictors(parameters)[0])
        squares = self.w * (self.y - mu) ** 2 / self._variances(mu, self.fixed_theta)
        df = rows.sum() - free.sum()
        return squares[rows].sum() / df if df else np.nan

    def _variances(self, mu, theta):
        return mu * (1 - mu) if self.is_proportion else mu**self.power + mu**2 / theta

    def _two_part(self, mu, chance, theta):
        theta = {"poisson": np.inf, "geometric": 1.0}.get(self.options["dist"], theta)
        own, zero = _log_count(self.y, mu, theta), _log_count(0 * self.y, mu, theta)
        if self.function == "zeroinfl":
            return np.where(self.y == 0, np.log(chance + (1 - chance) * np.exp(zero)), np.log1p(-chance) + own)
        return np.where(self.y == 0, np.log1p(-chance), np.log(chance) + own - np.log(-np.expm1(zero)))

    def gain_from(self, parameters, free):
        """How far a general optimiser lowers the objective from here."""

        def objective(values):
            moved = parameters.copy()
            moved[free] = values
            return self.objective(moved)

        start = parameters[free]
        if not len(start):
            return 0.0
        simplex = np.vstack([start, start + np.diag(1e-2 * np.abs(start) + 1e-6)])
        options = {"maxfev": 40 * len(start), "initial_simplex": simplex, "xatol": 0, "fatol": 0}
        return objective(start) - optimize.minimize(objective, start, method="Nelder-Mead", options=options).fun

    def lowest_with_one_held(self, parameters, held):
        """The least objective that a general optimiser reaches from here, with one parameter left as it is."""

        def objective(others):
            return min(self.objective(np.insert(others, held, parameters[held])), 1e10)

        return optimize.minimize(objective, np.delete(parameters, held), method="BFGS").fun

    def errors(self, parameters, free):
        """The standard errors of the parameters among `free`, and NaN for the others."""
        found, is_two_part = np.full(len(parameters), np.nan), len(self.matrices) == 2
        if is_two_part:
            # Differences along the first pass's principal axes lose no digits to correlation.
            steps = 1e-3 * np.eye(len(parameters))[free]
            for _ in range(2):
                spectrum, vectors = np.linalg.eigh(self._curvature(parameters, steps))
                root = (vectors / np.sqrt(np.abs(spectrum))).T @ steps
                steps = root * np.minimum(1e-2, 2e-3 / np.abs(root).max(axis=1, keepdims=True))
            found[free] = np.linalg.norm(root, axis=0)[free]
        else:
            columns = np.flatnonzero(free[: self.matrices[0].shape[1]])
            found[columns] = self._expected_errors(parameters, columns)
        return found

    def _curvature(self, parameters, steps):
        def second(a, b):
            return sum(i * j * self.objective(parameters + i * a + j * b) for i in (1, -1) for j in (1, -1)) / 8

        # eigh reads only the lower triangle.
        return np.array([[second(a, b) if k <= j else 0 for k, b in enumerate(steps)] for j, a in enumerate(steps)])

    def _expected_errors(self, parameters, columns):
        """At a dispersion of 1."""
        rows, mean = self.pins[0] == 0, self.means
        eta = self.predictors(parameters)[0][rows]
        mu, step = mean(eta), 1e-6 * np.abs(eta) + 1e-9
        variance = self._variances(mu, self._theta(parameters))
        weights = self.w[rows] * ((mean(eta + step) - mean(eta - step)) / (2 * step)) ** 2 / variance
        weighted = np.sqrt(np.nan_to_num(weights))[:, None] * self.matrices[0][rows][:, columns]
        return np.linalg.norm(np.linalg.pinv(weighted), axis=1)
