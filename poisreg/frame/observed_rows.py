"""New rows with their responses and weights, by which a fit is judged."""

from dataclasses import replace
from functools import partial

from poisreg.errors import DataError, listing
from poisreg.frame.contents import Contents
from poisreg.frame.groupings import require_group_columns
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.rows import give_warnings
from poisreg.frame.spec import ModelSpec
from poisreg.frame.table import DataSource, open_data
from poisreg.frame.variables import evaluate_for_fit


def observed_rows(frame: ModelFrame, data: object, must_have_rows: bool) -> ModelFrame:
    """Coded with the fit's levels, centres and knots. Incomplete rows do not count, and are NaN in per-row results."""
    source = open_data(data)
    # An array from outside the data is refused when it comes to be read.
    if absent := [name for name in absent_outcomes(frame, source) if name not in frame.spec.env]:
        raise DataError(
            f"Predictions are judged by the response, with any weights, so the new rows need {listing(absent)}. "
            "For the predictions alone, use predict() or augment()."
        )
    if frame.groupings and frame.spec.random == "fitted":
        require_group_columns(frame.spec, source)
    spec = _for_all_rows(frame.spec)
    evaluation = partial(evaluate_for_fit, spec, are_new=True)
    variables = source.evaluate(evaluation, spec.names, frame.formula_state.copy(), frame.threads)
    contents = variables.reduce(Contents.of, Contents.merged)
    if must_have_rows:
        contents.require_rows()
        give_warnings(contents.warnings)
    partitions = variables.map(partial(frame.packer(), variables.threads))
    return replace(frame, data=source, partitions=partitions, nobs=contents.nobs, dropped=contents.dropped)


def absent_outcomes(frame: ModelFrame, source: DataSource) -> list[str]:
    """What the fit's response and weights read from its rows, and new rows lack."""
    spec = frame.spec
    nodes = [node for node in (spec.formula.response, spec.extras.get("weights")) if node]
    names = dict.fromkeys(name for node in nodes for name in node.names())
    origins = frame.formula_state.origins
    return [name for name in names if name not in source.names and origins.get(name) != "constant"]


def _for_all_rows(spec: ModelSpec) -> ModelSpec:
    """Without what chose the fit's rows: those outside its subset are the very ones to judge it by."""
    return replace(
        spec,
        formula=spec.formula.updated(". ~ .") if spec.formula.removed else spec.formula,  # which forgets them
        extras={argument: node for argument, node in spec.extras.items() if argument != "subset"},
        also_required=(),
        na_action="exclude",
    )
