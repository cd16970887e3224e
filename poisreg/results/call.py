"""How a fit was asked for: enough to print the call, and to make it again with changes."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from poisreg.errors import ArgumentError, DataError
from poisreg.fitting.model import Model
from poisreg.sample.recipe import ROW_ARGUMENTS, contrast_for
from poisreg.sample.sample import Sample
from poisreg.sample.table import Table, open_data


@dataclass(frozen=True, eq=False)
class Call:
    function: Callable[..., Any]
    choices: dict[str, Any]  # the function's own arguments: family, dist or link

    def text(self, model: Model) -> str:
        recipe = model.sample.recipe
        arguments = {"formula": recipe.formula.text}
        for name, value in self.choices.items():
            arguments[name] = json.dumps(value) if isinstance(value, str) else value.spelling
        arguments |= {name: node.label for name, node in recipe.extras.items()}
        if recipe.contrasts:
            kinds = (f'{name} = "contr.{contrast.kind}"' for name, contrast in recipe.contrasts.items())
            arguments["contrasts"] = f"list({', '.join(kinds)})".replace('"contr.matrix"', "<matrix>")
        if recipe.na_action != "omit":
            arguments["na_action"] = json.dumps(recipe.na_action)
        return f"{self.function.__name__}({', '.join(f'{name} = {value}' for name, value in arguments.items())})"

    def again(self, model: Model, change: str | None, changes: dict[str, Any]) -> Any:
        if not (change is None or isinstance(change, str)):
            raise ArgumentError('update() takes a formula such as ". ~ . + x" first, and other changes by name.')
        sample = model.sample
        recipe = sample.recipe
        formula = recipe.written_formula or recipe.formula
        if change is not None:
            formula = formula.updated(change)
        env = {name: value for name, value in recipe.env.items() if not name.startswith("(")}
        kept = {name: recipe.env.get(f"({name})", node.label) for name, node in recipe.extras.items()}
        contrasts = {label: found for label, node in formula.variables.items() if (found := contrast_for(recipe, node))}
        options = self.choices | kept | {"contrasts": contrasts, "na_action": recipe.na_action}
        options |= {"control": model.control, "data": sample.data} | changes
        given = {} if changes.get("env") is None else changes["env"]
        if not isinstance(given, Mapping):
            raise ArgumentError('env must be a dict of names and their values, such as {"k": 2}.')
        options["env"] = env | dict(given)
        if "data" in changes:
            options["data"] = open_data(changes["data"])
            replaced = {f"({name})" for name in ROW_ARGUMENTS if name in changes} | set(given)
            _refuse_stale_arrays(sample, options["data"], replaced)
        return self.function(formula, **options)


def _refuse_stale_arrays(sample: Sample, data: Any, replaced: set[str]) -> None:
    """An array is matched by position, so it belongs to the old rows. A Series finds its rows by label."""
    recipe = sample.recipe
    stale = [
        name.strip("()")
        for name, value in recipe.env.items()
        if sample.memory.facts.get(("origin", name)) == "outside"
        and not (name in replaced or isinstance(value, pd.Series) or name in data.names)
    ]
    if stale and not (isinstance(data, Table) and sample.data.has_same_rows(data)):
        raise DataError(f"{stale[0]} was given as an array for the old rows. Give it again along with the new data.")
