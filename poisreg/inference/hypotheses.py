"""Wald tests of linear hypotheses, C beta = d."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from poisreg.errors import ArgumentError, listing, suggestion
from poisreg.formatting import format_number
from poisreg.formula.parser import parse_expression
from poisreg.formula.syntax import Bracket, Chain, Name, Node, Number, Unary
from poisreg.inference.covariance import Covariance, model_based
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.tails import chi_square_tail, critical_value, f_tail
from poisreg.models.model import Model
from poisreg.report.printouts import TestResult


def wald_result(name: str, model: Model, statistic: float, df: int, covariance: Covariance) -> TestResult:
    """The test for a Wald statistic: F for a linear model or for clusters, and otherwise chi-square, as in car."""
    if model.is_linear or covariance.interval_df < np.inf:
        ratio = statistic / df
        p_value = float(f_tail(ratio, df, covariance.interval_df))
        return TestResult(name, "F", ratio, (df, covariance.interval_df), p_value, covariance.remarks)
    return TestResult(name, "Chisq", statistic, df, float(chi_square_tail(statistic, df)), covariance.remarks)


def linear_hypothesis(model: Model, covariance: Covariance, hypothesis: Any, rhs: Any, level: float) -> TestResult:
    """The joint test of all rows of C beta = d, with each row's estimate and interval."""
    names = model.parameters.names.tolist()
    matrix, targets = _read(hypothesis, rhs, names)
    labels = [_spelt(row, names) for row in matrix]
    combinations = np.zeros((len(matrix), len(model.parameters.estimates)))
    combinations[:, model.parameters.coefficients] = matrix
    estimates = combination_estimates(model, combinations)
    unknown = [label for label, estimate in zip(labels, estimates, strict=True) if not np.isfinite(estimate)]
    if unknown:
        raise ArgumentError(
            f"{listing(unknown)} rests on a coefficient that is aliased or infinite, so it has no Wald test. "
            "Use lr_test()."
        )
    if np.isnan(model_based(model, 1.0).distance_of(combinations, estimates)):
        raise ArgumentError("The hypotheses cannot be tested together: one follows from the others.")
    if np.isnan(covariance.dispersion) and not covariance.robust:
        raise ArgumentError("The fit is saturated: no residual degrees of freedom are left to test hypotheses with.")

    statistic = covariance.distance_of(combinations, estimates - targets)
    test = wald_result("Linear hypothesis test", model, statistic, len(matrix), covariance)
    errors = np.sqrt(covariance.variances_of(combinations))
    margins = errors * critical_value(level, covariance.interval_df)
    test.table = pd.DataFrame({
        "term": labels,
        "null_value": targets,
        "estimate": estimates,
        "std_error": errors,
        "conf_low": estimates - margins,
        "conf_high": estimates + margins,
    })  # fmt: skip
    return test


def _read(hypothesis: Any, rhs: Any, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    texts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if isinstance(texts, Sequence) and texts and all(isinstance(text, str) for text in texts):
        rows = np.array([_equation(text, names) for text in texts])
        hypothesis, constants = rows[:, :-1], 0.0 - rows[:, -1]
    else:
        constants = np.zeros(1)
    try:
        matrix = np.array(hypothesis, dtype=float, ndmin=2)
        targets = np.broadcast_to(constants + np.asarray(0 if rhs is None else rhs, dtype=float), len(matrix))
    except (TypeError, ValueError):
        matrix = targets = np.empty(0)
    if matrix.shape[1:] != (len(names),) or not np.isfinite(matrix).all() or not np.isfinite(targets).all():
        raise ArgumentError(
            f'A hypothesis is text such as "a = b", or a matrix with {len(names)} columns ({listing(names)}) '
            "and one rhs for each of its rows."
        )
    return matrix, targets


def _equation(text: str, names: list[str]) -> np.ndarray:
    """Left side less right side: one entry for each coefficient, then the constant."""
    # Names such as I(x^2) or Age>35 hold operators, so they are swapped out before parsing.
    pattern = "|".join(r"\s*".join(map(re.escape, name.split(" "))) for name in sorted(names, key=len, reverse=True))
    places = {"".join(name.split()): place for place, name in enumerate(names)}
    plain = re.sub(
        rf"`?(?<![\w.])({pattern})(?![\w.])`?",
        lambda found: f" `#{places[''.join(found[1].split())]}` ",
        text,
    )
    sides = [_linear(parse_expression(side), names, text) for side in re.split("==?", plain)]
    if len(sides) > 2:
        raise ArgumentError(f"{text!r} has more than one =. Give each equation as its own item of a list.")
    return sides[0] - sum(sides[1:])


def _linear(node: Node, names: list[str], text: str) -> np.ndarray:
    unit = np.zeros(len(names) + 1)
    match node:
        case Number():
            unit[-1] = node.value
            return unit
        case Name() if re.fullmatch(r"#\d+", node.name):
            unit[int(node.name[1:])] = 1
            return unit
        case Bracket() | Unary(operator="+" | "-"):
            return _linear(node.children[0], names, text) * (-1 if node.label[0] == "-" else 1)
        case Chain(operators=["+" | "-" | "*" | "/", *_]):
            total, *others = (_linear(child, names, text) for child in node.children)
            for operator, other in zip(node.operators, others, strict=True):
                if operator in "+-":
                    total = total + other if operator == "+" else total - other
                elif not other[:-1].any():
                    total = total * other[-1] if operator == "*" else total / other[-1]
                elif operator == "*" and not total[:-1].any():
                    total = other * total[-1]
                else:
                    raise ArgumentError(f"{text!r} is not linear in the coefficients.")
            return total
    raise ArgumentError(
        f"{node.label} in {text!r} is not a coefficient.{suggestion(node.label, names)} They are {listing(names, 10)}."
    )


def _spelt(row: np.ndarray, names: list[str]) -> str:
    pieces = [
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else format_number(abs(weight)) + '*'}{name}"
        for weight, name in zip(row, names, strict=True)
        if weight
    ]
    return " ".join(pieces).removeprefix("+ ") or "0"
