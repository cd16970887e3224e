"""The result of `compare()`: fits side by side, as a table for a paper."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from poisreg.inference import criteria
from poisreg.inference.covariance import Covariance
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.report import paper_html, paper_latex, paper_table, summaries
from poisreg.report.annotated_frame import with_remarks
from poisreg.report.markup import one_line
from poisreg.report.paper_table import Cell, PaperTable, Row
from poisreg.results.comparing import notes
from poisreg.results.comparing.estimates import Estimate, as_cell, estimates_of, is_at_limit
from poisreg.results.comparing.figures import asks_for_likelihoods, figure_rows, relabelled
from poisreg.results.comparing.groups import names_of_groups
from poisreg.results.comparing.options import TableOptions
from poisreg.results.comparing.rows import PART_TITLES, CoefficientLine, coefficient_lines
from poisreg.results.comparing.terms import (
    SharedCoefficient,
    SharedTerm,
    chosen_terms,
    names_to_label,
    shared_terms,
    unknown_name,
)
from poisreg.results.fit import Fit
from poisreg.results.guards import guarded

_ABSENT = Estimate(np.nan, np.nan, np.nan, np.nan, np.nan)


class Comparison:
    """Fits side by side, as `compare` returns them. It prints as text, and in a notebook it is an HTML table.

    Attributes:
        table: The numbers, unrounded: one row for each coefficient, with each fit's `estimate` and `std_error`.
            Intervals add `conf_low` and `conf_high`, and stars add `p_value`.

    Examples:
        >>> from poisreg import compare, datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> compare(fit, fit.update(family="quasipoisson")).table.round(3)
                     Model 1            Model 2
                    estimate std_error estimate std_error
        (Intercept)   -3.305     0.542   -3.305     0.967
        W              0.164     0.020    0.164     0.036
    """

    def __init__(self, fits: Mapping[str, Fit], options: TableOptions, errors: ErrorChoice) -> None:
        self._options = options
        self._models = {name: fit._model for name, fit in fits.items()}
        self._calls = {name: fit._call.short_text(fit._model) for name, fit in fits.items()}
        self._obstacle = criteria.obstacle_to_ranking(list(self._models.values()))
        self._refits = {} if self._obstacle else criteria.refits_for_ranking(self._models)
        self._figures = self._with_ranks(pd.DataFrame([self._figures_of(*named) for named in fits.items()], list(fits)))

        all_terms = shared_terms(self._models)
        figures = figure_rows(list(self._models.values()), self._figures, options, not self._obstacle)
        self._require_known_labels(all_terms, figures)

        terms = all_terms if options.terms is None else chosen_terms(all_terms, options.terms)
        covariances = {name: chosen_covariance(model, errors) for name, model in self._models.items()}
        self._estimates = {name: self._estimates_of(name, covariances[name], terms) for name in fits}
        self.table = self._as_frame(terms)
        self._paper_table = PaperTable(
            headers=list(fits),
            estimates=[self._row(line) for line in coefficient_lines(terms, options.labels)],
            figures=[relabelled(row, options.labels) for row in figures],
            notes=self._notes(covariances, terms),
        )

    # What users call

    @guarded
    def glance(self) -> pd.DataFrame:
        """The figures of all the fits, and their ranking by AIC.

        Returns:
            One row for each fit, with the columns of `Fit.glance`. `delta_aic` is the fit's AIC less the smallest, and
            `aic_weight` its Akaike weight. `delta_aicc` and `aicc_weight` are the same for AICc. These four are NaN
            for a fit with no finite AIC, and for all if their likelihoods cannot be compared.

        Examples:
            >>> from poisreg import compare, datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> compare(fit, fit.update(". ~ . + C")).glance()[["df", "aic", "delta_aic", "aic_weight"]].round(2)
                     df     aic  delta_aic  aic_weight
            Model 1   2  927.18       2.53        0.22
            Model 2   5  924.64       0.00        0.78
        """
        return with_remarks(self._figures.copy(), self._note_on_ranking())

    @guarded
    def to_html(self) -> str:
        """The table as HTML, which also pastes into a word processor.

        Returns:
            A `<table>` element with its notes. It needs no style sheet, and takes the colours of the page around it.

        Examples:
            >>> from poisreg import compare, datasets, glm
            >>> print(compare(glm("Sa ~ W", datasets.load("crabs"), "poisson")).to_html())
            <table ...>
            ...
            </table>
        """
        return paper_html.as_html(self._paper_table)

    @guarded
    def to_markdown(self) -> str:
        """The table as Markdown.

        Returns:
            A pipe table, and a paragraph of notes.

        Examples:
            >>> from poisreg import compare, datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> print(compare({"Poisson": fit}, digits=2, figures="nobs").to_markdown())
            |             |   Poisson    |
            |:------------|:------------:|
            | (Intercept) | -3.30 (0.54) |
            | W           | 0.16 (0.02)  |
            | N           |     173      |
            <BLANKLINE>
            Model-based standard errors are in brackets.
        """
        return paper_table.as_markdown(self._paper_table)

    @guarded
    def to_latex(self) -> str:
        r"""The table as LaTeX, for the booktabs package.

        Returns:
            A `tabular` environment and a paragraph of notes, to go inside your own `table` with its caption.

        Examples:
            >>> from poisreg import compare, datasets, glm
            >>> print(compare(glm("Sa ~ W", datasets.load("crabs"), "poisson")).to_latex())
            \begin{tabular}{lc}
            ...
            W & 0.1640 \\
             & (0.0200) \\
            ...
        """
        return paper_latex.as_latex(self._paper_table)

    def __repr__(self) -> str:
        calls = [
            line for name, call in self._calls.items() for line in summaries.call(call, prefix=f"{one_line(name)}: ")
        ]
        return "\n".join([*calls, "", paper_table.as_text(self._paper_table)])

    def _repr_html_(self) -> str:
        return paper_html.in_notebook(self._paper_table, [f"{name}: {call}" for name, call in self._calls.items()])

    # The numbers

    def _figures_of(self, fit_name: str, fit: Fit) -> dict[str, float]:
        figures = fit._figures()
        if fit_name in self._refits:
            of_refit = type(fit)(self._refits[fit_name], fit._call)._figures()
            figures |= {name: of_refit[name] for name in ("loglik", "aic", "aicc", "bic")}
        return figures

    def _with_ranks(self, figures: pd.DataFrame) -> pd.DataFrame:
        for criterion in ("aic", "aicc"):
            values = np.full(len(figures), np.nan) if self._obstacle else figures[criterion].to_numpy(dtype=float)
            differences = criteria.differences_from_best(values)
            figures[f"delta_{criterion}"] = differences
            figures[f"{criterion}_weight"] = criteria.akaike_weights(differences)
        return figures

    def _estimates_of(self, fit_name: str, covariance: Covariance, terms: Sequence[SharedTerm]) -> dict[int, Estimate]:
        """Only of the coefficients that are shown, since a profile interval takes refits."""
        shown = [row for term in terms for row in term.coefficients if fit_name in row.columns]
        columns = np.array([row.columns[fit_name] for row in shown], dtype=np.intp)
        return estimates_of(self._models[fit_name], covariance, columns, self._options)

    def _as_frame(self, terms: Sequence[SharedTerm]) -> pd.DataFrame:
        fields = ["estimate", "std_error"]
        if self._options.shows_intervals:
            fields += ["conf_low", "conf_high"]
        if self._options.star_levels:
            fields.append("p_value")
        rows = {row: term.full_name(row) for term in terms for row in term.coefficients if row.columns}
        names = _distinct(list(rows.values()))
        frames = {}
        for fit_name, estimates in self._estimates.items():
            numbers = [estimates[row.columns[fit_name]] if fit_name in row.columns else _ABSENT for row in rows]
            frames[fit_name] = pd.DataFrame(numbers, names, list(Estimate._fields), dtype=float)[fields]
        return pd.concat(frames, axis=1)

    # The words

    def _row(self, line: CoefficientLine) -> Row:
        if line.coefficient is None:
            return Row(line.label, [Cell()] * len(self._models), line.depth, is_heading=True)
        return Row(line.label, [self._cell(fit_name, line.coefficient) for fit_name in self._models], line.depth)

    def _cell(self, fit_name: str, coefficient: SharedCoefficient) -> Cell:
        if fit_name in coefficient.columns:
            return as_cell(self._estimates[fit_name][coefficient.columns[fit_name]], self._options)
        return Cell("Ref.") if fit_name in coefficient.reference_in else Cell()

    def _require_known_labels(self, terms: Sequence[SharedTerm], figures: Sequence[Row]) -> None:
        if not self._options.labels:
            return
        responses = [str(model.frame.spec.formula.response) for model in self._models.values()]
        groups = [name for model in self._models.values() for name in names_of_groups(model)]
        others = {*responses, *groups, *(row.label for row in figures), *PART_TITLES.values()}
        known = names_to_label(terms)
        for name in self._options.labels:
            if name not in others and name not in known:
                raise unknown_name("labels", name, known)

    def _notes(self, covariances: Mapping[str, Covariance], terms: Sequence[SharedTerm]) -> list[str]:
        options = self._options
        lines = notes.note_on_ratios(self._models, terms) if options.exponentiate else []
        lines += notes.notes_on_errors(self._models, covariances, options)
        lines += notes.note_on_stars(options.star_levels)
        lines += notes.note_on_zero_parts(self._models, terms)
        shown = [numbers for estimates in self._estimates.values() for numbers in estimates.values()]
        if any(math.isnan(numbers.estimate) for numbers in shown):
            lines.append("NA: the data do not determine the coefficient.")
        if any(is_at_limit(numbers, options) for numbers in shown):
            lines.append(f"{'0 or Inf' if options.exponentiate else 'Inf'}: no finite estimate exists (separation).")
        lines += notes.note_on_convergence(self._models)
        if asks_for_likelihoods(options):
            lines += self._note_on_ranking()
        return lines

    def _note_on_ranking(self) -> list[str]:
        if self._refits:
            return [f"Likelihoods are those of refits by maximum likelihood, and not REML: {', '.join(self._refits)}."]
        return [f"Likelihoods cannot be compared: {self._obstacle}."] if self._obstacle else []


def _distinct(names: Sequence[str]) -> list[str]:
    """A name that is repeated gets a prime for each time that it came before."""
    earlier: Counter[str] = Counter()
    distinct = []
    for name in names:
        distinct.append(name + "'" * earlier[name])
        earlier[name] += 1
    return distinct
