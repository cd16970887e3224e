"""Evaluates a model's variables on a table. As in R's `model.frame`, that comes before any row is dropped."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.threads import over_columns
from poisreg.errors import DataError, suggestion
from poisreg.formula.evaluate import Scope
from poisreg.formula.state import FormulaState
from poisreg.formula.syntax import Name, Node
from poisreg.formula.terms import inside_offset
from poisreg.formula.values import Matrix, Value, is_clean, missing_rows, numbers
from poisreg.frame import exposure
from poisreg.frame.misreadings import misreadings
from poisreg.frame.omission import Omission, refuse_infinite
from poisreg.frame.response import Response, is_paired, read_response
from poisreg.frame.rows import RowSelection, RowWarnings
from poisreg.frame.spec import ModelSpec
from poisreg.frame.table import DataTable
from poisreg.predictors import Predictor


@dataclass(eq=False)
class Variables:
    """A model's variables in one partition."""

    selection: RowSelection
    values: dict[str, Value]  # of the variables in the terms, over all rows of the table
    random_values: dict[str, Value]  # likewise, of those in any random terms

    # Over the kept rows:
    offsets: dict[Predictor, Floats]
    exposure: Floats | None = None  # only where it is no offset
    response: Response = field(default_factory=Response)
    absorbed: dict[str, Value] = field(default_factory=dict)  # the variables of the absorbed factors
    absorbed_codes: list[Integers] | None = None  # of those factors, if they were found together with their levels

    dropped: Counter[str] = field(default_factory=Counter)  # rows, by reason
    missing: Counter[str] = field(default_factory=Counter)  # values, by variable
    warnings: RowWarnings = field(default_factory=dict)


def variables_of(selection: RowSelection, values: Mapping[str, Value], spec: ModelSpec) -> Variables:
    """The variables of the terms among `values`, with those offsets that are among them."""
    offsets = {predictor: _total_offset(nodes, values) for predictor, nodes in spec.offsets.items()}
    return Variables(
        selection,
        {label: values[label] for label in spec.formula.variables},
        {label: values[label] for label in spec.random_nodes if label in values},
        {predictor: selection.at_kept(offset) for predictor, offset in offsets.items() if offset is not None},
        absorbed={label: selection.at_kept(values[label]) for label in spec.absorbed_nodes},
    )


def evaluate_for_fit(
    spec: ModelSpec, table: DataTable, state: FormulaState, threads: int | None, are_new: bool = False
) -> Variables:
    """The rows of a fit, with their response checked. With `are_new` they are rows to judge a finished fit by."""
    if are_new:
        _require_columns_of_offsets(spec, table, state)
    scope = Scope(table, spec.env, state, new_rows=are_new)
    values = _evaluate(scope, table, spec)
    weights = _one_column(values, spec.extras["weights"]) if "weights" in spec.extras else None
    direct_exposures = _one_column(values, spec.direct_exposure) if spec.direct_exposure else None
    if "exposure" in spec.extras and not are_new:
        _refuse_repeated_exposure(spec, scope, values)

    unclean = _unclean(values, table.rows, threads)
    if unclean or _may_drop_complete_rows(spec, values):
        omission = Omission(table, spec, scope)
        omission.apply(values, unclean, weights, direct_exposures, _total_offset(spec.offsets["mean"], values))
        variables = variables_of(omission.selection(), values, spec)
        variables.dropped = omission.dropped
        variables.missing = omission.missing
        variables.warnings = omission.warnings
    else:
        variables = variables_of(RowSelection(table), values, spec)

    selection = variables.selection
    if direct_exposures is not None:
        variables.exposure = selection.at_kept(direct_exposures)
    if spec.formula.response and spec.family:
        response = values[spec.formula.response.label]
        variables.response = read_response(spec, response, weights, selection, state, variables.warnings)
        if not state.is_partition:
            variables.warnings |= misreadings(selection, spec.formula.response, response)
    variables.warnings |= _warnings_of_functions(scope, selection)
    return variables


def evaluate_new_rows(
    spec: ModelSpec, table: DataTable, state: FormulaState, threads: int | None, with_offsets: bool, with_weights: bool
) -> Variables:
    """Rows to predict for. Those with a missing value stay in the results, as NaN."""
    nodes = spec.predictor_nodes if with_offsets else spec.term_nodes | spec.random_nodes
    if with_offsets:
        _require_columns_of_offsets(spec, table, state)
    if with_weights:
        weights = spec.extras["weights"]
        _require_columns_of_weights(weights, table, spec)
        nodes = nodes | {weights.label: weights}
    scope = Scope(table, spec.env, state, new_rows=True)
    values = scope.variables(nodes)

    unclean = _unclean(values, table.rows, threads)
    is_complete = np.ones(table.rows, bool)
    for value in unclean.values():
        is_complete &= ~missing_rows(value)
    selection = RowSelection(table, kept=None if is_complete.all() else np.flatnonzero(is_complete))
    variables = variables_of(selection, values, spec)
    if unclean:
        # An infinite offset is no fault here, since zero exposure predicts no events. An infinite term is.
        if with_offsets and spec.written_formula:
            _hide_zero_exposure(variables.values, exposure.log_of(spec.extras["exposure"]).label)
        term_values = variables.random_values | variables.values
        in_terms = {label: term_values[label] for label in unclean if label in term_values}
        refuse_infinite(in_terms, spec, table.index, is_complete)

    if with_offsets and spec.direct_exposure:
        direct_exposures = _one_column(values, spec.direct_exposure)
        exposure.refuse_negative(spec.direct_exposure, table.index, direct_exposures < 0)
        variables.exposure = selection.at_kept(direct_exposures)
    if with_weights:
        variables.response = Response(weights=_positive_weights(weights, values, selection))
    variables.warnings = _warnings_of_functions(scope, selection)
    return variables


def _evaluate(scope: Scope, table: DataTable, spec: ModelSpec) -> dict[str, Value]:
    """Of a column outside the model, as in `y ~ . - name`, a fit reads and keeps only where it is missing."""
    if not (spec.formula.removed or spec.also_required):
        return scope.variables(spec.nodes)
    marks: dict[str, Value] = {}
    to_evaluate = {}
    for label, node in spec.nodes.items():
        is_outside_model = label not in spec.model_nodes and node is not spec.extras.get("subset")
        missing_marks = table.missing_marks(node.name) if is_outside_model and isinstance(node, Name) else None
        if missing_marks is None:
            to_evaluate[label] = node
        else:
            marks[label] = missing_marks
    return scope.variables(to_evaluate) | marks


def _unclean(values: dict[str, Value], rows: int, threads: int | None) -> dict[str, Value]:
    """The variables that have a missing or infinite value. Most data has none, and then skips all search for them."""
    are_clean = over_columns(is_clean, values.values(), rows, threads)
    if all(are_clean):
        return {}
    return {label: values[label] for label, clean in zip(values, are_clean, strict=True) if not clean}


def _may_drop_complete_rows(spec: ModelSpec, values: Mapping[str, Value]) -> bool:
    """Whether a row could lie outside the subset, or have no weight, exposure or trials."""
    if "subset" in spec.extras or "weights" in spec.extras or spec.direct_exposure:
        return True
    response = spec.formula.response
    return bool(response and spec.family and is_paired(values[response.label], spec.family))


def _one_column(values: Mapping[str, Value], node: Node) -> Floats:
    value = values[node.label]
    if isinstance(value, Matrix) and len(value.suffixes) != 1:
        raise DataError(f"{node.label} has {len(value.suffixes)} columns, where one number for each row is needed.")
    return numbers(value)


def _total_offset(nodes: tuple[Node, ...], values: Mapping[str, Value]) -> Floats | None:
    terms = [_one_column(values, node) for node in nodes if node.label in values]
    return sum(terms[1:], terms[0]) if terms else None


def _refuse_repeated_exposure(spec: ModelSpec, scope: Scope, values: Mapping[str, Value]) -> None:
    exposure_node = spec.extras["exposure"]
    other_offsets = spec.offsets["mean"]
    if not spec.direct_exposure:
        other_offsets = other_offsets[:-1]  # the last is log(exposure)
    exposure_values = numbers(scope.variable(exposure_node))
    for offset in other_offsets:
        exposure.refuse_repeat(offset, _one_column(values, offset), exposure_node, exposure_values)
    response = spec.formula.response
    if response and spec.family and not spec.family.is_proportion:
        weights = _one_column(values, spec.extras["weights"]) if "weights" in spec.extras else None
        exposure.refuse_rate(response, values[response.label], weights, exposure_node, exposure_values)


def _warnings_of_functions(scope: Scope, selection: RowSelection) -> RowWarnings:
    """What the formula's functions warned of, as far as it concerns rows that are kept."""
    warnings = {}
    for message, is_concerned in scope.row_warnings.items():
        cited = selection.cite(is_concerned if selection.kept is None else is_concerned[selection.kept])
        if cited.total:
            warnings[message] = cited
    return warnings


def _require_columns_of_offsets(spec: ModelSpec, table: DataTable, state: FormulaState) -> None:
    """statsmodels takes a missing exposure for 1, which silently turns counts into rates."""
    offsets = [inside_offset(node) for node in spec.offset_nodes.values()]
    # Each as the log of an exposure, under whatever link.
    if spec.direct_exposure:
        offsets.append(exposure.log_of(spec.direct_exposure))
    for offset in offsets:
        absent = [name for name in offset.names() if name not in table and state.origins.get(name) == "column"]
        if not absent:
            continue
        name = absent[0]
        message = f"The new rows have no column {name}.{suggestion(name, table.names)}"
        if offset.label == exposure.log_of(Name(name)).label:
            raise DataError(
                f"{message} It is the fit's exposure: give each row its own for expected counts, or set {name} to 1 "
                "for rates per unit."
            )
        raise DataError(f"{message} The fit's offset is {offset.label}, so each row needs its value.")


def _require_columns_of_weights(weights: Node, table: DataTable, spec: ModelSpec) -> None:
    for name in weights.names():
        if name not in table and name not in spec.env:
            raise DataError(
                f"The distribution of a new response depends on its weight, {weights.label}, so the new rows need "
                f"the column {name}."
            )


def _positive_weights(node: Node, values: Mapping[str, Value], selection: RowSelection) -> Floats:
    weights = selection.at_kept(_one_column(values, node))
    if (weights <= 0).any():
        raise DataError(
            f"The weight {node.label} is not positive in {selection.cite(weights <= 0)}, so a new response "
            "there has no finite variance."
        )
    return weights


def _hide_zero_exposure(values: dict[str, Value], label: str) -> None:
    """Keep log(0) out of a hurdle's zero part. The offset still marks the row as one where nothing can happen."""
    if label in values:
        log_exposure = numbers(values[label])
        values[label] = np.where(log_exposure == -np.inf, 0.0, log_exposure)
