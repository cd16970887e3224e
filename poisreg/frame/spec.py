"""Everything that a user says about a model's rows and columns, checked and parsed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from poisreg.errors import ArgumentError, choose, suggestion, warn
from poisreg.families.family import Family
from poisreg.formula.contrasts import Contrast, read_contrast
from poisreg.formula.formula import Formula
from poisreg.formula.parser import parse_expression
from poisreg.formula.syntax import Name, Node
from poisreg.frame import exposure
from poisreg.frame.copies import private_copy
from poisreg.predictors import Predictor

Part = TypeVar("Part")

ROW_ARGUMENTS = ("weights", "offset", "exposure", "subset")
NA_ACTIONS = ("omit", "exclude", "fail")
_PREDICTORS_OF_PARTS: tuple[Predictor, ...] = ("mean", "zero")


def by_predictor(parts: Sequence[Part]) -> dict[Predictor, Part]:
    """Something for each part of a formula `y ~ mean | zero`, under the name of that part's linear predictor."""
    return dict(zip(_PREDICTORS_OF_PARTS, parts, strict=False))


@dataclass(frozen=True, eq=False)
class ModelSpec:
    formula: Formula
    family: Family | None  # None when only the model matrix is wanted
    extras: dict[str, Node] = field(default_factory=dict)  # by the names in ROW_ARGUMENTS
    contrasts: dict[str, Contrast] = field(default_factory=dict)
    na_action: str = "omit"
    env: dict[str, Any] = field(default_factory=dict)
    least_count: int | None = None  # set where the response must be whole numbers
    also_required: tuple[Node, ...] = ()  # not in the model, but rows where they are missing are dropped
    written_formula: Formula | None = None  # set where `formula` has a term that the user did not write

    @cached_property
    def offsets(self) -> dict[Predictor, tuple[Node, ...]]:
        """The arguments `offset` and `exposure` belong to the mean."""
        first, *others = (part.offsets for part in self.formula.parts)
        if "offset" in self.extras:
            first += (self.extras["offset"],)
        if "exposure" in self.extras and self.multiplier is None:
            first += (exposure.log_of(self.extras["exposure"]),)
        return by_predictor([first, *others])

    @cached_property
    def multiplier(self) -> Node | None:
        """The exposure, under a link where it multiplies the mean without being an offset."""
        if "exposure" in self.extras and self.family and not exposure.is_an_offset(self.family):
            return self.extras["exposure"]
        return None

    @cached_property
    def offset_nodes(self) -> dict[str, Node]:
        return {node.label: node for nodes in self.offsets.values() for node in nodes}

    @cached_property
    def predictor_nodes(self) -> dict[str, Node]:
        """What new rows must supply."""
        multipliers = {self.multiplier.label: self.multiplier} if self.multiplier else {}
        return self.formula.variables | self.offset_nodes | multipliers

    @cached_property
    def model_nodes(self) -> dict[str, Node]:
        given = (self.formula.response, self.extras.get("weights"))
        return {node.label: node for node in given if node} | self.predictor_nodes

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """All whose missing values drop a row."""
        others = (*self.formula.removed, *self.also_required, self.extras.get("subset"))
        return self.model_nodes | {node.label: node for node in others if node}

    def names(self, nodes: Mapping[str, Node]) -> list[str]:
        return [name for node in nodes.values() for name in node.names()]

    def __getstate__(self) -> dict[str, Any]:
        used = {*self.names(self.nodes), *(name for node in self.nodes.values() for name in node.calls())}
        return vars(self) | {"env": {name: value for name, value in self.env.items() if name in used}}


def model_spec(
    formula: Formula, family: Family | None, options: Mapping[str, Any], least_count: int | None = None
) -> ModelSpec:
    if all(type(value) is str for value in options.values()):
        return _recipe_from_text(formula, family, tuple(options.items()), least_count)
    return _read_recipe(formula, family, options, least_count)


@lru_cache(maxsize=64)
def _recipe_from_text(
    formula: Formula, family: Family | None, options: tuple[tuple[str, str], ...], least_count: int | None
) -> ModelSpec:
    """A simulation asks for the same one thousands of times."""
    return _read_recipe(formula, family, dict(options), least_count)


def _read_recipe(
    formula: Formula, family: Family | None, options: Mapping[str, Any], least_count: int | None
) -> ModelSpec:
    env = options.get("env")
    if not (env is None or (isinstance(env, Mapping) and all(isinstance(name, str) for name in env))):
        raise ArgumentError('env must be a dict of names and their values, such as {"k": 2}.')
    env, extras = dict(env or {}), {}
    for argument in ROW_ARGUMENTS:
        given = options.get(argument)
        if isinstance(given, str):
            extras[argument] = parse_expression(given)
        elif given is not None:
            if type(given).__module__.startswith("dask"):
                raise ArgumentError(f"With Dask, give {argument} as the name of a column, or an expression.")
            # No formula can spell this name without backticks, so it shadows nothing.
            env[f"({argument})"] = given
            extras[argument] = Name(f"({argument})", label=f"<{argument}>")
    if family and "exposure" in extras:
        exposure.require_meaning(family)
    spec = ModelSpec(
        formula,
        family,
        extras,
        _read_contrasts(options.get("contrasts")),
        choose("na_action", str(options.get("na_action", "omit")).removeprefix("na."), NA_ACTIONS),
        env,
        least_count,
    )
    if env:
        used = set(spec.names(spec.nodes))
        for name, value in env.items():
            # A vector that the formula does not use may still be read later, by add1() or update().
            if name in used or (isinstance(value, np.ndarray | pd.Series) and value.ndim == 1):
                env[name] = private_copy(value)
    return spec


def for_hurdle(spec: ModelSpec) -> ModelSpec:
    """The recipe with the exposure in the zero part too."""
    if "exposure" not in spec.extras:
        return spec
    formula = exposure.with_exposure_in_zero_part(spec.formula, spec.extras["exposure"])
    return replace(spec, formula=formula, written_formula=spec.formula)


def _read_contrasts(given: object) -> dict[str, Contrast]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ArgumentError('contrasts must be a dict by variable, such as {"g": "contr.sum"}.')
    return {str(name): read_contrast(contrast, name) for name, contrast in given.items()}


def contrast_for(spec: ModelSpec, node: Node) -> Contrast | None:
    return next((found for name, found in spec.contrasts.items() if _names(name, node)), None)


def _names(name: str, node: Node) -> bool:
    """Whether a key of `contrasts` means this variable, however it is spaced or quoted."""
    squeezed = ["".join(text.replace("'", '"').replace("`", "").split()) for text in (name, node.label)]
    return squeezed[0] == squeezed[1]


def warn_of_idle_contrasts(spec: ModelSpec) -> None:
    variables = spec.formula.variables
    for name in spec.contrasts:
        if not any(_names(name, node) for node in variables.values()):
            inside = [label for label, node in variables.items() if name in node.names()]
            hint = f" Did you mean {inside[0]!r}?" if inside else suggestion(name, variables)
            warn(f"contrasts has an entry for {name}, which is not a variable of the formula.{hint}")
