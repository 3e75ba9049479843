"""`python -m benchmarks [topic[.case] ...]`: run benchmarks, on one thread, and print each figure beside its target."""

import importlib
import pkgutil
import sys

from benchmarks import topics
from sdcportal.process import set_up_process


def main(wanted: list[str]) -> int:
    set_up_process()
    missed = 0
    for name in wanted or [module.name for module in pkgutil.iter_modules(topics.__path__) if not module.ispkg]:
        topic, _, only = name.partition(".")
        cases = {case.__name__: case for case in importlib.import_module(f"benchmarks.topics.{topic}").CASES}
        for case in [only] if only else cases:
            print(f"\n{topic}.{case}", flush=True)
            for result in cases[case]():
                verdict = {True: "met", False: "MISSED", None: ""}[result.met]
                print(f"| {result.work} | {result.measured} | {result.target} | {verdict} |", flush=True)
                missed += verdict == "MISSED"
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
