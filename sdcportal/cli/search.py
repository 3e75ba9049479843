"""`sdcportal search`: try many recipes, then run the most useful one that passes the policy."""

import argparse
import sys
import time
from dataclasses import replace
from functools import partial
from typing import Any

from sdcportal.cli.cores import spread
from sdcportal.cli.progress import progress_line
from sdcportal.cli.run import OUTSIDE_POLICY, add_run_arguments, report_verdict
from sdcportal.engine.evidence.search import DEFAULT_MINUTES, SearchResult


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("search", help="find the best recipe, and run it", description=__doc__)
    add_run_arguments(parser)
    parser.add_argument(
        "--minutes", type=float, default=DEFAULT_MINUTES, help="when to stop trying; default %(default)s"
    )
    parser.set_defaults(handler=search)


def search(options: argparse.Namespace) -> int:
    from sdcportal.charts.search import trials_grid
    from sdcportal.cli.local_run import Inputs, finish, imputations, prepare
    from sdcportal.cli.output import check_unused, run_files, search_files, write_output
    from sdcportal.engine.preflight import preflight
    from sdcportal.engine.search.proposals import proposals, starting_point
    from sdcportal.engine.search.trial import try_recipe

    deadline = time.time() + 60 * options.minutes
    check_unused(options.out)
    inputs = Inputs.read(options)
    prepared = prepare(inputs)
    start = starting_point(inputs.plan)
    preflight(prepared.records, start.applied_to(inputs.plan))
    chains = imputations(inputs, prepared)
    attempt = partial(try_recipe, prepared, chains, inputs.earlier, inputs.plan)
    first = attempt(start, inputs.seed, deadline, progress_line("Trying the first recipe"))
    jobs = [partial(attempt, each, inputs.seed, deadline) for each in proposals(prepared.records, inputs.plan, first)]
    result = SearchResult(version=1, trials=(first, *spread(jobs, inputs.workers, progress_line("Trying the others"))))

    print(f"{'Risk':>8}{'Utility':>9}  Recipe")
    for recipe, outcome, risk, utility in trials_grid(result).rows:
        print(f"{risk:>8}{utility:>9}  {recipe}. {outcome}")
    print(result.conclusion)
    if result.recommended is None:
        write_output(options.out, search_files(inputs, result))
        return OUTSIDE_POLICY
    print("Running it again, with fresh draws.", file=sys.stderr)
    inputs = replace(inputs, plan=result.trials[result.recommended].variation.applied_to(inputs.plan))
    run = finish(inputs, prepared.for_recipe(inputs.plan), chains)
    write_output(options.out, search_files(inputs, result), run_files(inputs, run))
    return report_verdict(options.out, run.evidence, inputs.plan.policy, inputs.seed.guessable)
