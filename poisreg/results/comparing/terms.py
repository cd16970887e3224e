"""The coefficients of several fits lined up term by term, and a user's choice among them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from poisreg.errors import ArgumentError, listing, suggestion
from poisreg.formula.columns import INTERCEPT, TermColumns, VariableType
from poisreg.inference.coefficients import MOST_NAMES_LISTED
from poisreg.models.model import Model
from poisreg.predictors import Predictor

_PREFIXES: dict[Predictor, str] = {"mean": "count_", "zero": "zero_"}  # of names in a fit with two parts

# For each variable of a term, what it adds to a coefficient's name: a level, the number of a column, or nothing.
Suffixes = tuple[str, ...]


@dataclass(eq=False)
class SharedCoefficient:
    """One row of the table. The fits are known by their names."""

    name: str  # without the prefix of its part
    suffixes: Suffixes
    columns: dict[str, int] = field(default_factory=dict)  # among the parameters of each fit that has it
    reference_in: set[str] = field(default_factory=set)  # the fits in which it is a factor's reference level


@dataclass(eq=False)
class SharedTerm:
    """A term that one or more of the fits have. `a:b` in one is `b:a` in another."""

    predictor: Predictor
    variables: tuple[str, ...]
    coefficients: list[SharedCoefficient] = field(default_factory=list)

    @property
    def label(self) -> str:
        return ":".join(self.variables) or INTERCEPT

    def spellings(self, name: str) -> tuple[str, str]:
        """A name with the prefix of this part, and without it, when it stands for every part."""
        return _PREFIXES[self.predictor] + name, name

    def full_name(self, coefficient: SharedCoefficient) -> str:
        """Without its prefix, a count part lines up with the coefficients of one-part models."""
        return coefficient.name if self.predictor == "mean" else _PREFIXES[self.predictor] + coefficient.name

    def add(self, fit_name: str, term: TermColumns, columns: Sequence[int], types: Mapping[str, VariableType]) -> None:
        """Take in one fit's coefficients of this term."""
        known = {coefficient.suffixes: coefficient for coefficient in self.coefficients}

        def row_for(name: str, suffixes: Suffixes) -> SharedCoefficient:
            if suffixes in known:
                return known.pop(suffixes)
            self.coefficients.append(SharedCoefficient(name, suffixes))
            return self.coefficients[-1]

        if reference := _reference_level(term, types):
            row_for(term.label + reference, (reference,)).reference_in.add(fit_name)
        for name, suffixes, column in zip(term.names, self._suffixes_of(term, types), columns, strict=True):
            row_for(name, suffixes).columns[fit_name] = column

    def _suffixes_of(self, term: TermColumns, types: Mapping[str, VariableType]) -> Iterator[Suffixes]:
        """Of each of the term's columns, in this term's order of the variables."""
        variables = sorted(term.variables, key=lambda variable: self.variables.index(variable.label))
        for place in range(len(term.names)):
            suffixes = []
            for variable in variables:
                choices = variable.coding.suffixes if variable.coding else types[variable.label].suffixes
                suffixes.append(choices[place // variable.stride % variable.width])
            yield tuple(suffixes)


def _reference_level(term: TermColumns, types: Mapping[str, VariableType]) -> str | None:
    """That of a factor's main effect, if its coefficients are named for the other levels."""
    if len(term.variables) != 1:
        return None
    (variable,) = term.variables
    levels, contrast, _ = types[variable.label]
    if not (contrast and variable.coding):
        return None
    reference = contrast.reference(levels)
    others = tuple(level for level in levels if level != reference)
    return reference if variable.coding.suffixes == others else None


def shared_terms(models: Mapping[str, Model]) -> list[SharedTerm]:
    """The terms of all the fits. As in R, main effects come before interactions, and a count part comes first."""
    shared: dict[tuple[Predictor, frozenset[str]], SharedTerm] = {}
    for fit_name, model in models.items():
        model_columns = model.frame.columns
        coded = {(predictor, term.key): term for predictor, terms in model_columns.terms.items() for term in terms}
        for term in model.parameters.terms:
            identity = (term.predictor, frozenset(term.key))
            shared_term = shared.setdefault(identity, SharedTerm(term.predictor, term.key))
            shared_term.add(fit_name, coded[term.predictor, term.key], term.columns.tolist(), model_columns.types)
    return sorted(shared.values(), key=lambda term: (term.predictor != "mean", len(term.variables)))


def chosen_terms(terms: Sequence[SharedTerm], names: Sequence[str]) -> list[SharedTerm]:
    """The terms and coefficients that `names` asks for, in that order within each part."""
    chosen: dict[SharedTerm, list[SharedCoefficient]] = {}
    for name in names:
        matches = {term: _matching(term, name) for term in terms}
        if not any(matches.values()):
            raise unknown_name("terms", name, _with_prefixes({term: _choices(term) for term in terms}))
        for term, coefficients in matches.items():
            if coefficients:
                chosen.setdefault(term, _references(term)).extend(coefficients)
    narrowed = [replace(term, coefficients=list(dict.fromkeys(rows))) for term, rows in chosen.items()]
    return sorted(narrowed, key=lambda term: term.predictor != "mean")


def _matching(term: SharedTerm, name: str) -> list[SharedCoefficient]:
    if name in term.spellings(term.label):
        return term.coefficients
    return [row for row in term.coefficients if row.columns and name in term.spellings(row.name)]


def _references(term: SharedTerm) -> list[SharedCoefficient]:
    """A level is read against these, so they stay when only some levels are chosen."""
    return [coefficient for coefficient in term.coefficients if not coefficient.columns]


def _choices(term: SharedTerm) -> list[str]:
    """What `terms=` takes. A reference level is no coefficient."""
    return [term.label, *(coefficient.name for coefficient in term.coefficients if coefficient.columns)]


def names_to_label(terms: Sequence[SharedTerm]) -> list[str]:
    """What `labels=` can rename: terms, their coefficients and reference levels, and their variables."""
    names = {term: [term.label, *(row.name for row in term.coefficients), *term.variables] for term in terms}
    return _with_prefixes(names)


def _with_prefixes(names_by_term: Mapping[SharedTerm, list[str]]) -> list[str]:
    """First the plain names, and then each with the prefix of its part."""
    plain = []
    prefixed = []
    for term, names in names_by_term.items():
        plain += names
        prefixed += [_PREFIXES[term.predictor] + name for name in names]
    return list(dict.fromkeys(plain + prefixed))


def unknown_name(argument: str, name: str, known: Collection[str]) -> ArgumentError:
    plain = [other for other in known if not other.startswith(tuple(_PREFIXES.values()))]
    return ArgumentError(
        f"{argument} has {name!r}, which is no term or coefficient.{suggestion(name, known)} "
        f"The names are {listing(plain, MOST_NAMES_LISTED)}."
    )
