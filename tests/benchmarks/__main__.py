"""Race poisreg against its peers: python -m tests.benchmarks SUITE, from the repository root."""

import argparse
import json

from .machine import describe_machine
from .processes import ROOT
from .report import notes
from .suites import absorb, cliffs, dask, fits, footprint, growth, mixed, shapes, verbs

# A suite has CASES, CONTENDERS (names), run(cases, contenders) and tables(results). It may have OPTIONS for run.
SUITES = {
    "fits": fits,
    "verbs": verbs,
    "footprint": footprint,
    "shapes": shapes,
    "absorb": absorb,
    "mixed": mixed,
    "cliffs": cliffs,
    "growth": growth,
    "dask": dask,
}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    subparsers = parser.add_subparsers(dest="suite", required=True)
    for name, suite in SUITES.items():
        subparser = subparsers.add_parser(name, help=suite.__doc__)
        for flag, dest, choices in [("-k", "cases", suite.CASES), ("--only", "contenders", suite.CONTENDERS)]:
            subparser.add_argument(
                flag, dest=dest, nargs="+", action="extend", choices=list(choices), help=f"only these {dest}"
            )
        for flag, settings in getattr(suite, "OPTIONS", {}).items():
            subparser.add_argument(flag, **settings)
    subparsers.choices["fits"].add_argument("--chart", metavar="PATH", help="draw the ratios as a PNG")
    return parser.parse_args()


def save(arguments, machine, results):
    # A quick look at one case must not overwrite the record of a whole run.
    is_partial = arguments.cases or arguments.contenders or getattr(arguments, "scale", 1) != 1
    suffix = "-partial" if is_partial else ""
    path = ROOT / "build" / "bench" / f"{arguments.suite}{suffix}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"machine": machine, "results": results}, indent=1))


def main():
    arguments = parse_arguments()
    suite, machine = SUITES[arguments.suite], describe_machine()
    names = [flag.removeprefix("--").replace("-", "_") for flag in getattr(suite, "OPTIONS", {})]
    options = {name: getattr(arguments, name) for name in names}
    results = suite.run(arguments.cases or suite.CASES, arguments.contenders or suite.CONTENDERS, **options)
    save(arguments, machine, results)
    setting = "\n".join(f"- {key}: {value}" for key, value in machine.items())
    print("\n\n".join(filter(None, [*suite.tables(results), notes(results), setting])))
    if getattr(arguments, "chart", None):
        from .chart import draw_ratios  # nothing else needs matplotlib

        draw_ratios(results, arguments.chart)


if __name__ == "__main__":
    main()
