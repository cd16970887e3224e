"""How a fit was asked for: enough to print the call, and to make it again with changes."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from poisreg.errors import ArgumentError, DataError
from poisreg.families.family import Family
from poisreg.formula.contrasts import Contrast
from poisreg.formula.formula import Formula
from poisreg.frame.exposure import updated_hurdle_formula
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.spec import ROW_ARGUMENTS, ModelSpec, contrast_for
from poisreg.frame.table import DataSource, open_data
from poisreg.models.model import Model

_DOT_AS_TERM = re.compile(r"[\s(:^/]\.($|[\s):^/])")  # and not in a name or a number


@dataclass(frozen=True, eq=False)
class Call:
    """The fitting function and its own choices. The model remembers the other arguments."""

    function: Callable[..., Any]
    choices: Mapping[str, str | int | Family]  # its family, dist, link, nagq or reml

    def text(self, model: Model) -> str:
        """The call as R would print it."""
        spec = model.frame.spec
        arguments = {"formula": spec.formula.text}
        for name, choice in self.choices.items():
            arguments[name] = choice.call if isinstance(choice, Family) else _literal(choice)
        for name, expression in spec.extras.items():
            arguments[name] = expression.label
        if spec.absorb:
            arguments["absorb"] = json.dumps(spec.absorb.written.label, ensure_ascii=False)
        if spec.contrasts:
            arguments["contrasts"] = _contrasts_text(spec.contrasts)
        if spec.na_action != "omit":
            arguments["na_action"] = json.dumps(spec.na_action)
        if spec.errors:
            arguments |= spec.errors.labels
        listed = ", ".join(f"{name} = {text}" for name, text in arguments.items())
        return f"{self.function.__name__}({listed})"

    def short_text(self, model: Model) -> str:
        """The call without the name of its first argument, as it labels a fit among others."""
        return self.text(model).replace("formula = ", "", 1)

    def again(self, model: Model, formula_change: object, changes: Mapping[str, object]) -> Any:
        """What the fitting function returns for the arguments of `model`, with these changes."""
        spec = model.frame.spec
        formula = _updated_formula(spec, formula_change)
        arguments = {**self.choices, **_arguments_of(model, formula), **_errors_kept(spec, changes), **changes}

        added_env = {} if changes.get("env") is None else changes["env"]
        if not isinstance(added_env, Mapping):
            raise ArgumentError('env must be a dict of names and their values, such as {"k": 2}.')
        users_env = {name: value for name, value in spec.env.items() if not name.startswith("(")}
        arguments["env"] = {**users_env, **added_env}

        if "data" in changes:
            data = open_data(changes["data"])
            replaced = [_env_name(argument) for argument in ROW_ARGUMENTS if argument in changes]
            _refuse_stale_arrays(model.frame, data, [*replaced, *added_env])
            if spec.errors and spec.errors.is_by_position:
                argument = "vcov" if spec.errors.cluster is None else "cluster"
                if argument in arguments and argument not in changes:
                    _require_same_rows("order_by" if argument == "vcov" else argument, model.frame, data)
            arguments["data"] = data
        return self.function(formula, **arguments)


def formula_text(model: Model) -> str:
    """The formula as the user wrote it, but with any dot spelt out, as R prints it."""
    spec = model.frame.spec
    formula = spec.written_formula or spec.formula
    if _DOT_AS_TERM.search(formula.text):
        formula = formula.with_parts([part.written for part in formula.parts])
    return formula.text


def _literal(choice: str | int) -> str:
    return json.dumps(choice) if isinstance(choice, str) else str(choice)


def _contrasts_text(contrasts: Mapping[str, Contrast]) -> str:
    entries = []
    for variable, contrast in contrasts.items():
        text = "<matrix>" if contrast.scheme == "matrix" else f'"contr.{contrast.scheme}"'
        entries.append(f"{variable} = {text}")
    return f"list({', '.join(entries)})"


def _updated_formula(spec: ModelSpec, change: object) -> Formula:
    formula = spec.written_formula or spec.formula
    if change is None:
        return formula
    if not isinstance(change, str):
        raise ArgumentError('update() takes a formula such as ". ~ . + x" first, and other changes by name.')
    if spec.written_formula:  # that of a hurdle with an exposure
        return updated_hurdle_formula(formula, change, spec.extras["exposure"])
    return formula.updated(change)


def _arguments_of(model: Model, formula: Formula) -> dict[str, object]:
    """The arguments that the model was fitted with, less the contrasts of variables that `formula` has lost."""
    spec = model.frame.spec
    contrasts = {
        label: contrast_for(spec, variable) for label, variable in (formula.variables | formula.random_slopes).items()
    }
    arguments: dict[str, object] = {
        "data": model.frame.data,
        "contrasts": {label: contrast for label, contrast in contrasts.items() if contrast},
        "na_action": spec.na_action,
        "control": model.control,
    }
    if spec.absorb:
        arguments["absorb"] = spec.absorb.written.label
    for argument, expression in spec.extras.items():
        arguments[argument] = spec.env.get(_env_name(argument), expression.label)
    return arguments


def _errors_kept(spec: ModelSpec, changes: Mapping[str, object]) -> dict[str, object]:
    """The fit's `vcov=` and `cluster=`, unless the change is back to the model's own errors."""
    vcov = changes.get("vcov")
    goes_back = isinstance(vcov, str) and vcov.casefold() == "model"
    return {} if goes_back or spec.errors is None else spec.errors.keywords


def _env_name(argument: str) -> str:
    """The name under which an argument such as `weights` is kept in `env`, if it was given as an array."""
    return f"({argument})"


def _refuse_stale_arrays(frame: ModelFrame, data: DataSource, replaced: Collection[str]) -> None:
    """An array is matched by position, so it belongs to the old rows. A Series finds its rows by label."""
    for name, value in frame.spec.env.items():
        is_array = frame.formula_state.is_outside_vector(name) and not isinstance(value, pd.Series)
        is_replaced = name in replaced or name in data.names
        if is_array and not is_replaced:
            _require_same_rows(name.strip("()"), frame, data)


def _require_same_rows(array_name: str, frame: ModelFrame, data: DataSource) -> None:
    if not frame.data.has_same_rows(data):
        raise DataError(f"{array_name} was given as an array for the old rows. Give it again along with the new data.")
