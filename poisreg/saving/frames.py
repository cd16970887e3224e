"""A model frame without its rows: all the sections that say how new rows become a model matrix."""

from collections import Counter

from poisreg.families.distribution import Distribution
from poisreg.families.family import Family
from poisreg.formula.formula import Formula
from poisreg.formula.state import FormulaState, response_key
from poisreg.frame.columns import model_columns
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.spec import ModelSpec, names_in
from poisreg.frame.weights import Fractions, WeightMeaning
from poisreg.saving import inputs, terms
from poisreg.saving.entries import Entry, Section, without_absent
from poisreg.saving.expressions import expression_text, read_expression
from poisreg.saving.learnt import learnt_section, read_learnt
from poisreg.saving.no_rows import FrameWithoutRows, NoData, NoRows

_ARGUMENTS = ("weights", "offset", "exposure")  # a subset has no bearing on new rows


def frame_sections(frame: ModelFrame) -> Section:
    spec = frame.spec
    state = frame.formula_state
    nodes = spec.model_nodes
    inputs.refuse_users_functions(frame, nodes.values())
    names = dict.fromkeys(names_in(nodes))
    return {
        "response": _response_section(frame),
        "arguments": {name: expression_text(spec.extras[name]) for name in _ARGUMENTS if name in spec.extras},
        "parts": terms.parts_section(frame),
        "variables": terms.variables_section(frame),
        "columns": inputs.columns_section(state, names),
        "constants": inputs.constants_section(frame, names),
        "learnt": learnt_section(state, nodes.values()),
    }


def _response_section(frame: ModelFrame) -> Section:
    response = frame.spec.formula.response
    assert response
    fractions = frame.fractions
    section = {
        "expression": expression_text(response),
        "levels": list(frame.formula_state.response_levels(response.label)) or None,
        "weights_are": frame.weight_meaning.value,
        "has_fractions": {
            "response": bool(fractions.in_response),
            "weights": bool(fractions.in_weights),
            "totals": bool(fractions.in_totals),
        },
    }
    return without_absent(section)


def read_frame(file: Entry, family: Family, distribution: Distribution | None) -> ModelFrame:
    response = file["response"]
    nodes, types = terms.read_variables(file["variables"])
    parts = tuple(terms.read_part(part, nodes) for part in file["parts"].items())
    has_zero_part = distribution is not None and "zero" in distribution.predictors
    if len(parts) != (2 if has_zero_part else 1):
        raise file["parts"].damage("has the wrong number of parts for this family")
    response_node = read_expression(response["expression"])
    formula = Formula(response_node, parts, file["formula"].text())

    state = FormulaState()
    inputs.read_columns(file["columns"], state)
    # An array is known to `env` by its name alone, so that new rows are told why it cannot serve them.
    env: dict[str, object] = dict.fromkeys(filter(state.is_outside_vector, state.origins))
    env |= inputs.read_constants(file["constants"], state)
    read_learnt(file["learnt"], state)
    if levels := response.get("levels"):
        state.levels[response_key(response_node.label)] = levels.texts()

    arguments = file["arguments"]
    extras = {name: read_expression(arguments[name]) for name in _ARGUMENTS if arguments.get(name)}
    has_exposure_in_zero_part = distribution is not None and distribution.is_hurdle and "exposure" in extras
    spec = ModelSpec(
        formula,
        family,
        extras,
        env=env,
        least_count=_least_count(distribution),
        written_formula=formula if has_exposure_in_zero_part else None,
    )

    nobs = file["statistics"]["nobs"].count()
    columns = model_columns(formula, types, nobs)
    fractions = Fractions(*(response["has_fractions"][name].flag() for name in ("response", "weights", "totals")))
    frame = FrameWithoutRows(spec, NoData(), state, columns, NoRows(), nobs, Counter(), fractions, threads=None)
    frame.weight_meaning = WeightMeaning(response["weights_are"].one_of([meaning.value for meaning in WeightMeaning]))
    return frame


def _least_count(distribution: Distribution | None) -> int | None:
    """Only a two-part or truncated model insists on whole counts."""
    if distribution is None or distribution is distribution.count:
        return None
    return 0 if "zero" in distribution.predictors else 1
