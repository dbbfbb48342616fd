"""Runs the named cases, or all the usual ones. Exits 1 if a full run misses a target."""

import argparse
import importlib
import os
import pkgutil
import platform
import sys

from benchmarks import cases
from benchmarks.figures import Figure
from benchmarks.harness import Bench
from benchmarks.load import WrongAnswer
from benchmarks.noise import Noise
from capacity_platform.errors import SetupError
from capacity_platform.supervisor import exit_on_signals


def main() -> int:
    names = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(names))
    parser.add_argument("--quick", action="store_true", help="one run of each, and no Prefect")
    parser.add_argument("--runs", type=int, help="a figure is the median of this many (default 5)")
    parser.add_argument("--seconds", type=float, default=4, help="the length of a run (default 4)")
    options = parser.parse_args()
    if unknown := sorted(set(options.cases) - set(names)):
        parser.error(f"no such case: {', '.join(unknown)}. Choose from {', '.join(names)}.")
    runs = (1 if options.quick else 5) if options.runs is None else options.runs
    if runs < 1 or not 0 < options.seconds <= 3600:
        parser.error("--runs must be at least 1, and --seconds above 0 and at most 3600.")

    exit_on_signals()
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}; median of {runs}"
    )
    missed = []
    with Bench(quick=options.quick, runs=runs, seconds=options.seconds) as bench:
        for name in options.cases or names:
            case = importlib.import_module(f"{cases.__name__}.{name}")
            if getattr(case, "ON_REQUEST", False) and not options.cases:
                continue
            print(f"\n{name}: {(case.__doc__ or '').splitlines()[0]}", flush=True)
            noise = Noise()
            for figure in case.run(bench):
                print(figure, flush=True)
                if figure.missed:
                    missed.append(f"{name}: {figure.name}")
            print(Figure("Other programs' CPU meanwhile", [noise.percent_of_a_core()], "% of core"))
    print("\n  ".join(["\nMissed:", *missed]) if missed else "\nEvery target measured was met.")
    return 1 if missed and not options.quick else 0


try:
    sys.exit(main())
except (SetupError, WrongAnswer) as error:
    sys.exit(str(error))
