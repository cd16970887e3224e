"""The sections "columns" and "constants": the names that a model reads, and what each held in the fit.

A column is described and never stored. A constant, such as the k of `env={"k": 2}`, is stored with its value.
"""

import datetime
from collections.abc import Iterable
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from poisreg.errors import ArgumentError
from poisreg.formula.state import Categories, FormulaState
from poisreg.formula.syntax import Node
from poisreg.formula.values import Factor, Logical, Matrix, Times, Value
from poisreg.frame.model_frame import ModelFrame
from poisreg.saving.entries import Entry, Section, as_json, without_absent

_COLUMN_TYPES = ("number", "matrix", "text", "factor", "date")
_CONSTANT_TYPES = ("number", "logical", "matrix", "text", "factor", "date", "duration")
_FOLDER_OF_ZONES = "zoneinfo/"


def refuse_users_functions(frame: ModelFrame, nodes: Iterable[Node]) -> None:
    for node in nodes:
        for function in node.calls():
            if callable(frame.spec.env.get(function)):
                raise ArgumentError(
                    f"{node.label} calls {function}(), a function from env, and a saved model holds no code. Compute "
                    "it as a column of the data, or write it with the formula's own functions, and fit again."
                )


# Columns


def columns_section(state: FormulaState, names: Iterable[str]) -> list[Section]:
    columns = []
    for name in names:
        if state.varies_by_row(name):
            column = {
                "name": name,
                **_column_type(state, name),
                "given_as_array": state.is_outside_vector(name) or None,
            }
            columns.append(without_absent(column))
    return columns


def _column_type(state: FormulaState, name: str) -> Section:
    if name in state.time_zones:
        return {"type": "date", "time_zone": _zone_as_json(state.time_zones[name], name)}
    if categories := state.categories.get(name):
        if categories.is_text:
            return {"type": "text"}
        return {"type": "factor", "levels": list(categories.levels), "ordered": categories.ordered}
    width = state.widths.get(name, 1)
    return {"type": "number"} if width == 1 else {"type": "matrix", "width": width}


def read_columns(section: Entry, state: FormulaState) -> None:
    """Into the `state`."""
    for column in section.items():
        name = column["name"].text()
        column_type = column["type"].one_of(_COLUMN_TYPES)
        as_array = column.get("given_as_array")
        state.origins[name] = "outside vector" if as_array and as_array.flag() else "column"
        state.widths[name] = column["width"].count() if column_type == "matrix" else 1
        if column_type == "date":
            state.time_zones[name] = _read_zone(column.get("time_zone"))
        elif column_type == "text":
            state.categories[name] = Categories(is_text=True)
        elif column_type == "factor":
            state.categories[name] = Categories(False, column["levels"].texts(), column["ordered"].flag())


# Constants


def constants_section(frame: ModelFrame, names: Iterable[str]) -> list[Section]:
    scope = frame.scope_over({}, rows=1)
    constants = [name for name in names if frame.formula_state.origins.get(name) == "constant"]
    return [without_absent({"name": name, **_value_as_json(scope.lookup(name), name)}) for name in constants]


def _value_as_json(value: Value, name: str) -> Section:
    match value:
        case Factor():
            labels = [value.levels[code] if code >= 0 else None for code in value.codes]
            if value.is_text:
                return {"type": "text", "values": labels}
            return {"type": "factor", "values": labels, "levels": list(value.levels), "ordered": value.ordered}
        case Logical():
            return {"type": "logical", "values": as_json(value.values)}
        case Times(are_dates=True):
            return {"type": "date", "values": as_json(value.values), "time_zone": _zone_as_json(value.zone, name)}
        case Times():
            return {"type": "duration", "values": as_json(value.values)}
        case Matrix():
            return {"type": "matrix", "values": as_json(value.values.T), "columns": list(value.suffixes)}
    return {"type": "number", "values": as_json(value)}


def read_constants(section: Entry, state: FormulaState) -> dict[str, Value]:
    """Their values by name. The `state` learns that they are constants, whatever columns new rows may have."""
    constants = {constant["name"].text(): _read_value(constant) for constant in section.items()}
    for name in constants:
        state.origins[name] = "constant"
    return constants


def _read_value(constant: Entry) -> Value:
    name = constant["name"].text()
    values = constant["values"]
    match constant["type"].one_of(_CONSTANT_TYPES):
        case "text" | "factor":
            return _read_factor(constant)
        case "logical":
            return Logical(values.vector())
        case "date":
            return Times(values.vector(), are_dates=True, name=name, zone=_read_zone(constant.get("time_zone")))
        case "duration":
            return Times(values.vector(), are_dates=False, name=name)
        case "matrix":
            suffixes = constant["columns"].texts()
            return Matrix(values.matrix(columns=len(suffixes)).T, suffixes)
    return values.vector()


def _read_factor(constant: Entry) -> Factor:
    labels = [None if label.value is None else label.text() for label in constant["values"].items()]
    is_text = constant["type"].text() == "text"
    levels = (
        tuple(dict.fromkeys(label for label in labels if label is not None)) if is_text else constant["levels"].texts()
    )
    code_of: dict[str | None, int] = {level: code for code, level in enumerate(levels)}
    codes = np.array([code_of.get(label, -1) for label in labels], dtype=np.intp)
    is_ordered = not is_text and constant["ordered"].flag()
    return Factor(codes, levels, is_text=is_text, ordered=is_ordered, name=constant["name"].text())


# Time zones


def _zone_as_json(zone: datetime.tzinfo | None, name: str) -> str | float | None:
    """Its name in the IANA database, or else the seconds by which it is always ahead of UTC."""
    if zone is None:
        return None
    fixed_offset = zone.utcoffset(None)
    if fixed_offset is not None:
        return fixed_offset.total_seconds()
    # zoneinfo, pytz and dateutil each keep the name in another place.
    for attribute in ("key", "zone", "_filename"):
        if zone_name := getattr(zone, attribute, None):
            return str(zone_name).rpartition(_FOLDER_OF_ZONES)[-1]
    raise ArgumentError(
        f"The time zone of {name}, {zone!r}, has no name that a file could hold. Convert the dates to a named zone, "
        'as in .dt.tz_convert("Europe/Paris"), and fit again.'
    )


def _read_zone(entry: Entry | None) -> datetime.tzinfo | None:
    if entry is None:
        return None
    try:
        if isinstance(entry.value, str):
            return ZoneInfo(entry.value)
        return datetime.timezone(datetime.timedelta(seconds=entry.number()))
    except (ZoneInfoNotFoundError, OSError, ValueError, OverflowError):
        raise entry.damage(f"is {entry.value!r}, which is no time zone that this machine knows") from None
