"""A bar for each workload: how many times faster poisreg is than the fastest peer."""

from pathlib import Path

from matplotlib.figure import Figure

from .report import FASTEST_PEER, duration, resolve_peer, speedup


def draw_ratios(results, path):
    ratios, labels = {}, []
    for case, outcomes in results.items():
        peer = resolve_peer(outcomes, FASTEST_PEER)
        if ratio := speedup(outcomes, peer):
            ours, theirs = (duration(outcomes[name]["seconds"]) for name in ("poisreg", peer))
            ratios[case] = ratio
            labels.append(f"{ratio:.1f}x   {ours} against {theirs} for {peer}")
    if not ratios:
        raise SystemExit("No chart: it needs a time from poisreg and from a peer on the same workload.")

    figure = Figure(figsize=(8, 1.2 + 0.38 * len(ratios)), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh(list(ratios), list(ratios.values()), height=0.62, color="#2f6db3")
    ax.bar_label(bars, labels, padding=5, fontsize=9, bbox={"color": "white", "pad": 1})
    ax.axvline(1, color="0.4", linewidth=0.8, linestyle="--")
    ax.set_xlim(0, 1.15 * max(1, *ratios.values()))
    ax.set_xlabel("The fastest peer's time over poisreg's (dashed: equal speed)")
    ax.set_title("From a data frame to coefficients and standard errors", loc="left")
    ax.invert_yaxis()
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)
