"""`sdcportal run`: from a data file and a plan to a candidate and its evidence."""

import argparse
from pathlib import Path
from typing import Any

from sdcportal.cli.cores import usable_cores
from sdcportal.engine.core import printable
from sdcportal.engine.evidence import Evidence
from sdcportal.engine.plan import Policy
from sdcportal.engine.run import judge
from sdcportal.process import loading_libraries

OUTSIDE_POLICY = 3


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "run",
        help="make a candidate and its evidence",
        description="From a data file and a plan to a candidate and its evidence.",
    )
    add_run_arguments(parser)
    parser.set_defaults(handler=run)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", type=Path, nargs="*", metavar="FILE", help="the confidential data, with the main table first"
    )
    parser.add_argument("--plan", type=Path, required=True, metavar="P", help="the plan file")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a folder that holds no earlier run")
    parser.add_argument(
        "--seed", type=int, metavar="N", help="for tests and reruns; a guessable one is not publishable"
    )
    parser.add_argument("--catalog", type=Path, metavar="FILE", help="the formats catalog of a SAS file")
    parser.add_argument("--tracts", type=Path, metavar="FILE", help="the tract table, for a plan with [geography]")
    parser.add_argument(
        "--earlier",
        type=Path,
        nargs="+",
        action="append",
        default=[],
        metavar=("DIR FILE", "FILE"),
        help="the output and the data files of a run that was published; risk is then measured over both",
    )
    parser.add_argument("--workers", type=int, default=usable_cores(), metavar="N", help="default: one for each core")


def run(options: argparse.Namespace) -> int:
    with loading_libraries():
        from sdcportal.cli.local_run import Inputs, make_candidate
        from sdcportal.cli.output import check_unused, run_files, write_output

    check_unused(options.out)
    inputs = Inputs.read(options)
    result = make_candidate(inputs)
    write_output(options.out, run_files(inputs, result))
    return report_verdict(options.out, result.evidence, inputs.plan.policy, inputs.seed.guessable)


def report_verdict(out: Path, evidence: Evidence, policy: Policy, guessable_seed: bool) -> int:
    for column in evidence.faithfulness.columns if evidence.faithfulness else ():
        if changes := ", ".join(f"{count} {what.lower()}" for what, count in column.changes.items()):
            print(printable(f"{column.variable}: {changes}"))
    if added := evidence.escalation.sentences:
        print("To meet the policy:", *(printable(f"  {sentence}") for sentence in added), sep="\n")
    checks = judge(evidence, policy)
    for check in checks:
        print(printable(f"{check.status.upper():<11}{check.title}: {check.figure} ({check.limit})"))
        if not check.passed:
            print(printable(f"{'':<11}{check.sentence}"))
        if check.key == "scan" and not check.passed:
            print(f'{"":<11}In its entry in the plan, set release = false, or cleared = "the reason".')
    failed = sum(not check.passed for check in checks)
    print(f"Outside policy: {failed} of {len(checks)} checks not met." if failed else "Within policy.")
    print(f"The candidate is in {out / 'candidate'}, and its evidence in {out / 'confidential' / 'report.html'}.")
    if guessable_seed:
        print("The seed could be guessed, so the manifest marks this candidate as not publishable.")
    return OUTSIDE_POLICY if failed else 0
