"""Times kvsim beside its peers, and prints a Markdown table. Exits with 1 if a target is missed."""

import argparse
import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

from benchmarks import subjects
from benchmarks.harness import ROOT, Bench
from benchmarks.table import HEADER


def main() -> int:
    names = [module.name for module in pkgutil.iter_modules(subjects.__path__)]
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    add = parser.add_argument
    add("subjects", metavar="SUBJECT", nargs="*", help=f"of {', '.join(names)}; default: all")
    add("--runs", type=int, default=5, help="the fewest runs of each command")
    add("--data", type=Path, default=ROOT.parent / "shared", help="the folder that holds traces/")
    options = parser.parse_args()
    if unknown := set(options.subjects) - set(names):
        parser.error(f"no subject is named {unknown.pop()}; choose from {', '.join(names)}")

    all_met = True
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.data.resolve(), Path(scratch), options.runs)
        if not bench.mooncake.exists():
            parser.error(f"{bench.mooncake} is missing; see docs/benchmarks.md")
        print(HEADER)
        for name in options.subjects or names:
            for row in importlib.import_module(f"{subjects.__name__}.{name}").measure(bench):
                print(row.markdown(name), flush=True)
                all_met &= row.met
    return 0 if all_met else 1


sys.exit(main())
