"""How a fit was asked for: enough to print the call, and to make it again with changes."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from poisreg.errors import ArgumentError, DataError
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.spec import ROW_ARGUMENTS, contrast_for
from poisreg.frame.table import open_data
from poisreg.models.model import Model


@dataclass(frozen=True, eq=False)
class Call:
    function: Callable[..., Any]
    choices: dict[str, Any]  # the function's own arguments: family, dist or link

    def text(self, model: Model) -> str:
        spec = model.frame.spec
        arguments = {"formula": spec.formula.text}
        for name, value in self.choices.items():
            arguments[name] = json.dumps(value) if isinstance(value, str) else value.call
        arguments |= {name: node.label for name, node in spec.extras.items()}
        if spec.contrasts:
            kinds = (f'{name} = "contr.{contrast.scheme}"' for name, contrast in spec.contrasts.items())
            arguments["contrasts"] = f"list({', '.join(kinds)})".replace('"contr.matrix"', "<matrix>")
        if spec.na_action != "omit":
            arguments["na_action"] = json.dumps(spec.na_action)
        return f"{self.function.__name__}({', '.join(f'{name} = {value}' for name, value in arguments.items())})"

    def again(self, model: Model, change: str | None, changes: dict[str, Any]) -> Any:
        if not (change is None or isinstance(change, str)):
            raise ArgumentError('update() takes a formula such as ". ~ . + x" first, and other changes by name.')
        frame = model.frame
        spec = frame.spec
        formula = spec.written_formula or spec.formula
        if change is not None:
            formula = formula.updated(change)
        env = {name: value for name, value in spec.env.items() if not name.startswith("(")}
        kept = {name: spec.env.get(f"({name})", node.label) for name, node in spec.extras.items()}
        contrasts = {label: found for label, node in formula.variables.items() if (found := contrast_for(spec, node))}
        options = self.choices | kept | {"contrasts": contrasts, "na_action": spec.na_action}
        options |= {"control": model.control, "data": frame.data} | changes
        given = {} if changes.get("env") is None else changes["env"]
        if not isinstance(given, Mapping):
            raise ArgumentError('env must be a dict of names and their values, such as {"k": 2}.')
        options["env"] = env | dict(given)
        if "data" in changes:
            options["data"] = open_data(changes["data"])
            replaced = {f"({name})" for name in ROW_ARGUMENTS if name in changes} | set(given)
            _refuse_stale_arrays(frame, options["data"], replaced)
        return self.function(formula, **options)


def _refuse_stale_arrays(frame: ModelFrame, data: Any, replaced: set[str]) -> None:
    """An array is matched by position, so it belongs to the old rows. A Series finds its rows by label."""
    spec = frame.spec
    stale = [
        name.strip("()")
        for name, value in spec.env.items()
        if frame.formula_state.is_outside_vector(name)
        and not (name in replaced or isinstance(value, pd.Series) or name in data.names)
    ]
    if stale and not frame.data.has_same_rows(data):
        raise DataError(f"{stale[0]} was given as an array for the old rows. Give it again along with the new data.")
