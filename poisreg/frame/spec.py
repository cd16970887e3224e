"""Everything that a user says about a model's rows and columns, checked and parsed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd

from poisreg.errors import ArgumentError, choose, suggestion, warn
from poisreg.families.family import Family
from poisreg.formula.contrasts import Contrast, read_contrast
from poisreg.formula.formula import Formula
from poisreg.formula.parser import parse_expression
from poisreg.formula.syntax import Name, Node
from poisreg.formula.terms import Terms
from poisreg.frame import exposure
from poisreg.frame.absorbed import read_absorb, refuse_absorbed_response
from poisreg.frame.copies import private_copy
from poisreg.frame.default_errors import DefaultErrors
from poisreg.predictors import Predictor

Part = TypeVar("Part")

# Whose mean a mixed model predicts: that of each row's own group, of a typical group, or of all groups together.
GroupChoice = Literal["fitted", "zero", "average"]

ROW_ARGUMENTS = ("weights", "offset", "exposure", "subset")
NA_ACTIONS = ("omit", "exclude", "fail")
_PREDICTORS_OF_PARTS: tuple[Predictor, ...] = ("mean", "zero")


def by_predictor(parts: Sequence[Part]) -> dict[Predictor, Part]:
    """Something for each part of a formula `y ~ mean | zero`, under the name of that part's linear predictor."""
    return dict(zip(_PREDICTORS_OF_PARTS, parts, strict=False))


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A node is a parsed expression. Each dict of nodes here has them under their labels, such as "log(x)"."""

    formula: Formula
    family: Family | None  # None when only the model matrix is wanted
    extras: dict[str, Node] = field(default_factory=dict)  # by the names in ROW_ARGUMENTS
    contrasts: dict[str, Contrast] = field(default_factory=dict)
    na_action: str = "omit"
    env: dict[str, Any] = field(default_factory=dict)  # the user's values and functions from outside the data
    least_count: int | None = None  # 0, or 1 under truncation, where the response must be whole numbers
    also_required: tuple[Node, ...] = ()  # not in the model, but rows where they are missing are dropped
    written_formula: Formula | None = None  # set where `formula` has a term that the user did not write
    errors: DefaultErrors | None = None  # None where the fit's errors are the model's own
    absorb: Terms | None = None  # the factors whose effects are fitted, but are no coefficients
    random: GroupChoice = "fitted"

    @cached_property
    def offsets(self) -> dict[Predictor, tuple[Node, ...]]:
        """The arguments `offset` and `exposure` belong to the mean, where log(exposure) comes last."""
        offsets = by_predictor([part.offsets for part in self.formula.parts])
        if "offset" in self.extras:
            offsets["mean"] += (self.extras["offset"],)
        if "exposure" in self.extras and self.direct_exposure is None:
            offsets["mean"] += (exposure.log_of(self.extras["exposure"]),)
        return offsets

    @cached_property
    def direct_exposure(self) -> Node | None:
        """The exposure, under a link where it multiplies the mean directly, and is no offset."""
        if "exposure" in self.extras and self.family and not exposure.is_an_offset(self.family):
            return self.extras["exposure"]
        return None

    @cached_property
    def offset_nodes(self) -> dict[str, Node]:
        return {node.label: node for nodes in self.offsets.values() for node in nodes}

    @property
    def text(self) -> str:
        """The formula with any absorbed factors, as it tells a model from others."""
        return f"{self.formula.text}, absorbing {self.absorb.written.label}" if self.absorb else self.formula.text

    @cached_property
    def absorbed_nodes(self) -> dict[str, Node]:
        return self.absorb.used if self.absorb else {}

    @cached_property
    def term_nodes(self) -> dict[str, Node]:
        """The variables of all terms, absorbed or not."""
        return self.formula.variables | self.absorbed_nodes

    @cached_property
    def predictor_nodes(self) -> dict[str, Node]:
        """What new rows must supply."""
        return self.term_nodes | self.random_nodes | self.offset_nodes | _by_label(self.direct_exposure)

    @cached_property
    def random_nodes(self) -> dict[str, Node]:
        """What new rows must supply for the random terms."""
        if self.random == "zero":
            return {}
        return self.formula.random_slopes | (self.formula.groups if self.random == "fitted" else {})

    @cached_property
    def model_nodes(self) -> dict[str, Node]:
        """All that enter the likelihood."""
        return _by_label(self.formula.response, self.extras.get("weights")) | self.predictor_nodes

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """All whose missing values drop a row."""
        return self.model_nodes | _by_label(*self.formula.removed, *self.also_required, self.extras.get("subset"))

    @cached_property
    def names(self) -> list[str]:
        """The columns, or values from `env`, that a fit reads."""
        return names_in(self.nodes)

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds only the part of `env` that the model uses."""
        functions = [function for node in self.nodes.values() for function in node.calls()]
        used = {*self.names, *functions}
        return vars(self) | {"env": {name: value for name, value in self.env.items() if name in used}}


def names_in(nodes: Mapping[str, Node]) -> list[str]:
    return [name for node in nodes.values() for name in node.names()]


def _by_label(*nodes: Node | None) -> dict[str, Node]:
    return {node.label: node for node in nodes if node}


def model_spec(
    formula: Formula, family: Family | None, options: Mapping[str, object], least_count: int | None = None
) -> ModelSpec:
    """`options` are the keyword arguments of a function such as `glm`."""
    if all(value is None or type(value) is str for value in options.values()):
        return _cached_spec(formula, family, tuple(options.items()), least_count)
    return _read_spec(formula, family, options, least_count)


@lru_cache(maxsize=64)
def _cached_spec(
    formula: Formula, family: Family | None, options: tuple[tuple[str, object], ...], least_count: int | None
) -> ModelSpec:
    """A simulation asks for the same one thousands of times."""
    return _read_spec(formula, family, dict(options), least_count)


def _read_spec(
    formula: Formula, family: Family | None, options: Mapping[str, object], least_count: int | None
) -> ModelSpec:
    env = _read_env(options.get("env"))
    extras = {}
    for argument in ROW_ARGUMENTS:
        if options.get(argument) is not None:
            extras[argument] = _read_row_argument(argument, options[argument], env)
    if family and "exposure" in extras:
        exposure.require_meaning(family)
    contrasts = _read_contrasts(options.get("contrasts"))
    na_action = choose("na_action", str(options.get("na_action", "omit")).removeprefix("na."), NA_ACTIONS)
    absorb = read_absorb(options.get("absorb"))
    refuse_absorbed_response(absorb, formula.response)
    spec = ModelSpec(formula, family, extras, contrasts, na_action, env, least_count, absorb=absorb)

    # The user may edit these later. A vector that the formula does not use may yet be read by add1() or update().
    for name, value in env.items():
        is_vector = isinstance(value, np.ndarray | pd.Series) and value.ndim == 1
        if is_vector or name in spec.names:
            env[name] = private_copy(value)
    return spec


def _read_env(env: object) -> dict[str, Any]:
    if env is None:
        return {}
    if not (isinstance(env, Mapping) and all(isinstance(name, str) for name in env)):
        raise ArgumentError('env must be a dict of names and their values, such as {"k": 2}.')
    return dict(env)


def _read_row_argument(argument: str, value: object, env: dict[str, Any]) -> Node:
    """Text is an expression. An array goes into `env`, under a name such as "(weights)" that shadows no column."""
    if isinstance(value, str):
        if value.lstrip().startswith("~"):
            expression = value.strip("~ ")
            raise ArgumentError(f'{argument} takes an expression, and no formula. Write {argument}="{expression}".')
        return parse_expression(value)
    if type(value).__module__.startswith("dask"):
        raise ArgumentError(f"With Dask, give {argument} as the name of a column, or an expression.")
    env[f"({argument})"] = value
    return Name(f"({argument})", label=f"<{argument}>")


def _read_contrasts(contrasts: object) -> dict[str, Contrast]:
    if contrasts is None:
        return {}
    if not isinstance(contrasts, Mapping):
        raise ArgumentError('contrasts must be a dict by variable, such as {"g": "contr.sum"}.')
    return {str(name): read_contrast(contrast, name) for name, contrast in contrasts.items()}


def for_hurdle(spec: ModelSpec) -> ModelSpec:
    """The same model, with any exposure in the zero part too."""
    if "exposure" not in spec.extras:
        return spec
    formula = exposure.with_exposure_in_zero_part(spec.formula, spec.extras["exposure"])
    return replace(spec, formula=formula, written_formula=spec.formula)


def contrast_for(spec: ModelSpec, variable: Node) -> Contrast | None:
    """The contrasts that the user chose for a variable, if any."""
    for name, contrast in spec.contrasts.items():
        if _plain_spelling(name) == _plain_spelling(variable.label):
            return contrast
    return None


def warn_of_idle_contrasts(spec: ModelSpec) -> None:
    variables = spec.formula.variables | spec.formula.random_slopes
    for name in spec.contrasts:
        if _plain_spelling(name) in map(_plain_spelling, variables):
            continue
        containing = [label for label, node in variables.items() if name in node.names()]
        hint = f" Did you mean {containing[0]!r}?" if containing else suggestion(name, variables)
        warn(f"contrasts has an entry for {name}, which is not a variable of the formula.{hint}")


def _plain_spelling(label: str) -> str:
    """A key of `contrasts` means a variable however it is spaced or quoted."""
    return "".join(label.replace("'", '"').replace("`", "").split())
