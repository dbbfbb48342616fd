"""Runs the named cases, or all the usual ones. Exits 1 if one fails, or a full run misses a target."""

import argparse
import importlib
import os
import pkgutil
import platform
import resource
import sys
import time
import traceback
from collections.abc import Iterator
from types import ModuleType

from benchmarks import cases
from benchmarks.figures import Figure
from benchmarks.harness import Bench
from benchmarks.noise import Noise
from capacity_platform.supervisor import exit_on_signals

_FAILED = "the case failed"


def main() -> int:
    names = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(names))
    parser.add_argument("--all", action="store_true", help="the long cases too")
    parser.add_argument("--quick", action="store_true", help="one run of each, and no peers")
    parser.add_argument("--runs", type=int, help="a figure is the median of this many (default 5)")
    parser.add_argument("--seconds", type=float, default=4, help="the length of a run (default 4)")
    options = parser.parse_args()
    if unknown := sorted(set(options.cases) - set(names)):
        parser.error(f"no such case: {', '.join(unknown)}. Choose from {', '.join(names)}.")
    runs = (1 if options.quick else 5) if options.runs is None else options.runs
    if runs < 1 or not 0 < options.seconds <= 3600:
        parser.error("--runs must be at least 1, and --seconds above 0 and at most 3600.")

    exit_on_signals()
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}; median of {runs}"
    )
    modules = {name: importlib.import_module(f"{cases.__name__}.{name}") for name in options.cases or names}
    missed: list[str] = []
    with Bench(quick=options.quick, runs=runs, seconds=options.seconds) as bench:
        for name, case in sorted(modules.items(), key=_place):
            if options.all or options.cases or not getattr(case, "ON_REQUEST", False):
                missed += (f"{name}: {each}" for each in _run(name, case, bench))
    print("\n  ".join(["\nMissed:", *missed]) if missed else "\nEvery target measured was met.")
    return int(any(each.endswith(_FAILED) or not options.quick for each in missed))


def _place(named: tuple[str, ModuleType]) -> tuple[bool, str]:
    """The large installation stays up once it is built, so it comes last."""
    name, case = named
    return getattr(case, "LARGE", False), name


def _run(name: str, case: ModuleType, bench: Bench) -> Iterator[str]:
    """Prints the case's figures, and gives what it missed. One that fails does not cost the others' run."""
    print(f"\n{name}: {(case.__doc__ or '').splitlines()[0]}", flush=True)
    noise, started = Noise(), time.monotonic()
    try:
        for figure in case.run(bench):
            print(figure, flush=True)
            if figure.missed:
                yield figure.name
    except Exception:
        traceback.print_exc()
        yield _FAILED
    print(Figure("Other programs' CPU meanwhile", [noise.percent_of_a_core()], "% of core"))
    print(Figure("This case took", [time.monotonic() - started], "s"), flush=True)


sys.exit(main())
