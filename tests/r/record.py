"""Records R's answers to new and changed cases: `python -m tests.r.record`, with `--all` for every case.

It needs Rscript, on PATH or named by RSCRIPT, with the packages MASS, pscl, AER, car, sandwich, lmtest,
emmeans, statmod, broom, lme4, lmerTest, glmmTMB, fixest, jsonlite and numDeriv.
"""

import argparse
import json
import sys

from tests.r import rscript
from tests.r.cases import CASES
from tests.r.frames import frames

ANSWERS = rscript.HERE / "answers.json"


def recorded():
    """R's version under "version", and for each case its fingerprint followed by its answer."""
    return json.loads(ANSWERS.read_text(encoding="utf-8"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="also needed after a change to the data or the R helpers")
    answers = {} if parser.parse_args().all else recorded()
    stale = [case for case in CASES if answers.get(case.name, [None])[0] != case.fingerprint]
    request = {
        "frames": {name: rscript.for_r(frame) for name, frame in frames().items()},
        "cases": [{"code": case.r_code, "data": case.data, "kind": case.kind} for case in stale],
    }
    reply = rscript.run(rscript.HERE / "record.R", request)
    if answers.setdefault("version", reply["version"]) != reply["version"]:
        sys.exit(f"The other answers are from {answers['version']}. Use --all.")
    failures = []
    for case, answer in zip(stale, reply["answers"], strict=True):
        if isinstance(answer, str):
            failures.append(f"{case.name}: {answer}")
        else:
            answers[case.name] = [case.fingerprint, *answer]
    names = [name for name in ("version", *(case.name for case in CASES)) if name in answers]
    lines = (f"{json.dumps(name)}: {json.dumps(answers[name], ensure_ascii=False)}" for name in names)
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    print(f"Recorded {len(stale) - len(failures)} of {len(CASES)} cases with {reply['version']}.")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
