"""Outcomes as Markdown. Results are {case: {contender: outcome}} in every suite."""

from tabulate import tabulate

FASTEST_PEER = "fastest peer"


def table(rows):
    return tabulate(rows, headers="keys", tablefmt="github", disable_numparse=True)


def figure(outcome, key):
    return outcome.get(key) if outcome and outcome["status"] == "ok" else None


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"


def time_cell(outcome):
    if outcome is None:
        return "-"
    return duration(outcome["seconds"]) if outcome["status"] == "ok" else outcome["status"].split(":")[0]


def megabytes(value):
    return "-" if value is None else f"{value:,.0f} MB"


def verdict(value, bound):
    if value is None or bound is None:
        return "-"
    return "met" if value <= bound else "MISSED"


def resolve_peer(outcomes, peer):
    if peer != FASTEST_PEER:
        return peer
    finished = [name for name in outcomes if name != "poisreg" and figure(outcomes[name], "seconds")]
    return min(finished, key=lambda name: outcomes[name]["seconds"], default=peer)


def speedup(outcomes, peer):
    ours, theirs = (figure(outcomes.get(name), "seconds") for name in ("poisreg", peer))
    return theirs / ours if ours and theirs else None


def race_cells(outcomes, peer, target):
    """poisreg's time against one peer's, beside the target for the ratio."""
    name = resolve_peer(outcomes, peer)
    ratio = speedup(outcomes, name)
    return {
        "poisreg": time_cell(outcomes.get("poisreg")),
        "Against": name if name == peer else f"{name} (fastest)",
        "Peer": time_cell(outcomes.get(name)),
        "Ratio": f"{ratio:.1f}x" if ratio else "-",
        "Target": f"{target}x",
        "Verdict": verdict(target, ratio),
    }


def notes(results):
    """Why each missing time is missing, one line for each contender and reason."""
    cases = {}
    for case, outcomes in results.items():
        for name, outcome in outcomes.items():
            if outcome["status"] != "ok":
                cases.setdefault((name, outcome["status"]), []).append(case)
    return "\n".join(f"- {name} on {', '.join(where)}: {status}" for (name, status), where in cases.items())
