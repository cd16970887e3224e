"""Fits random small models in poisreg and in live R, and fails if a difference has no explanation.

`python -m tests.studies.differential` needs R as `tests.r.record` does.
"""

import argparse
import difflib
import json
import sys
import time
from collections import Counter
from pathlib import Path

from tests.r import rscript
from tests.studies.comparison import Comparison
from tests.studies.explanations import explanation
from tests.studies.random_models import random_model


def _ask_r(models, cache):
    # poisreg drops rows of zero weight by design, so R gets the data without them.
    request = [{"call": call.r, "frame": rscript.for_r(d[d.w > 0])} for call, d in models]
    if cache and cache.exists() and (kept := json.loads(cache.read_text()))["request"] == request:
        return kept
    reply = rscript.run(Path(__file__).with_suffix(".R"), request)
    if cache:
        cache.write_text(json.dumps(reply | {"request": request}))
    return reply


def _describe(number, c):
    print(f"\nUnexplained, model {number}: {c.call.python}\n  differs in {', '.join(sorted(c.differences))}")
    for name in sorted(c.differences - {"summary"}):
        print(f"  {name}: poisreg {c.ours.get(name)}, R {c.theirs.get(name)}")
    if c.differences == {"summary"}:
        lines = difflib.ndiff(c.theirs["summary"].splitlines(), c.ours["summary"].splitlines())
        print("\n".join(line for line in lines if line[0] in "+-"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a file that keeps R's answers for the next run")
    arguments, began = parser.parse_args(), time.perf_counter()
    models = [random_model([arguments.seed, number]) for number in range(arguments.models)]
    reply, counts = _ask_r(models, arguments.cache), Counter()
    for number, ((call, d), answer) in enumerate(zip(models, reply["answers"], strict=True)):
        comparison = Comparison(call, d, answer)
        reason = explanation(comparison)
        counts[reason] += 1
        if reason is None:
            _describe(number, comparison)
    unexplained = counts.pop(None, 0)
    print(f"\n{len(models):,} models against {reply['version']}, in {time.perf_counter() - began:.0f} s")
    for reason, count in [*counts.most_common(), ("Unexplained", unexplained)]:
        print(f"{count:6}  {reason}")
    sys.exit(unexplained > 0)


if __name__ == "__main__":
    main()
