"""`python -m benchmarks [topic[.case] ...]`: run benchmarks, on one thread, and print each figure beside its target."""

import importlib
import pkgutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import topics
from benchmarks.measure import SHARED, MissingPeerError, Result
from sdcportal.process import set_up_process

Case = Callable[[], Iterator[Result]]


def main(wanted: list[str]) -> int:
    set_up_process()
    if len(wanted) == 1 and "." in wanted[0]:
        return int(not _meets_its_targets(*_chosen(wanted).popitem()))
    # Each case has a process of its own, since what it starts would inherit an earlier case's peak memory.
    names = list(_chosen(wanted))
    short = [
        name for name in names if subprocess.run([sys.executable, "-m", __package__, name], check=False).returncode
    ]
    print(f"\n{len(names) - len(short)} of {len(names)} cases met their targets.", *short, sep="\n")
    return int(bool(short))


def _chosen(wanted: list[str]) -> dict[str, Case]:
    known = [module.name for module in pkgutil.iter_modules(topics.__path__)]
    cases = {}
    for name in wanted or known:
        topic, _, only = name.partition(".")
        if topic not in known:
            sys.exit(f"There is no topic {topic}. The topics are {', '.join(known)}.")
        listed = {case.__name__: case for case in importlib.import_module(f"{topics.__name__}.{topic}").CASES}
        if only and only not in listed:
            sys.exit(f"{topic} has no case {only}. Its cases are {', '.join(listed)}.")
        cases |= {f"{topic}.{each}": listed[each] for each in ([only] if only else listed)}
    return cases


def _results(case: Case) -> Iterator[Result]:
    """A case that lacks its peer or its data ends with a row that says what to get."""
    try:
        yield from case()
    except MissingPeerError as error:
        yield Result("Not run", str(error), met=False)
    except FileNotFoundError as error:
        if not error.filename or not Path(error.filename).is_relative_to(SHARED):
            raise
        advice = "docs/benchmarks.md gives its source. The topic `headline` needs no such file."
        yield Result("Not run", f"{error.filename} is missing. {advice}", met=False)


def _meets_its_targets(name: str, case: Case) -> bool:
    print(f"\n{name}", flush=True)
    start, met = time.monotonic(), True
    for result in _results(case):
        verdict = {True: "met", False: "MISSED", None: ""}[result.met]
        print(f"| {result.work} | {result.measured} | {result.target} | {verdict} |", flush=True)
        met &= verdict != "MISSED"
    print(f"({time.monotonic() - start:.0f} s)", flush=True)
    return met


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
