"""A model frame without its rows: all the sections that say how new rows become a model matrix."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from poisreg.families.distribution import Distribution
from poisreg.families.family import Family
from poisreg.formula.formula import Formula
from poisreg.formula.state import FormulaState, response_key
from poisreg.formula.syntax import Node
from poisreg.frame.absorbed_columns import with_absorbed
from poisreg.frame.columns import model_columns
from poisreg.frame.groupings import GroupingColumns
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.spec import ModelSpec, by_predictor, names_in
from poisreg.frame.weights import Fractions, WeightMeaning
from poisreg.saving import inputs, terms
from poisreg.saving.absorbed import read_factors
from poisreg.saving.entries import Entry, Section, without_absent
from poisreg.saving.expressions import expression_text, read_expression
from poisreg.saving.learnt import learnt_section, read_learnt
from poisreg.saving.no_rows import FrameWithoutRows, NoData, NoRows
from poisreg.saving.random_effects import read_groupings

_ARGUMENTS = ("weights", "offset", "exposure")  # a subset has no bearing on new rows


def frame_sections(frame: ModelFrame) -> Section:
    spec = frame.spec
    state = frame.formula_state
    nodes = spec.model_nodes
    inputs.refuse_users_functions(frame, nodes.values())
    names = sorted(set(names_in(nodes)))
    return {
        "response": _response_section(frame),
        "arguments": {name: expression_text(spec.extras[name]) for name in _ARGUMENTS if name in spec.extras},
        "parts": [terms.part_as_json(part) for part in spec.formula.parts],
        "variables": terms.variables_section(spec.formula.variables, frame.columns.types),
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
    nobs = file["statistics"]["nobs"].count()
    random_effects = file.get("random_effects")
    groupings = read_groupings(random_effects, nobs) if random_effects else ()
    nodes, types = terms.read_variables(file["variables"])
    formula = _read_formula(file, nodes, groupings, distribution)
    state, env = _read_state(file, formula)

    arguments = file["arguments"]
    extras = {name: read_expression(arguments[name]) for name in _ARGUMENTS if arguments.get(name)}
    spec = ModelSpec(formula, family, extras, env=env, least_count=_least_count(distribution))
    if distribution and distribution.is_hurdle and "exposure" in extras:
        spec = replace(spec, written_formula=formula)  # which marks the zero part as having the exposure
    if absorbed := file.get("absorbed"):
        factors, absorb = read_factors(absorbed)
        spec = replace(spec, absorb=absorb)
        columns = with_absorbed(model_columns(formula, types, nobs, absorb.terms), factors)
    else:
        columns = model_columns(formula, types, nobs)

    response = file["response"]
    fractions = Fractions(*(response["has_fractions"][name].flag() for name in ("response", "weights", "totals")))
    frame = FrameWithoutRows(spec, NoData(), state, columns, NoRows(), nobs, Counter(), fractions, None, groupings)
    frame.weight_meaning = WeightMeaning(response["weights_are"].one_of([meaning.value for meaning in WeightMeaning]))
    return frame


def _read_formula(
    file: Entry, nodes: Mapping[str, Node], groupings: Sequence[GroupingColumns], distribution: Distribution | None
) -> Formula:
    has_zero_part = distribution is not None and "zero" in distribution.predictors
    entries = by_predictor(file["parts"].items(2 if has_zero_part else 1))
    if any(grouping.predictor not in entries for grouping in groupings):
        raise file["random_effects"].damage("is for a part that the model does not have")
    parts = []
    for predictor, entry in entries.items():
        of_part = [grouping for grouping in groupings if grouping.predictor == predictor]
        random = tuple(effects.term for grouping in of_part for effects in grouping.terms)
        parts.append(replace(terms.read_part(entry, nodes), random=random))
    return Formula(read_expression(file["response"]["expression"]), tuple(parts), file["formula"].text())


def _read_state(file: Entry, formula: Formula) -> tuple[FormulaState, dict[str, object]]:
    """What the formula has learnt, and its `env`."""
    state = FormulaState()
    inputs.read_columns(file["columns"], state)
    # An array is known to `env` by its name alone, so that new rows are told why it cannot serve them.
    env: dict[str, object] = dict.fromkeys(filter(state.is_outside_vector, state.origins))
    env |= inputs.read_constants(file["constants"], state)
    read_learnt(file["learnt"], state)
    if levels := file["response"].get("levels"):
        state.levels[response_key(str(formula.response))] = levels.texts()
    return state, env


def _least_count(distribution: Distribution | None) -> int | None:
    """Only a two-part or truncated model insists on whole counts."""
    if distribution is None or distribution is distribution.count:
        return None
    return 0 if "zero" in distribution.predictors else 1
