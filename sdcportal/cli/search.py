"""`sdcportal search`: try many recipes, then run the most useful one that passes the policy."""

import argparse
import sys
import time
from dataclasses import replace
from typing import Any

from sdcportal.cli.run import OUTSIDE_POLICY, add_run_arguments, report_verdict
from sdcportal.engine.evidence import DEFAULT_MINUTES, SearchResult
from sdcportal.process import loading_libraries


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("search", help="find the best recipe, and run it", description=__doc__)
    add_run_arguments(parser)
    parser.add_argument(
        "--minutes", type=float, default=DEFAULT_MINUTES, help="when to stop trying; default %(default)s"
    )
    parser.set_defaults(handler=search)


def search(options: argparse.Namespace) -> int:
    with loading_libraries():
        from sdcportal.charts.search import trials_grid
        from sdcportal.cli.local_run import Inputs, make_candidate, run_here
        from sdcportal.cli.output import check_unused, run_files, search_files, write_output
        from sdcportal.engine.run import PREPARE, check_recipe
        from sdcportal.engine.search import SEARCH, first_variation

    deadline = time.time() + 60 * options.minutes
    check_unused(options.out)
    inputs = Inputs.read(options)
    prepared = run_here([PREPARE], inputs)["prepared"]
    if inputs.plan.synthesize is None:
        # The default recipe may be refused too, and that should be known before the imputations are made.
        check_recipe(prepared.records, first_variation(inputs.plan).applied_to(inputs.plan))
    values = run_here(SEARCH, inputs, prepared=prepared, deadline=deadline)
    result: SearchResult = values["search_result"]

    grid = trials_grid(result)
    print(f"{'Risk':>8}{'Utility':>9}{'Quick test':>12}  Recipe")
    for recipe, outcome, risk, utility, screen in grid.rows:
        print(f"{risk:>8}{utility:>9}{screen:>12}  {recipe}. {outcome}")
    print(*filter(None, [grid.note, result.conclusion]), sep="\n")
    if result.recommended is None:
        write_output(options.out, search_files(inputs, result))
        return OUTSIDE_POLICY
    print("Running it again, with fresh draws.", file=sys.stderr)
    inputs = replace(inputs, plan=result.trials[result.recommended].variation.applied_to(inputs.plan))
    run = make_candidate(inputs, prepared=prepared.for_recipe(inputs.plan), chains=values["chains"])
    write_output(options.out, search_files(inputs, result), run_files(inputs, run))
    return report_verdict(options.out, run.evidence, inputs.plan.policy, inputs.seed.guessable)
