"""`sdcportal run`: from a data file and a plan to a candidate and its evidence."""

import argparse
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sdcportal.cli.cores import usable_cores
from sdcportal.engine.evidence.check import Check

OUTSIDE_POLICY = 3


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("run", help="make a candidate and its evidence", description=__doc__)
    add_input_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a folder that holds no earlier run")
    parser.set_defaults(handler=run)


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="the confidential data")
    parser.add_argument("--plan", type=Path, required=True, metavar="P", help="the plan file")
    parser.add_argument(
        "--seed", type=int, metavar="N", help="for tests and reruns; a guessable one is not publishable"
    )
    parser.add_argument("--catalog", type=Path, metavar="FILE", help="the formats catalog of a SAS file")
    parser.add_argument("--tracts", type=Path, metavar="FILE", help="the tract table, for a plan with [geography]")
    parser.add_argument(
        "--earlier",
        type=Path,
        nargs=2,
        action="append",
        default=[],
        metavar=("DIR", "FILE"),
        help="the output and the data of a run that was published; risk is then measured over both",
    )
    parser.add_argument("--workers", type=int, default=usable_cores(), metavar="N", help="default: one for each core")


def run(options: argparse.Namespace) -> int:
    from sdcportal.cli.local_run import Inputs, finish, imputations, prepare
    from sdcportal.cli.output import check_unused, write_output
    from sdcportal.engine.evidence.evidence import judge

    check_unused(options.out)
    inputs = Inputs.read(options)
    prepared = prepare(inputs)
    result = finish(inputs, prepared, imputations(inputs, prepared))
    write_output(options.out, inputs, result)
    checks = judge(result.evidence, inputs.plan.policy)
    print(_verdict(checks))
    print(f"The candidate is in {options.out / 'candidate'}, and the evidence in {options.out / 'confidential'}.")
    if inputs.seed.guessable:
        print("The seed could be guessed, so the manifest marks this candidate as not publishable.")
    return 0 if all(check.passed for check in checks) else OUTSIDE_POLICY


def _verdict(checks: Sequence[Check]) -> str:
    lines = []
    for check in checks:
        lines.append(f"{check.status.upper():<11}{check.title}: {check.figure} ({check.limit})")
        if not check.passed:
            lines.append(textwrap.indent(check.sentence, " " * 11))
    failed = sum(not check.passed for check in checks)
    lines.append(f"Outside policy: {failed} of {len(checks)} checks not met." if failed else "Within policy.")
    return "\n".join(lines)
