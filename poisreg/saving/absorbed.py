"""The section "absorbed": the effects of absorbed levels, and which combinations of them the data determine."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.dummies import Dummies
from poisreg.engine.absorb.redundancy import Rank
from poisreg.engine.inverse import Inverse
from poisreg.errors import LimitError
from poisreg.formula.syntax import Node, Number
from poisreg.formula.terms import Terms
from poisreg.frame.absorbed import AbsorbedFactor
from poisreg.models.absorbed import AbsorbedLevels
from poisreg.models.model import Model
from poisreg.saving.entries import Entry, Section, as_json
from poisreg.saving.groups import groups_as_json, read_groups

# The covariance of the levels has a number for each level, and each level outside the largest factor. So many take
# 20 MB in a file, and robust errors as much again.
_MOST_COVARIANCES = 1_000_000


def absorbed_section(model: Model) -> Section:
    absorbed = model.absorbed
    assert absorbed
    user_order = list(absorbed.factors)
    effects = model.solution.beta[absorbed.span]
    estimates = absorbed.normalised_effects()
    factors = []
    for factor, span in zip(model.frame.columns.absorbed, absorbed.dummies.spans, strict=True):
        factors.append(
            {
                "groups": groups_as_json(factor.groups, model.frame.spec.absorbed_nodes),
                "place_in_call": user_order.index(factor),
                "effects": as_json(effects[span]),
                "normalised": as_json(estimates[span]),
                "nobs": absorbed.dummies.counts[span].astype(int).tolist(),
                "null_vector": as_json(absorbed.null_probe[span]),
            }
        )
    section = {"factors": factors, "rank": int(absorbed.rank.value), "rank_is_exact": bool(absorbed.rank.is_exact)}
    if model.solution.separation:
        section["null_vector_of_all_rows"] = as_json(absorbed.null_probe_of_all_rows)
    return section


def has_room_for_errors(absorbed: AbsorbedLevels) -> bool:
    """Whether a file holds the covariance of the levels, which the errors of predictions need."""
    dummies = absorbed.dummies
    return (dummies.size - dummies.spans[0].stop) * dummies.size <= _MOST_COVARIANCES


def read_factors(section: Entry) -> tuple[list[AbsorbedFactor], Terms]:
    """In the order of their levels among the parameters, and as the terms of `absorb=`."""
    factors = []
    nodes: dict[str, Node] = {}
    places = []
    for entry in section["factors"].items():
        groups, variables = read_groups(entry["groups"])
        factors.append(AbsorbedFactor(groups))
        nodes |= variables
        places.append(entry["place_in_call"].count())
    if not factors:
        raise section["factors"].damage("must not be empty")
    keys = tuple(factors[index].key for index in np.argsort(places))
    terms = Terms(nodes, keys, intercept=True, offsets=(), warnings=(), written=Number(1))
    return factors, replace(terms, written=terms.simplified())


class LevelFigures(NamedTuple):
    """Each vector has an entry for each level of each factor."""

    effects: Floats
    normalised: Floats
    counts: Floats
    null_probe: Floats
    null_probe_of_all_rows: Floats
    rank: Rank
    whole_inverse: Inverse | None = None

    @classmethod
    def read(cls, section: Entry, factors: tuple[AbsorbedFactor, ...]) -> "LevelFigures":
        def joined(key: str) -> Floats:
            entries = zip(section["factors"].items(), factors, strict=True)
            return np.concatenate([entry[key].vector(factor.width) for entry, factor in entries])

        rank = Rank(section["rank"].count(), section["rank_is_exact"].flag())
        levels = sum(factor.width for factor in factors)
        saved_probe = section.get("null_vector_of_all_rows")
        of_all_rows = saved_probe.vector(levels) if saved_probe else np.zeros(levels)
        return cls(joined("effects"), joined("normalised"), joined("nobs"), joined("null_vector"), of_all_rows, rank)


class RecordedLevels(AbsorbedLevels):
    """As they were estimated when the model had its rows."""

    def __init__(self, model: Model, figures: LevelFigures) -> None:
        self.frame = model.frame
        self.problem = model.problem
        self.solution = model.solution
        self._figures = figures
        widths = [factor.width for factor in model.frame.columns.absorbed]
        self.dummies = Dummies([np.empty(0, np.intp) for _ in widths], widths, threads=1)
        self.dummies.counts = figures.counts
        self.null_probe = figures.null_probe
        self.null_probe_of_all_rows = figures.null_probe_of_all_rows
        self.rank = figures.rank

    def normalised_effects(self) -> Floats:
        return self._figures.normalised

    @property
    def is_quick_to_invert(self) -> bool:
        return True  # the inverse is either at hand, or not to be had at all

    @property
    def kept_inverse(self) -> Inverse:  # type: ignore[override]  # it is never found anew
        if self._figures.whole_inverse is None:
            raise LimitError(
                f"The error of a prediction needs the covariance of the {self.dummies.size:,} absorbed levels, which "
                "was too large to save. Predict without errors, or fit the model to its data again."
            )
        return self._figures.whole_inverse
