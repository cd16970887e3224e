"""What the prior weights mean. The fit is the same under every reading, but what is said of it afterwards is not."""

from enum import Enum
from typing import NamedTuple

from poisreg.families.family import Family
from poisreg.formula.syntax import Bracket, Chain, FunctionCall, Node


class WeightMeaning(Enum):
    TRIALS = "trials"  # the response is the share of successes among so many
    FREQUENCIES = "frequencies"  # the row was observed so many times
    EXPOSURES = "exposures"  # the response is a count divided by its weight
    PRECISIONS = "precisions"  # the variance of the response is divided by its weight


class Fractions(NamedTuple):
    """Which of a model's columns hold a value that is no whole number."""

    in_response: bool = False
    in_weights: bool = False
    in_totals: bool = False  # the response times its weight, or times its trials

    def merged(self, other: "Fractions") -> "Fractions":
        return Fractions(*(here or there for here, there in zip(self, other, strict=True)))


def weight_meaning(family: Family, response: Node, weights: Node | None, fractions: Fractions) -> WeightMeaning:
    """Trials for a proportion, frequencies for whole counts, exposures for a rate, and precisions otherwise."""
    # The values alone cannot show that y/n is a share or a rate where it happens to be whole in every row.
    is_ratio = fractions.in_response or is_divided_by(response, weights)
    if family.is_proportion:
        return WeightMeaning.TRIALS if is_ratio else WeightMeaning.FREQUENCIES
    if family.has_poisson_variance and not fractions.in_totals and (is_ratio or fractions.in_weights):
        return WeightMeaning.EXPOSURES
    if family.is_for_counts and not fractions.in_response:
        return WeightMeaning.FREQUENCIES
    return WeightMeaning.PRECISIONS


def is_divided_by(response: Node, divisor: Node | None) -> bool:
    """Whether the response is written as y/n or I(y/n), where n is the divisor."""
    while isinstance(response, Bracket) or (isinstance(response, FunctionCall) and response.function == "I"):
        response = response.children[0]
    if divisor is None or not isinstance(response, Chain) or response.operators[-1] != "/":
        return False
    return response.children[-1].label in (divisor.label, f"({divisor.label})")
