"""The lines above tables of tests, as R and car print them."""

from collections.abc import Sequence

_THETA = "theta is estimated anew in each model"


def _title(is_linear: bool) -> str:
    return f"Analysis of {'Variance' if is_linear else 'Deviance'} Table"


def sequential(is_linear: bool, model: str, response: str, has_theta: bool) -> list[str]:
    if is_linear:
        return [_title(True), "", f"Response: {response}"]
    order = "Terms added sequentially (first to last)" + f"; {_THETA}" * has_theta
    return [_title(False), "", f"Model: {model}", "", f"Response: {response}", "", order, "", ""]


def marginal(is_linear: bool, type: int, response: str, error_estimate: str) -> list[str]:
    title = "Anova Table" if is_linear else _title(False)
    lines = [f"{title} (Type {'I' * type} tests)", "", f"Response: {response}"]
    return [*lines, f"Error estimate based on {error_estimate} ", ""] if error_estimate else lines


def several(is_linear: bool, has_deviance: bool, models: Sequence[str]) -> list[str]:
    width = len(str(len(models)))
    title = _title(is_linear) if has_deviance else "Likelihood ratio tests"
    return [title, "", *(f"Model {number:>{width}}: {model}" for number, model in enumerate(models, 1))]


def single_terms(change: str, formula: str) -> list[str]:
    return [f"Single term {change}", "", "Model:", formula]
