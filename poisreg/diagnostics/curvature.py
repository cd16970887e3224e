"""Whether a numeric predictor needs a curve where the model has a straight line.

Score tests of each predictor's square and cube pick the suspects in two passes. Since a score test is easily
fooled by a few rare events or by overdispersion, a suspect is then tried in an actual fit.
"""

from typing import NamedTuple

import numpy as np

from poisreg.design.block import Block
from poisreg.diagnostics.dispersion import is_overdispersed
from poisreg.diagnostics.repeats import Leverages, pearson_dispersion, repeats_of, sample_size
from poisreg.errors import PoisregError
from poisreg.formatting import format_number
from poisreg.inference.tails import f_tail
from poisreg.models.model import Model
from poisreg.models.parameters import Term
from poisreg.predictors import Pair, Predictor, entry

_LEVEL = 0.015  # for all predictors together
_SHARES_OF_LEVEL = {2: 0.75, 3: 0.25}  # by degree: most missed curves bend only once
_SCREENING_MARGIN = 5.0  # a suspect's score test may miss the level by this factor
_MOST_REFITS = 3
_ALREADY_IN_MODEL = 1e-4  # a power keeps less than this share of its variance beside the model's columns
_FAR_FROM_ZERO = 10.0  # in standard deviations; powers of such a predictor are nearly collinear unless centred


class Curve(NamedTuple):
    predictor: str
    degree: int
    change: str  # the argument of update() that adds the powers
    model: Model  # with the powers
    p_value: float


class _Suspect(NamedTuple):
    term: Term
    degree: int
    origin: float  # of the powers
    p_value: float


def straight_terms(model: Model) -> list[Term]:
    """The main effects of single numeric columns, leaving out further functions of a column that is already there."""
    kinds = model.frame.columns.kinds
    variables = model.frame.spec.formula.variables
    terms = []
    seen = set()
    for term in model.parameters.terms:
        if len(term.key) != 1 or len(term.columns) != 1 or kinds[term.key[0]].levels:
            continue
        columns = (term.predictor, frozenset(variables[term.key[0]].names()))
        if columns not in seen and model.parameters.is_regular[term.columns[0]]:
            terms.append(term)
        seen.add(columns)
    return terms


def missed_curve(model: Model, terms: list[Term]) -> Curve | None:
    """A curve that fits better than chance allows, with Bonferroni's allowance for the number of predictors."""
    levels = {degree: _LEVEL * share / len(terms) for degree, share in _SHARES_OF_LEVEL.items()}
    suspects = [
        suspect
        for suspect in _score_tests(model, terms)
        if suspect.p_value < _SCREENING_MARGIN * levels[suspect.degree]
    ]
    suspects.sort(key=lambda suspect: (suspect.degree, suspect.p_value))
    squares = [suspect for suspect in suspects if suspect.degree == 2][: _MOST_REFITS - 1]
    cubes = [suspect for suspect in suspects if suspect.degree == 3][:1]
    for suspect in squares + cubes:
        change = _formula_change(model, suspect)
        try:
            larger = model.fitted_to(model.frame.with_formula(model.frame.spec.formula.updated(change)))
        except PoisregError:
            continue  # some links leave the larger model no valid coefficients
        p_value = _compare(model, larger)
        if p_value < levels[suspect.degree]:
            return Curve(suspect.term.label, suspect.degree, change, larger, p_value)
    return None


def _score_tests(model: Model, terms: list[Term]) -> list[_Suspect]:
    """For each predictor, the test of its square, and that of its cube beside the square."""
    design = model.problem.design
    predictors = [term.predictor for term in terms]
    unit_vectors = np.zeros((design.size, len(terms)))
    unit_vectors[[term.columns[0] for term in terms], np.arange(len(terms))] = 1
    raw_columns = sum(design.expand(unit_vectors).values())

    def derivatives(block: Block) -> tuple[dict[Predictor, np.ndarray], dict[Pair, np.ndarray]]:
        etas = model.predictors(block)
        _, scores, information = model.problem.likelihood.reported_terms(block, etas)
        is_finite = {name: np.isfinite(eta) for name, eta in etas.items()}
        return (
            {name: np.where(is_finite[name], score, 0) for name, score in scores.items()},
            {(a, b): np.where(is_finite[a] & is_finite[b], entry(information, a, b), 0) for a in etas for b in etas},
        )

    def weighted_moments(block: Block) -> np.ndarray:
        curvatures = derivatives(block)[1]
        weights = np.array([np.abs(curvatures[a, a]) for a in predictors])
        values = block.times(raw_columns).T
        return np.array([weights.sum(axis=1), np.vecdot(weights, values), np.vecdot(weights, values**2)])

    total, first, second = model.frame.blocks.reduce(weighted_moments, width=len(terms))
    centres = first / total
    spreads = np.sqrt(np.maximum(second / total - centres**2, 0))

    def sums_of_powers(block: Block) -> list[object]:
        scores, curvatures = derivatives(block)
        standardised = ((block.times(raw_columns) - centres) / spreads).T
        sums: list[object] = []
        for values, a in zip(standardised, predictors, strict=True):
            square = values * values
            powers = np.array([square, square * values])
            crosses = [{b: block.transposed_times(power * curvatures[a, b]) for b in scores} for power in powers]
            sums.append([powers @ scores[a], (powers * curvatures[a, a]) @ powers.T, crosses])
        return sums

    size = sample_size(model)
    all_sums = model.frame.blocks.reduce(sums_of_powers, width=len(terms))
    pearson = pearson_dispersion(model) * size.df if model.family.estimates_dispersion else np.nan
    suspects = []
    for term, centre, spread, (scores, information, crosses) in zip(terms, centres, spreads, all_sums, strict=True):
        with_columns = np.array([design.score(sums) for sums in crosses])
        explained = np.array([model.solution.inverse.times(line) for line in with_columns]) @ with_columns.T
        origin = centre if abs(centre) > _FAR_FROM_ZERO * spread else 0.0
        for degree, statistic in _sequential_statistics(scores, information, information - explained).items():
            if model.family.estimates_dispersion:
                # The curve itself must not count as dispersion.
                scale = max(pearson - statistic, np.finfo(float).tiny) / max(size.df - 1, 1)
            else:
                scale = size.mean_weight
            suspects.append(_Suspect(term, degree, origin, float(f_tail(statistic / scale, 1, np.inf))))
    return suspects


def _sequential_statistics(scores: np.ndarray, information: np.ndarray, left: np.ndarray) -> dict[int, float]:
    """Score statistics by degree, from the information of the two powers before and after the model's columns."""
    statistics = {}
    cube_score = scores[1]
    cube_information = left[1, 1]
    if left[0, 0] > _ALREADY_IN_MODEL * information[0, 0]:
        statistics[2] = scores[0] ** 2 / left[0, 0]
        slope = left[0, 1] / left[0, 0]
        cube_score -= slope * scores[0]
        cube_information -= slope * left[0, 1]
    if cube_information > _ALREADY_IN_MODEL * information[1, 1]:
        statistics[3] = cube_score**2 / cube_information
    return statistics


def _formula_change(model: Model, suspect: _Suspect) -> str:
    base = suspect.term.key[0]
    if suspect.origin:
        base = f"({base} {'-' if suspect.origin > 0 else '+'} {format_number(abs(suspect.origin), 4)})"
    parts = dict.fromkeys(model.frame.columns.terms, ".")
    for power in range(2, suspect.degree + 1):
        parts[suspect.term.predictor] += f" + I({base}^{power})"
    return f". ~ {' | '.join(parts.values())}"


def _compare(model: Model, larger: Model) -> float:
    """The p-value of the likelihood ratio, scaled by the most cautious of the estimates of its variance."""
    df = larger.parameters.rank - model.parameters.rank
    size = sample_size(larger)
    if df < 1 or size.df < 1:
        return np.nan
    added = [
        column
        for column, name in zip(larger.parameters.coefficients, larger.parameters.names, strict=True)
        if name not in model.parameters.names
    ]
    robust_ratio, quadratic_ratio = _variance_ratios(larger, added[-1])
    scale = size.mean_weight
    df_scale = np.inf
    if larger.family.estimates_dispersion or not model.frame.has_counts or is_overdispersed(larger):
        scale = pearson_dispersion(larger)
        df_scale = size.df
        if larger.glm and larger.family.has_poisson_variance and scale > size.mean_weight:
            scale = np.fmax(scale, quadratic_ratio)
    scale = np.fmax(scale, robust_ratio)
    gain = np.float64(model.solution.objective - larger.solution.objective)
    return float(f_tail(gain / df / scale, df, df_scale))


def _variance_ratios(model: Model, column: int) -> tuple[float, float]:
    """Two sandwich variances of one coefficient, each over its variance at a dispersion of 1.

    The first is HC2 on the observations, so that a frequency table gives what its repeated rows give. It is too
    small where a few large counts decide the coefficient. The second is for them: it takes the variance of a
    Poisson model's counts as mu + a mu^2, with a estimated from all rows.
    """
    covariances = model.solution.inverse.columns(np.array([column]))[:, 0]
    raw_covariances = model.problem.design.expand(covariances)
    leverages_of = Leverages(model)

    def visit(block: Block) -> np.ndarray:
        observations = model.observations(block)
        repeats = repeats_of(model, block, observations)
        directions = {name: block.times(raw) for name, raw in raw_covariances.items()}
        pairs = [(score, directions[name]) for name, score in model.scores(block).items()]
        influences = sum(np.nan_to_num(score) * direction for score, direction in pairs) / observations.repeats
        robust = repeats.total(influences**2 / (1 - leverages_of(block)), 2)
        if not model.glm:
            return np.array([robust, np.nan, np.nan, np.nan, np.nan])
        means = model.moments(observations.eta)[0] * observations.precisions
        excess = np.square(observations.y * observations.precisions - means) - means
        shares = model.glm.working_weights(block) / observations.repeats * directions["mean"] ** 2
        return np.array([
            robust,
            repeats.total(shares, 2),
            repeats.total(shares * means, 2),
            repeats.total(excess / (means + 1) ** 2),
            repeats.total(means**2 / (means + 1) ** 2),
        ])  # fmt: skip

    robust, linear, quadratic, excess, squared_means = model.frame.blocks.reduce(visit, width=leverages_of.width)
    return robust / covariances[column], (linear + quadratic * excess / squared_means) / covariances[column]
