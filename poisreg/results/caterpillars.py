"""What `plot_ranef` shows. This imports plots/, and so matplotlib: import it only when a plot is asked for."""

import pandas as pd

from poisreg.effects.expressions import names_given
from poisreg.errors import ArgumentError, quoted, suggestion
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model
from poisreg.plots import Caterpillar
from poisreg.results.random_tables import ranef

_MOST_PANELS = 16  # four by four already take two screens


def caterpillars(model: Model, group: object, term: object, level: float) -> list[Caterpillar]:
    """One for each of the chosen groupings' chosen effects, in the order of `ranef()`."""
    critical = critical_value(level)
    table = _chosen(_chosen(ranef(model), "group", group), "term", term)
    by_effect = table.groupby(["group", "term"], sort=False)
    if len(by_effect) > _MOST_PANELS:
        raise ArgumentError(
            f"That would be {len(by_effect)} panels, and at most {_MOST_PANELS} fit in a figure. "
            "Choose some with group= or term=."
        )
    panels = []
    for (group_name, term_name), rows in by_effect:
        in_order = rows.sort_values("estimate", kind="stable")
        estimates, errors = in_order[["estimate", "std_error"]].to_numpy().T
        levels = in_order["level"].tolist()
        panels.append(Caterpillar(str(group_name), str(term_name), levels, estimates, critical * errors))
    return panels


def _chosen(table: pd.DataFrame, column: str, choice: object) -> pd.DataFrame:
    names = names_given(choice)
    known = table[column].unique().tolist()
    for name in names:
        if name not in known:
            raise ArgumentError(
                f"ranef() has no {column} {name!r}.{suggestion(name, known)} It has {quoted(known, _MOST_PANELS)}."
            )
    return table[table[column].isin(names)] if names else table
