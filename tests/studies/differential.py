"""Fits random small models in poisreg and in live R, and fails if a difference has no explanation.

`python -m tests.studies.differential` needs R as `tests.r.record` does.
"""

import argparse
import difflib
import itertools
import json
import sys
import time
from collections import Counter
from pathlib import Path

from tests.r import rscript
from tests.studies.comparison import HIGHER_AT_INFINITY, Comparison
from tests.studies.explanations import explanation
from tests.studies.random_models import FUNCTIONS, random_model

EXAMPLES = Path(__file__).with_name("examples.json")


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


def _keep_examples(candidates):
    """R's answer for the smallest model of each kind that each rule explains, so that the rules can be tested."""
    earlier = json.loads(EXAMPLES.read_text(encoding="utf-8"))
    largest_first = sorted(candidates, key=lambda example: -len(json.dumps(example)))
    last_of_kind = {(example["reason"], example["kind"]): example for example in [*earlier, *largest_first]}
    lines = (json.dumps(last_of_kind[kind]) for kind in sorted(last_of_kind))
    EXAMPLES.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def _draw_models(seed, count, function):
    """By their numbers, the first models that this function fits; or the first of all."""
    models = ((number, random_model([seed, number])) for number in itertools.count())
    wanted = ((number, (call, d)) for number, (call, d) in models if function in (None, call.function))
    return dict(itertools.islice(wanted, count))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--function", choices=list(FUNCTIONS), help="only this function's models")
    parser.add_argument("--cache", type=Path, help="a file that keeps R's answers for the next run")
    parser.add_argument("--examples", action="store_true", help=f"put this run's examples into {EXAMPLES.name}")
    arguments = parser.parse_args()
    began = time.perf_counter()
    models = _draw_models(arguments.seed, arguments.models, arguments.function)
    reply = _ask_r(models.values(), arguments.cache)
    counts = Counter()
    examples = []
    for (number, (call, d)), answer in zip(models.items(), reply["answers"], strict=True):
        comparison = Comparison(call, d, answer)
        reason = explanation(comparison)
        counts[reason] += 1
        if reason is None:
            _describe(number, comparison)
        elif comparison.differences:
            seed = [arguments.seed, number]
            kind = (
                f"{call.function} with a higher limit" if HIGHER_AT_INFINITY in comparison.warnings else call.function
            )
            examples.append({"reason": reason, "kind": kind, "seed": seed, "answer": answer})
    if arguments.examples:
        _keep_examples(examples)
    unexplained = counts.pop(None, 0)
    print(f"\n{len(models):,} models against {reply['version']}, in {time.perf_counter() - began:.0f} s")
    for reason, count in [*counts.most_common(), ("Unexplained", unexplained)]:
        print(f"{count:6}  {reason}")
    sys.exit(unexplained > 0)


if __name__ == "__main__":
    main()
