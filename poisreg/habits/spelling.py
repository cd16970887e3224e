"""Finds the name that was meant by a slip of the pen, and never one that means something else.

Near names often differ in meaning: HAC and HC3, loglog and cloglog, male and female, woolA and woolB. So mere likeness
is not enough, and where there is doubt there is no answer.
"""

import re
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from itertools import islice

# Bounds that keep the search quick, since its time grows with both.
_MOST_CANDIDATES = 20_000
_MOST_COMPARED_CHARACTERS = 100

_LEAST_LIKENESS = 0.8  # one wrong letter in five
_SHORTEST_ABBREVIATION = 4  # log is no abbreviation of logit

_LETTERING = re.compile(r"(?<![A-Z])[A-Z]{1,4}$")  # as in the rating AA, or in Stage III
_DOUBLED_LETTER = re.compile(r"(.)\1")
_PUNCTUATION = re.compile(r"[\W_]+")
_NUMBERS_AND_SIGNS = re.compile(r"\d+(?:\.\d+)?|[<>=+]|-(?![^\W\d])")  # a hyphen before a letter only joins words


def plain(name: str) -> str:
    """Its letters and digits in lower case, so that logLik, log_lik and loglik are one name."""
    return _PUNCTUATION.sub("", name[:_MOST_COMPARED_CHARACTERS].casefold())


def name_meant(name: str, known_names: Iterable[str]) -> str | None:
    """The one known name of which this is another spelling, a misspelling, an abbreviation or the argument.

    >>> name_meant("Poison", ["binomial", "poisson"]), name_meant("multinomial", ["binomial", "poisson"])
    ('poisson', None)
    """
    spelling = plain(name)
    if not spelling:
        return None
    numbers = _numbers_and_signs(name)
    known_names = list(dict.fromkeys(islice(known_names, _MOST_CANDIDATES)))
    # A slip is seldom in the first letter, where a prefix such as non or quasi changes the meaning.
    candidates = {
        known: plain(known)
        for known in known_names
        if plain(known)[:1] == spelling[0]
        and _numbers_and_signs(known) == numbers
        and not _differ_in_lettering(name, known)
    }
    respelt = [known for known, other in candidates.items() if other == spelling]
    is_long_enough = len(spelling) >= _SHORTEST_ABBREVIATION
    completed = [known for known, other in candidates.items() if is_long_enough and other.startswith(spelling)]
    around_it = [known for known in known_names if f"({name})" in known]  # as log(x) is
    matches = respelt or _misspelt(spelling, candidates) or completed or around_it
    return matches[0] if len(matches) == 1 else None


def _numbers_and_signs(name: str) -> list[str]:
    return _NUMBERS_AND_SIGNS.findall(name[:_MOST_COMPARED_CHARACTERS])


def _differ_in_lettering(first: str, second: str) -> bool:
    """Whether they are one stem with other capitals after it."""
    first_end = _LETTERING.search(first)
    second_end = _LETTERING.search(second)
    if not (first_end and second_end):
        return False
    return first[: first_end.start()] == second[: second_end.start()] and first_end[0] != second_end[0]


def _misspelt(spelling: str, candidates: Mapping[str, str]) -> list[str]:
    """The candidates that are most like the spelling, if they are like it enough."""
    likeness = {known: _likeness(spelling, other) for known, other in candidates.items()}
    best = max(likeness.values(), default=0.0)
    return [known for known, value in likeness.items() if value == best >= _LEAST_LIKENESS]


def _likeness(first: str, second: str) -> float:
    if first[:-1] == second[:-1]:
        return 0.0  # the last letter tells levels apart
    likeness = SequenceMatcher(None, first, second).ratio()
    has_swapped_letters = sorted(first) == sorted(second)
    has_doubled_letter = _DOUBLED_LETTER.sub(r"\1", first) == second
    return max(likeness, _LEAST_LIKENESS) if has_swapped_letters or has_doubled_letter else likeness


class Pointers:
    """A sentence for each of some names. A key of the table may list several names, with spaces between them."""

    def __init__(self, table: Mapping[str, str]) -> None:
        self.table = table
        self._by_spelling = {plain(name): pointer for names, pointer in table.items() for name in names.split()}

    def get(self, name: str) -> str:
        """The sentence, after a space, so that it can be added to a message. It is empty if there is none."""
        pointer = self._by_spelling.get(plain(name))
        return f" {pointer}" if pointer else ""
