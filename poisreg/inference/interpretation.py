"""What each coefficient compares, and each term's effect as numbers that a sentence can quote."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from poisreg.fitting.model import Model, Term
from poisreg.formula.columns import TermColumns
from poisreg.formula.syntax import Bracket, Call, Node, Number
from poisreg.inference.covariance import resolve
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.intervals import intervals
from poisreg.inference.laws import critical_value

_MOST_LEVELS = 12
_LOG_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0, "log1p": np.e}


class Effect(NamedTuple):
    """One change, with its effect on the linear predictor; or terms that have no single number."""

    part: int
    kind: str  # "unit", "doubling", "level", or else "curve", "interaction", "many levels"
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


def effects(model: Model, level: float, options: Mapping[str, Any]) -> list[Effect]:
    covariance, found = resolve(model, options), dict[Any, Effect]()
    critical = critical_value(level, model.df_residual if model.is_linear else np.inf)

    def measured(weights: np.ndarray) -> tuple[float, ...]:
        """A single coefficient gets the interval of confint(), and a combination Wald's."""
        (columns,) = np.nonzero(weights)
        if len(columns) == 1:
            ends = np.sort(intervals(model, columns, level, None, options)[0] * weights[columns])
            return float(model.estimates[columns[0]] * weights[columns[0]]), *ends
        (estimate,) = combination_estimates(model, weights[None])
        reach = critical * np.sqrt(covariance.of(weights[None])[0, 0]) if np.isfinite(estimate) else np.nan
        return estimate, estimate - reach, estimate + reach

    for term, layout in _layout(model):
        if not term.key:
            continue
        names = _data_columns(model, term)
        tied = [t for t in model.terms if t.part == term.part and set(_data_columns(model, t)) & set(names)] or [term]
        if len(tied) > 1 or len(term.key) > 1 or not (layout.parts[0].coding or len(term.columns) == 1):
            together = tuple(dict.fromkeys(name for other in tied for name in _data_columns(model, other)))
            kind = "interaction" if len(together) > 1 else "curve"
            if len(names) > 1 or kind == "curve" or not any(len(_data_columns(model, t)) > 1 for t in tied):
                together = tuple(names) if len(names) > 1 else together
                found[term.part, frozenset(together)] = Effect(term.part, kind, layout.label, together)
            continue
        (label,), coding = term.key, layout.parts[0].coding
        weights, kind_of = np.zeros(len(model.estimates)), model.sample.plan.kinds[label]
        if coding is None:
            logged = _logged(model.sample.recipe.formula.variables[label])
            weights[term.columns] = np.log(2) / np.log(logged[1]) if logged else 1
            kind, subject = ("doubling", logged[0]) if logged else ("unit", label)
            found[term.label] = Effect(term.part, kind, subject, tuple(names), values=measured(weights))
        elif len(kind_of.levels) > _MOST_LEVELS:
            found[term.label] = Effect(term.part, "many levels", label, tuple(names))
        else:
            rows = np.zeros((len(kind_of.levels), len(weights)))
            rows[coding.levels, term.columns[coding.columns]] = coding.values
            assert kind_of.contrast
            reference = kind_of.contrast.reference(kind_of.levels) or kind_of.levels[0]
            base = rows[kind_of.levels.index(reference)]
            for name, row in zip(kind_of.levels, rows, strict=True):
                if name != reference:
                    values = measured(row - base)
                    found[term.label, name] = Effect(term.part, "level", label, tuple(names), name, reference, values)
    return list(found.values())


def comparisons(model: Model) -> list[str]:
    """For each public coefficient, what it is relative to."""
    found = []
    for term, layout in _layout(model):
        pieces = []
        for part in layout.parts:
            kind = model.sample.plan.kinds[part.label]
            if not (kind.contrast and part.coding):
                pieces.append(f"{part.label} one unit lower" if part.width == 1 else f"a basis of {part.label}")
            elif part.coding.suffixes == kind.levels:
                pieces.append(f"nothing: within each level of {part.label}")
            elif reference := kind.contrast.reference(kind.levels):
                pieces.append(f"{part.label} = {reference}")
            elif kind.contrast.kind == "sum":
                pieces.append(f"the average level of {part.label}")
            else:
                pieces.append(f"a {kind.contrast.kind} contrast of {part.label}")
        compared = [piece for piece in pieces if not piece.startswith("nothing")]
        text = " and ".join(compared) or "nothing: a baseline"
        partners = [t for t in model.terms if t.part == term.part and term.key and set(term.key) < set(t.key)]
        if len(compared) > 1:
            text += " (a ratio of ratios)"
        if others := dict.fromkeys(label for t in partners for label in t.key if label not in term.key):
            text += f", at the baseline of {', '.join(others)}"
        found += [text] * len(term.columns)
    return found
