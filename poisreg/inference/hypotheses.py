"""Wald tests of linear hypotheses, C beta = d."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, numbers_or_none
from poisreg.errors import ArgumentError, listing, suggestion
from poisreg.formatting import format_number
from poisreg.formula.parser import parse_expression
from poisreg.formula.syntax import Bracket, Chain, Name, Node, Number, Unary
from poisreg.inference.coefficients import MOST_NAMES_LISTED
from poisreg.inference.covariance import Covariance, model_based
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.satterthwaite import SATTERTHWAITE_REMARK, f_test
from poisreg.inference.tails import chi_square_tail, critical_values, f_tail
from poisreg.models.model import Model
from poisreg.report.printouts import TestResult


def wald_result(name: str, statistic: float, df: int, covariance: Covariance) -> TestResult:
    """The test for a Wald statistic: F for a linear model or for clusters, and otherwise chi-square, as in car."""
    if covariance.interval_df < np.inf:
        ratio = statistic / df
        p_value = float(f_tail(ratio, df, covariance.interval_df))
        return TestResult(name, "F", ratio, (df, covariance.interval_df), p_value, covariance.remarks)
    return TestResult(name, "Chisq", statistic, df, float(chi_square_tail(statistic, df)), covariance.remarks)


def satterthwaite_result(
    name: str, model: Model, covariance: Covariance, combinations: Floats, values: Floats
) -> TestResult:
    """The F test of a linear mixed model, as lmerTest's `contest`."""
    statistic, df, df_error = f_test(model, covariance, combinations, values)
    p_value = float(f_tail(statistic, df, df_error))
    return TestResult(name, "F", statistic, (df, df_error), p_value, [SATTERTHWAITE_REMARK])


def linear_hypothesis(
    model: Model, covariance: Covariance, hypothesis: object, rhs: object, level: float, exponentiate: bool
) -> TestResult:
    """The joint test of all rows of C beta = d, with each row's estimate and interval."""
    names = model.parameters.names.tolist()
    matrix, null_values = _read_hypothesis(hypothesis, rhs, names)
    labels = [_in_words(row, names) for row in matrix]
    combinations = np.zeros((len(matrix), model.parameters.size))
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

    name = "Linear hypothesis test"
    own_df = covariance.df_of(combinations)
    if own_df is None:
        test = wald_result(name, covariance.distance_of(combinations, estimates - null_values), len(matrix), covariance)
    else:
        test = satterthwaite_result(name, model, covariance, combinations, estimates - null_values)
    errors = np.sqrt(covariance.variances_of(combinations))
    margins = errors * critical_values(level, covariance.interval_df if own_df is None else own_df)
    test.table = pd.DataFrame(
        {
            "term": labels,
            "null_value": null_values,
            "estimate": estimates,
            "std_error": errors,
            "conf_low": estimates - margins,
            "conf_high": estimates + margins,
        }
    )
    if own_df is not None:
        test.table.insert(test.table.columns.tolist().index("conf_low"), "df", own_df)
    if exponentiate:
        columns = ["null_value", "estimate", "conf_low", "conf_high"]
        test.table[columns] = np.exp(test.table[columns])
        test.remarks = [*test.remarks, "Values are exponentiated; the standard error is that of the log"]
    return test


def _read_hypothesis(hypothesis: object, rhs: object, names: list[str]) -> tuple[Floats, Floats]:
    """C and d, from equations or from a matrix. `rhs` is added to the right side of either."""
    texts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    matrix: Floats | None
    if isinstance(texts, Sequence) and texts and all(isinstance(text, str) for text in texts):
        equations = np.array([_read_equation(text, names) for text in texts])
        matrix = equations[:, :-1]
        constants = equations[:, -1]
    else:
        matrix = numbers_or_none(hypothesis, dimensions=2)
        constants = np.zeros(1)
    right_side = numbers_or_none(0 if rhs is None else rhs, dimensions=1)
    if (
        matrix is None
        or right_side is None
        or matrix.shape[1:] != (len(names),)
        or right_side.shape not in ((1,), (len(matrix),))
        or not all(np.isfinite(values).all() for values in (matrix, constants, right_side))
    ):
        raise ArgumentError(
            f'A hypothesis is text such as "a = b", or a matrix with {len(names)} columns ({listing(names)}) '
            "and one rhs for each of its rows."
        )
    return matrix, np.broadcast_to(right_side - constants, len(matrix))


def _read_equation(text: str, names: list[str]) -> Floats:
    """The left side less the right side: a weight for each coefficient, and then the constant."""
    numbered = _with_numbered_names(text, names)
    if in_patsy := re.search(r"([\w.]+)\[T\.([^]]*)\]", numbered):
        raise ArgumentError(f"Coefficients have R's names, so write {in_patsy[1]}{in_patsy[2]} for {in_patsy[0]}.")
    sides = re.split("==?", numbered)
    left, *right = (_linear_form(parse_expression(side), names, text) for side in sides)
    if len(right) > 1:
        raise ArgumentError(f"{text!r} has more than one =. Give each equation as its own item of a list.")
    return left - right[0] if right else left


def _with_numbered_names(text: str, names: list[str]) -> str:
    """The text with `#3` for the name of coefficient 3. Names such as I(x^2) or Age>35 would not parse as names."""
    place_of = {"".join(name.split()): place for place, name in enumerate(names)}
    longest_first = sorted(names, key=len, reverse=True)
    any_name = "|".join(r"\s*".join(map(re.escape, name.split(" "))) for name in longest_first)

    def numbered(match: re.Match[str]) -> str:
        return f" `#{place_of[''.join(match[1].split())]}` "

    return re.sub(rf"`?(?<![\w.])({any_name})(?![\w.])`?", numbered, text)


def _linear_form(node: Node, names: list[str], text: str) -> Floats:
    """An expression as a weight for each coefficient, and then a constant."""
    form = np.zeros(len(names) + 1)
    match node:
        case Number():
            form[-1] = node.value
            return form
        case Name() if re.fullmatch(r"#\d+", node.name):
            form[int(node.name[1:])] = 1
            return form
        case Bracket() | Unary(operator="+"):
            return _linear_form(node.children[0], names, text)
        case Unary(operator="-"):
            return -_linear_form(node.children[0], names, text)
        case Chain(operators=["+" | "-" | "*" | "/", *_]):
            total, *others = (_linear_form(child, names, text) for child in node.children)
            for operator, other in zip(node.operators, others, strict=True):
                total = _combined(total, operator, other, text)
            return total
    hint = suggestion(node.label, names)
    raise ArgumentError(
        f"{node.label} in {text!r} is not a coefficient.{hint} They are {listing(names, MOST_NAMES_LISTED)}."
    )


def _combined(left: Floats, operator: str, right: Floats, text: str) -> Floats:
    if operator == "+":
        return left + right
    if operator == "-":
        return left - right
    if _is_constant(right):
        return left * right[-1] if operator == "*" else left / right[-1]
    if operator == "*" and _is_constant(left):
        return right * left[-1]
    raise ArgumentError(f"{text!r} is not linear in the coefficients.")


def _is_constant(form: Floats) -> bool:
    return not form[:-1].any()


def _in_words(weights: Floats, names: list[str]) -> str:
    """Such as "a - 2*b"."""
    pieces = []
    for weight, name in zip(weights, names, strict=True):
        if weight:
            sign = "-" if weight < 0 else "+"
            multiple = "" if abs(weight) == 1 else f"{format_number(abs(weight))}*"
            pieces.append(f"{sign} {multiple}{name}")
    return " ".join(pieces).removeprefix("+ ") or "0"
