"""Fits random small mixed models, and fails if one ends below glmmTMB, or below a model that is nested in it.

`python -m tests.studies.mixed` needs R as `tests.r.record` does.
"""

import argparse
import json
import sys
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

from poisreg import PoisregWarning
from tests.r import rscript
from tests.studies.mixed_models import mixed_case

SAME_HEIGHT = 1e-6  # in the log-likelihood
NESTED_TERMS = {
    "(1 | g)": [""],
    "(x | g)": ["(x || g)"],
    "(x || g)": ["(1 | g)", "(0 + x | g)"],
    "(x + z | g)": ["(x | g)", "(z | g)"],
    "(1 | g/h)": ["(1 | g)", "(1 | g:h)"],
    "(1 | g) + (1 | k)": ["(1 | g)", "(1 | k)"],
    "(x | g) + (1 | k)": ["(x | g)", "(1 | g) + (1 | k)"],
    "(1 | g) + (1 | row)": ["(1 | g)"],
}


def glmmtmb_logliks(cases, cache):
    request = [{"call": case.in_r, "frame": rscript.for_r(case.data)} for case in cases]
    kept = json.loads(cache.read_text()) if cache and cache.exists() else {"request": []}
    if kept["request"][: len(request)] != request:
        kept = rscript.run(Path(__file__).with_suffix(".R"), request) | {"request": request}
        if cache:
            cache.write_text(json.dumps(kept))
    return np.array(kept["logliks"][: len(request)], dtype=float)


def faults(case, fit, in_glmmtmb):
    if not fit.converged:
        yield "did not converge"
    if fit.loglik < in_glmmtmb - SAME_HEIGHT:
        yield f"below glmmTMB by {in_glmmtmb - fit.loglik:.2g}"
    for terms in NESTED_TERMS[case.terms]:
        if terms or case.kind != "reml":  # lm has no REML likelihood
            shortfall = case.fit(terms).loglik - fit.loglik
            if shortfall > SAME_HEIGHT:
                yield f"below the model with {terms or 'no random term'} by {shortfall:.2g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cache", type=Path, help="a file that keeps R's answers for the next run")
    arguments = parser.parse_args()
    cases = [mixed_case([arguments.seed, number]) for number in range(arguments.models)]
    in_glmmtmb = glmmtmb_logliks(cases, arguments.cache)

    warnings.simplefilter("ignore", PoisregWarning)
    tally = Counter()
    seconds = []
    for number, case in enumerate(cases):
        start = time.process_time()
        fit = case.fit()
        seconds.append(time.process_time() - start)
        tally["singular"] += fit.is_singular
        tally["above glmmTMB by 0.001 or more"] += bool(fit.loglik > in_glmmtmb[number] + 1e-3)
        tally["glmmTMB failed"] += bool(np.isnan(in_glmmtmb[number]))
        if found := list(faults(case, fit, in_glmmtmb[number])):
            tally["faulty"] += 1
            print(f"Model {number}, {case.kind} with {case.terms}: {'; '.join(found)}")
    print(f"{len(cases)} models: {dict(tally)}")
    print("Milliseconds for a fit, median and slowest:", (1000 * np.quantile(seconds, [0.5, 1])).round(1))
    return 1 if tally["faulty"] else 0


if __name__ == "__main__":
    sys.exit(main())
