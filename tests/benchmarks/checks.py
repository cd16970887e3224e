"""A time counts only if the answer is right."""

import numpy as np

# The largest gap allowed, relative to the largest entry. Errors get more room because the negative
# binomial's come from the observed information in some packages and the expected in others.
TOLERANCES = {"estimates": 1e-4, "errors": 5e-3, "values": 1e-3}


def disagreement(answer, reference):
    for key, expected in reference.items():
        got, expected = np.array(answer[key], dtype=float), np.array(expected, dtype=float)
        if got.shape != expected.shape:
            return f"{got.size} {key} instead of {expected.size}"
        gap = np.abs(got - expected).max() / np.abs(expected).max()
        if not gap <= TOLERANCES[key]:  # a NaN fails too
            return f"{key} off by {gap:.1e}"
    return None


def check_agreement(outcomes):
    """Mark the outcomes that differ from the answer most contenders share; a tie goes to a peer."""
    finished = {name: outcome for name, outcome in outcomes.items() if outcome["status"] == "ok"}

    def support(name):
        reference = finished[name]["answer"]
        agreeing = sum(not disagreement(other["answer"], reference) for other in finished.values())
        return agreeing, name != "poisreg"

    reference = max(finished, key=support, default=None)
    for outcome in finished.values():
        if problem := disagreement(outcome["answer"], finished[reference]["answer"]):
            outcome["status"] = f"wrong: {problem}, against {reference}"
    return outcomes


def check_truth(outcome, workload):
    """With no peer to compare with, the estimates must be near the slopes that made the data."""
    if outcome["status"] == "ok":
        answer = outcome["answer"]
        distance = np.max(np.abs(answer["estimates"] - workload.slopes) / answer["errors"])
        if not distance < 6:
            outcome["status"] = f"wrong: {distance:.0f} standard errors from the true slopes"
    return outcome
