"""The lines above tables of tests, as R and its package car print them."""

from collections.abc import Sequence

_VARIANCE_TITLE = "Analysis of Variance Table"
_DEVIANCE_TITLE = "Analysis of Deviance Table"
_TYPE_NUMERALS = {2: "II", 3: "III"}


def sequential(is_linear: bool, model: str, response: str, shape_name: str) -> list[str]:
    """For `anova` of one fit, which adds the terms in turn.

    `model` names the family and the link. `shape_name` is that of an estimated shape, such as "theta", or is empty.
    """
    if is_linear:
        return [_VARIANCE_TITLE, "", f"Response: {response}"]
    order = "Terms added sequentially (first to last)"
    if shape_name:
        order += f"; {shape_name} is estimated anew in each model"
    return [_DEVIANCE_TITLE, "", f"Model: {model}", "", f"Response: {response}", "", order, "", ""]


def marginal(is_linear: bool, test_type: int, response: str, error_estimate: str) -> list[str]:
    """For tests of type 2 or 3, as in car's `Anova`. `error_estimate` names the source of the dispersion, if any."""
    title = "Anova Table" if is_linear else _DEVIANCE_TITLE
    lines = [f"{title} (Type {_TYPE_NUMERALS[test_type]} tests)", "", f"Response: {response}"]
    if error_estimate:
        lines += [f"Error estimate based on {error_estimate} ", ""]
    return lines


def several(is_linear: bool, has_deviance: bool, models: Sequence[str]) -> list[str]:
    """For `anova` of several fits, which are listed by number."""
    if not has_deviance:
        title = "Likelihood ratio tests"
    elif is_linear:
        title = _VARIANCE_TITLE
    else:
        title = _DEVIANCE_TITLE
    width = len(str(len(models)))
    numbered = [f"Model {number:>{width}}: {model}" for number, model in enumerate(models, 1)]
    return [title, "", *numbered]


def single_terms(change: str, formula: str) -> list[str]:
    """For `drop1` and `add1`, where `change` is "deletions" or "additions"."""
    return [f"Single term {change}", "", "Model:", formula]
