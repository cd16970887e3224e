"""Score tests of adding the square and the cube of each numeric predictor, all in two passes over the rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.diagnostics.collinearity import data_columns_of
from poisreg.diagnostics.repeats import pearson_dispersion, sample_size
from poisreg.inference.tails import chi_square_tail
from poisreg.models.level_errors import with_errors_along
from poisreg.models.model import Model
from poisreg.models.parameters import Term
from poisreg.predictors import Pair, Predictor, entry

_ALREADY_IN_MODEL = 1e-4  # a power keeps less than this share of its variance beside the model's columns
_FAR_FROM_ZERO = 10.0  # in standard deviations; powers of such a predictor are nearly collinear unless centred
_SQUARE = 0  # the places of the two powers in vectors and matrices
_CUBE = 1


class PowerTest(NamedTuple):
    term: Term
    degree: int
    origin: float  # around which a formula should take the powers
    p_value: float


def straight_terms(model: Model) -> list[Term]:
    """The main effects of single numeric columns, leaving out further functions of a column that is already there.

    A column with two values is left out too, since a straight line passes through any two points.
    """
    types = model.frame.columns.types
    terms = []
    seen = set()
    for term in model.parameters.terms:
        is_single_column = len(term.key) == 1 and len(term.columns) == 1
        if not is_single_column or types[term.key[0]].levels:
            continue
        source = (term.predictor, data_columns_of(model, term))
        if source not in seen and model.parameters.is_regular[term.columns[0]]:
            terms.append(term)
        seen.add(source)
    return _with_three_values(model, terms) if terms else []


def _with_three_values(model: Model, terms: list[Term]) -> list[Term]:
    values_in = _values_of_terms(model, terms)

    def up_to_three(values: Floats) -> Floats:
        """The least, the greatest, and one between them if there is any."""
        least = values.min()
        greatest = values.max()
        between = values[(least < values) & (values < greatest)]
        return np.unique([least, greatest, *between[:1]])

    def distinct_in(block: Block) -> list[Floats]:
        return [up_to_three(values) for values in values_in(block)]

    def merge(first: list[Floats], second: list[Floats]) -> list[Floats]:
        return [up_to_three(np.concatenate(both)) for both in zip(first, second, strict=True)]

    distinct = model.frame.blocks.reduce(distinct_in, merge=merge, width=len(terms))
    return [term for term, values in zip(terms, distinct, strict=True) if len(values) == 3]


def _values_of_terms(model: Model, terms: list[Term]) -> Callable[[Block], Floats]:
    """Gives a block's values of the terms' columns of the model matrix, as terms x rows."""
    design = model.problem.design
    unit_vectors = np.zeros((design.size, len(terms)))
    for place, term in enumerate(terms):
        unit_vectors[term.columns[0], place] = 1
    selector = np.sum(list(design.expand(unit_vectors).values()), axis=0)  # each term is in one predictor only
    return lambda block: block.times(selector).T


class _PowerSums(NamedTuple):
    """For the square and the cube of one standardised predictor."""

    scores: Floats
    information: Floats  # 2 x 2
    information_with_model: list[dict[Predictor, Floats]]  # for each power, as `Design.score` takes it


def power_tests(model: Model, terms: list[Term]) -> list[PowerTest]:
    """For each term, the test of its square, and that of its cube beside the square."""
    standardised_in, origins = standardised_terms(model, terms)

    def power_sums(block: Block) -> list[_PowerSums]:
        scores, information = _scores_and_information(model, block)
        sums = []
        for term, values in zip(terms, standardised_in(block), strict=True):
            part = term.predictor
            squares = values * values
            powers = np.array([squares, squares * values])
            with_model = [
                {other: block.transposed_times(power * information[part, other]) for other in scores}
                for power in powers
            ]
            sums.append(_PowerSums(powers @ scores[part], (powers * information[part, part]) @ powers.T, with_model))
        return sums

    sums_by_term = model.frame.blocks.reduce(power_sums, width=len(terms))
    p_value_of = _p_value_function(model)
    tests = []
    for term, origin, sums in zip(terms, origins, sums_by_term, strict=True):
        for degree, statistic in _score_statistics(model, sums).items():
            tests.append(PowerTest(term, degree, origin, p_value_of(statistic)))
    return tests


def standardised_terms(model: Model, terms: list[Term]) -> tuple[Callable[[Block], Floats], Floats]:
    """Gives a block's standardised values as terms x rows, and the origins of a formula's powers."""
    values_in = _values_of_terms(model, terms)
    centres, std_deviations = _centres_and_std_deviations(model, terms)
    origins = np.where(np.abs(centres) > _FAR_FROM_ZERO * std_deviations, centres, 0.0)
    return lambda block: (values_in(block) - centres[:, None]) / std_deviations[:, None], origins


def _scores_and_information(model: Model, block: Block) -> tuple[dict[Predictor, Floats], dict[Pair, Floats]]:
    """Each row's, with 0 for a predictor at its limit. The information has every pair in both orders."""
    eta = model.predictors(block)
    terms = model.problem.likelihood.reported_terms(block, eta)
    is_finite = {name: np.isfinite(values) for name, values in eta.items()}
    scores = {name: np.where(is_finite[name], score, 0) for name, score in terms.scores.items()}
    information = {}
    for j in eta:
        for k in eta:
            information[j, k] = np.where(is_finite[j] & is_finite[k], entry(terms.information, j, k), 0)
    return scores, information


class _TermMoments(NamedTuple):
    """For each term, sums over its values x with the weights w."""

    w: Floats
    wx: Floats
    wxx: Floats


def _centres_and_std_deviations(model: Model, terms: list[Term]) -> tuple[Floats, Floats]:
    """Of each term's column, with the rows weighted by their information."""
    values_in = _values_of_terms(model, terms)

    def moments(block: Block) -> _TermMoments:
        _, information = _scores_and_information(model, block)
        weights = np.abs([information[term.predictor, term.predictor] for term in terms])
        values = values_in(block)
        return _TermMoments(weights.sum(axis=1), np.vecdot(weights, values), np.vecdot(weights, values**2))

    sums = model.frame.blocks.reduce(moments, width=len(terms))
    centres = sums.wx / sums.w
    return centres, np.sqrt(np.maximum(sums.wxx / sums.w - centres**2, 0))


def _score_statistics(model: Model, sums: _PowerSums) -> dict[int, float]:
    """By degree, score^2 / information, with the information that is left beside the columns before it."""
    with_model = np.array([model.problem.design.score(power) for power in sums.information_with_model])
    inverse = with_errors_along(model, with_model).solution.inverse
    explained = np.array([inverse.times(power) for power in with_model]) @ with_model.T
    return statistics_by_degree(sums.scores, sums.information - explained, sums.information.diagonal())


def statistics_by_degree(scores: Floats, remaining: Floats, information: Floats) -> dict[int, float]:
    """For a square and a cube, from their information beside the model's columns, and that of each by itself."""
    statistics = {}
    cube_score = scores[_CUBE]
    cube_information = remaining[_CUBE, _CUBE]
    if remaining[_SQUARE, _SQUARE] > _ALREADY_IN_MODEL * information[_SQUARE]:
        statistics[2] = scores[_SQUARE] ** 2 / remaining[_SQUARE, _SQUARE]
        cube_on_square = remaining[_SQUARE, _CUBE] / remaining[_SQUARE, _SQUARE]
        cube_score -= cube_on_square * scores[_SQUARE]
        cube_information -= cube_on_square * remaining[_SQUARE, _CUBE]
    if cube_information > _ALREADY_IN_MODEL * information[_CUBE]:
        statistics[3] = cube_score**2 / cube_information
    return statistics


def _p_value_function(model: Model) -> Callable[[float], float]:
    """Gives the p-value of a score statistic that was computed at a dispersion of 1."""
    size = sample_size(model)
    if not model.family.estimates_dispersion:
        return lambda statistic: float(chi_square_tail(statistic / size.mean_weight, 1))
    pearson = pearson_dispersion(model) * size.df

    def p_value(statistic: float) -> float:
        # The curve itself must not count as dispersion.
        dispersion = max(pearson - statistic, np.finfo(float).tiny) / max(size.df - 1, 1)
        return float(chi_square_tail(statistic / dispersion, 1))

    return p_value
