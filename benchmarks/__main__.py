"""`python -m benchmarks [topic[.case] ...]`: run benchmarks, on one thread, and print each figure beside its target."""

import importlib
import pkgutil
import sys
import time
import traceback
from collections.abc import Callable, Iterator

from benchmarks import topics
from benchmarks.measure import Result
from sdcportal.process import set_up_process

Case = Callable[[], Iterator[Result]]


def main(wanted: list[str]) -> int:
    set_up_process()
    cases = _chosen(wanted)
    short = [name for name, case in cases.items() if not _meets_its_targets(name, case)]
    print(f"\n{len(cases) - len(short)} of {len(cases)} cases met their targets.", *short, sep="\n")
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


def _meets_its_targets(name: str, case: Case) -> bool:
    print(f"\n{name}", flush=True)
    start, met = time.monotonic(), True
    try:
        for result in case():
            verdict = {True: "met", False: "MISSED", None: ""}[result.met]
            print(f"| {result.work} | {result.measured} | {result.target} | {verdict} |", flush=True)
            met &= verdict != "MISSED"
    except Exception:  # A missing peer must not cost the hours of the other cases.
        traceback.print_exc()
        met = False
    print(f"({time.monotonic() - start:.0f} s)", flush=True)
    return met


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
