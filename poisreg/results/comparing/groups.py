"""The rows that say how each fit allows for groups: its absorbed factors, and its random effects."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations

from poisreg.formatting import format_number
from poisreg.formula.columns import INTERCEPT
from poisreg.models.model import Model
from poisreg.report.paper_table import Cell, Row
from poisreg.report.tables import SUMMARY_DIGITS
from poisreg.results.random_tables import group_counts

Labels = Mapping[str, str]


def absorbed_rows(models: Sequence[Model], labels: Labels) -> list[Row]:
    """Yes or No for each factor that some fit absorbs, as economists set them."""

    def of_one(model: Model) -> dict[str, str]:
        factors = model.absorbed.factors if model.absorbed else {}
        return {f"Absorbed: {_labelled(factor.label, labels)}": "Yes" for factor in factors}

    return _merged(models, of_one, absent="No")


def random_rows(models: Sequence[Model], labels: Labels) -> list[Row]:
    """The standard deviations and correlations of the random effects, and then the numbers of groups."""

    def variances_of(model: Model) -> dict[str, str]:
        cells = {}
        for part in model.random_effects.components if model.random_effects else []:
            groups = _labelled(part.term.group_name, labels)
            if part.predictor == "zero":  # a count part lines up with models of one part, as its coefficients do
                groups += " (zero part)"
            effects = ["intercept" if name == INTERCEPT else _labelled(name, labels) for name in part.effect_names]
            for effect, sd in zip(effects, part.sds.tolist(), strict=True):
                cells[f"SD of {effect}: {groups}"] = format_number(sd, SUMMARY_DIGITS)
            for first, second in combinations(range(len(effects)), 2):
                title = f"Correlation of {effects[first]} and {effects[second]}: {groups}"
                cells[title] = f"{part.correlations[first, second]:.2f}".replace("nan", "NaN")
        return cells

    def counts_of(model: Model) -> dict[str, str]:
        counts = group_counts(model) if model.random_effects else {}
        return {f"Groups: {_labelled(name, labels)}": f"{count:,}" for name, count in counts.items()}

    return _merged(models, variances_of) + _merged(models, counts_of)


def names_of_groups(model: Model) -> list[str]:
    """What a user may give a label in these rows."""
    spec = model.frame.spec
    return [*spec.absorbed_nodes, *spec.formula.groups, *spec.formula.random_slopes]


def _labelled(name: str, labels: Labels) -> str:
    """Each variable of a name such as origin:year gets its own label."""
    if name in labels:
        return labels[name]
    return ":".join(labels.get(variable, variable) for variable in name.split(":"))


def _merged(models: Sequence[Model], cells_of: Callable[[Model], dict[str, str]], absent: str = "") -> list[Row]:
    """A row for each title that some model has."""
    by_model = [cells_of(model) for model in models]
    titles = dict.fromkeys(title for cells in by_model for title in cells)
    return [Row(title, [Cell(cells.get(title, absent)) for cells in by_model]) for title in titles]
