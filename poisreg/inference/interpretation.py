"""What each coefficient compares, and each term's effect as numbers that a sentence can quote."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from poisreg.design.block import Block
from poisreg.design.source import Largest
from poisreg.fitting.model import Model, Term
from poisreg.formula.columns import TermColumns
from poisreg.formula.syntax import Bracket, Call, Name, Node, Number
from poisreg.inference.covariance import resolve
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.intervals import intervals
from poisreg.inference.laws import critical_value
from poisreg.progress import progress

_MOST_LEVELS = 12
_LOG_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0, "log1p": np.e}


class Effect(NamedTuple):
    """One change, with its effect on the linear predictor; or terms that have no single number."""

    part: int
    kind: str  # "unit", "deviation", "doubling", "level", or else "curve", "interaction", "shared", "many levels"
    subject: str
    columns: tuple[str, ...] = ()  # of the data
    level: str = ""
    reference: str = ""
    values: tuple[float, ...] = ()  # estimate, lower limit, upper limit


def _layout(model: Model) -> list[tuple[Term, TermColumns]]:
    return list(zip(model.terms, (term for part in model.sample.plan.terms for term in part), strict=True))


def _data_columns(model: Model, term: Term) -> list[str]:
    variables, facts = model.sample.recipe.formula.variables, model.sample.memory.facts
    names = dict.fromkeys(name for label in term.key for name in variables[label].names())
    return [name for name in names if facts.get(("origin", name), "constant") != "constant"]


def _logged(node: Node) -> tuple[str, float] | None:
    """What a variable is the log of, and to which base."""
    while isinstance(node, Bracket) or (isinstance(node, Call) and node.function == "I"):
        node = node.children[0]
    function = node.function.rpartition(".")[2] if isinstance(node, Call) else ""
    if function not in _LOG_BASES:
        return None
    inside, *base = node.children
    if base and not isinstance(base[0], Number):
        return None
    subject = f"1 + {inside.label}" if function == "log1p" else inside.label
    return subject, base[0].value if base and isinstance(base[0], Number) else _LOG_BASES[function]


def _sharing(model: Model, term: Term) -> list[Term]:
    """The other terms of its part that read one of its columns, and so cannot be held fixed while it changes."""
    names = set(_data_columns(model, term))
    others = (other for other in model.terms if other.part == term.part and other is not term)
    return [other for other in others if names.intersection(_data_columns(model, other))]


def _two_values(model: Model, term: Term) -> tuple[float, float] | None:
    """Those of a numeric column that has only two."""
    design, source = model.problem.design, model.sample.source
    raw = model.sample.plan.design.maps[term.part] @ (design.columns == term.columns[0])[model.part_spans[term.part]]

    def extremes(block: Block) -> list[Largest]:
        values = block.times(raw)
        return [Largest(-values.min()), Largest(values.max())]

    minus_low, high = source.reduce(extremes)
    low, high = 0.0 - float(minus_low), float(high)
    between = source.reduce(lambda b: np.count_nonzero(abs(b.times(raw) - (low + high) / 2) < 0.499999 * (high - low)))
    return None if between or low == high else (low, high)


def _numeric_change(model: Model, term: Term, effect: Effect) -> tuple[Effect, float]:
    """The change that reads best, and how far it moves the term's column."""
    node = model.sample.recipe.formula.variables[effect.subject]
    if logged := _logged(node):
        return effect._replace(kind="doubling", subject=logged[0]), np.log(2) / np.log(logged[1])
    if isinstance(node, Call) and node.function == "scale" and len(node.children) == 1:
        return effect._replace(kind="deviation", subject=node.children[0].label), 1
    if isinstance(node, Name) and (ends := _two_values(model, term)):
        low, high = ends
        return effect._replace(kind="level", level=f"{high:.12g}", reference=f"{low:.12g}"), high - low
    return effect, 1


def _changes(model: Model, term: Term, layout: TermColumns) -> Iterator[tuple[Effect, np.ndarray | None]]:
    """What can be said of a term, each with the weights of the coefficients that measure it, if any do."""
    names, coding = tuple(_data_columns(model, term)), layout.parts[0].coding
    effect, sharing = Effect(term.part, "unit", layout.label, names), _sharing(model, term)
    if sharing or len(term.key) > 1 or not (coding or len(term.columns) == 1):
        # The widest term over these columns speaks for the others.
        if not any(set(names) < set(_data_columns(model, other)) for other in sharing):
            kind = "curve" if len(names) < 2 else "interaction" if len(term.key) > 1 else "shared"
            yield effect._replace(kind=kind), None
    elif coding is None:
        effect, size = _numeric_change(model, term, effect)
        yield effect, size * (model.problem.design.columns == term.columns[0])
    elif len((factor := model.sample.plan.kinds[term.key[0]]).levels) > _MOST_LEVELS:
        yield effect._replace(kind="many levels"), None
    else:
        rows = np.zeros((len(factor.levels), len(model.estimates)))
        rows[coding.levels, term.columns[coding.columns]] = coding.values
        assert factor.contrast
        reference = factor.contrast.reference(factor.levels) or factor.levels[0]
        base = rows[factor.levels.index(reference)]
        for name, row in zip(factor.levels, rows, strict=True):
            if name != reference:
                yield effect._replace(kind="level", level=name, reference=reference), row - base


def effects(model: Model, level: float, options: Mapping[str, Any]) -> list[Effect]:
    covariance, found = resolve(model, options), dict[Any, Effect]()
    critical = critical_value(level, covariance.interval_df)

    def measured(weights: np.ndarray) -> tuple[float, ...]:
        """A single coefficient gets the interval of confint(), and a combination Wald's."""
        (estimate,), (columns,) = combination_estimates(model, weights[None]), np.nonzero(weights)
        if len(columns) == 1 and not np.isnan(estimate):
            return estimate, *np.sort(intervals(model, columns, level, None, options)[0] * weights[columns])
        reach = critical * np.sqrt(covariance.of(weights[None])[0, 0]) if np.isfinite(estimate) else np.nan
        return estimate, estimate - reach, estimate + reach

    changes = [change for term, layout in _layout(model) if term.key for change in _changes(model, term, layout)]
    for effect, weights in progress(changes, "Explaining"):
        key = effect.part, frozenset(effect.columns) or effect.subject, effect.level
        found[key] = effect if weights is None else effect._replace(values=measured(weights.astype(float)))
    return list(found.values())


def _held_at(model: Model, label: str) -> str:
    """Where a variable's columns are zero, which is where the terms that it interacts with are read."""
    kind = model.sample.plan.kinds[label]
    if not kind.contrast:
        return f"at {label} = 0"
    if reference := kind.contrast.reference(kind.levels):
        return f"at {label} = {reference}"
    return f"where the contrasts of {label} are 0" if kind.contrast.kind == "matrix" else f"averaged over {label}"


def _comparison(model: Model, term: Term, layout: TermColumns) -> str:
    compared, conditions = [], []
    for part in layout.parts:
        kind = model.sample.plan.kinds[part.label]
        if not (kind.contrast and part.coding):
            compared.append(f"{part.label} one unit lower" if part.width == 1 else f"a basis of {part.label}")
        elif part.coding.suffixes == kind.levels:
            conditions.append(f"at the same {part.label}")
        elif reference := kind.contrast.reference(kind.levels):
            compared.append(f"{part.label} = {reference}")
        elif kind.contrast.kind == "sum":
            compared.append(f"the average level of {part.label}")
        else:
            compared.append(f"a {kind.contrast.kind} contrast of {part.label}")
    if not compared:
        return "nothing: a baseline"
    names, sharing = _data_columns(model, term), _sharing(model, term)
    if len(term.key) == 1 and any(len(t.key) == 1 and _data_columns(model, t) == names for t in sharing):
        return f"nothing alone: one of several terms in {', '.join(names)}"
    partners = (label for other in sharing if set(term.key) < set(other.key) for label in other.key)
    conditions += [_held_at(model, label) for label in dict.fromkeys(partners) if label not in term.key]
    return ", ".join([" and ".join(compared) + " (a ratio of ratios)" * (len(compared) > 1), *conditions])


def comparisons(model: Model) -> list[str]:
    """For each public coefficient, what it is relative to."""
    return [text for term, layout in _layout(model) for text in [_comparison(model, term, layout)] * len(term.columns)]
