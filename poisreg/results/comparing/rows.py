"""The rows of coefficients, under R's names or a user's labels. A labelled factor is a heading above its levels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from poisreg.predictors import Predictor
from poisreg.report.paper_table import Cell, Row
from poisreg.results.comparing.terms import SharedCoefficient, SharedTerm

PART_TITLES: dict[Predictor, str] = {"mean": "Count part", "zero": "Zero part"}

_TIMES = " \N{MULTIPLICATION SIGN} "  # joins the variables of an interaction
REFERENCE = Cell("Ref.")


@dataclass(frozen=True)
class CoefficientRows:
    fit_names: Sequence[str]
    labels: Mapping[str, str]
    cell_of: Callable[[str, int], Cell]  # from the name of a fit and the column of its parameter

    def of(self, terms: Sequence[SharedTerm]) -> list[Row]:
        """If a zero part is among the terms, each part stands under its title."""
        if all(term.predictor == "mean" for term in terms):
            return [row for term in terms for row in self._term_rows(term, depth=0)]
        rows = []
        for predictor, title in PART_TITLES.items():
            terms_of_part = [term for term in terms if term.predictor == predictor]
            if terms_of_part:
                rows.append(self._heading(self.labels.get(title, title), depth=0))
            for term in terms_of_part:
                rows += self._term_rows(term, depth=1)
        return rows

    def _term_rows(self, term: SharedTerm, depth: int) -> list[Row]:
        title = self._title(term)
        has_levels = any(any(coefficient.suffixes) for coefficient in term.coefficients)
        if title is not None and has_levels:
            return [self._heading(title, depth), *self._level_rows(term, depth + 1)]
        rows = []
        for coefficient in term.coefficients:
            if coefficient.columns:  # among R's names, a reference level has no row
                label = self._label(term, coefficient.name, coefficient.name if title is None else title)
                rows.append(Row(label, self._cells(coefficient), depth))
        return rows

    def _level_rows(self, term: SharedTerm, depth: int) -> list[Row]:
        rows = []
        for coefficient in term.coefficients:
            levels = _TIMES.join(filter(None, coefficient.suffixes))
            rows.append(Row(self._label(term, coefficient.name, levels), self._cells(coefficient), depth))
        return rows

    def _title(self, term: SharedTerm) -> str | None:
        """From the label of the term or those of its variables; None if there is none."""
        names = [term.label, *term.variables]
        if not any(spelling in self.labels for name in names for spelling in term.spellings(name)):
            return None
        variables = [self._label(term, variable, variable) for variable in term.variables]
        return self._label(term, term.label, _TIMES.join(variables))

    def _label(self, term: SharedTerm, name: str, default: str) -> str:
        for spelling in term.spellings(name):
            if spelling in self.labels:
                return self.labels[spelling]
        return default

    def _cells(self, coefficient: SharedCoefficient) -> list[Cell]:
        cells = []
        for fit_name in self.fit_names:
            if fit_name in coefficient.columns:
                cells.append(self.cell_of(fit_name, coefficient.columns[fit_name]))
            else:
                cells.append(REFERENCE if fit_name in coefficient.reference_in else Cell())
        return cells

    def _heading(self, title: str, depth: int) -> Row:
        return Row(title, [Cell()] * len(self.fit_names), depth, is_heading=True)
