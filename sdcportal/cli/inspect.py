"""`sdcportal inspect`: how a data file is read, and what is in it."""

import argparse
import json
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sdcportal.cli.files import read_file, read_files, read_plan
from sdcportal.engine.core import InputError, listed, printable
from sdcportal.engine.plan import MAIN, Plan, plan_of_table, unexplained_repetitions
from sdcportal.engine.tables import ColumnProfile, FileLayout, TableProfile, advice_in_plan
from sdcportal.process import loading_libraries

if TYPE_CHECKING:
    from sdcportal.engine.suggest import FoundStudy
    from sdcportal.engine.tables import Table

_MAX_ANSWERS_SHOWN = 4
_MAX_UNRECOGNIZED = 50


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("inspect", help="show how a data file is read, and what is in it")
    parser.add_argument(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="CSV, Excel, Parquet, SPSS, Stata, SAS or ZIP; the main table first",
    )
    parser.add_argument("--json", action="store_true", help="print the whole profile as JSON")
    parser.add_argument("--plan", type=Path, help="a plan whose [read] table and declared types are followed")
    parser.add_argument("--catalog", type=Path, help="the .sas7bcat file that holds a SAS file's value labels")
    parser.add_argument("--dictionary", type=Path, help="a REDCap data dictionary, for the starting plan")
    parser.add_argument("--write-plan", type=Path, metavar="PLAN", help="write a starting plan, with suggested roles")
    parser.set_defaults(handler=inspect)


def inspect(options: argparse.Namespace) -> int:
    with loading_libraries():
        from sdcportal.engine.recognize import find_repetitions
        from sdcportal.engine.suggest import dictionaries_of, find_study, labelled, starting_plan
        from sdcportal.engine.tables import profile_of

    given = read_plan(options.plan) if options.plan else Plan()
    study = find_study(read_files(options.files), given, options.catalog and read_file(options.catalog))
    plan, main = study.plan, study.tables[MAIN]
    dictionaries = dictionaries_of(study, read_file(options.dictionary)) if options.dictionary else {}
    if options.write_plan:
        _write_new(options.write_plan, starting_plan(main.table, plan.read, main.questions, study, dictionaries))
    profiles = {
        name: profile_of(data, find_repetitions(data.table) if name == MAIN else ())
        for name, data in study.tables.items()
    }
    if options.json:
        further = {name: profiles[name].model_dump(mode="json") for name in plan.tables}
        print(json.dumps(profiles[MAIN].model_dump(mode="json") | ({"tables": further} if further else {}), indent=1))
        for asked in (asked for profile in profiles.values() for asked in profile.questions):
            if asked.assumed is None:
                print(printable(f"{asked.text} {advice_in_plan(asked)}"), file=sys.stderr)
    else:
        entries = {name: dictionary.variables for name, dictionary in dictionaries.items()}
        blocks = (
            [
                *_links(study, name),
                *_report(profiles[name]),
                *_unrecognized(labelled(data.table, entries.get(name, {}))),
            ]
            for name, data in study.tables.items()
        )
        print(*("\n".join(map(printable, lines)) for lines in blocks), *map(printable, study.notes), sep="\n\n")
    for note in dict.fromkeys(note for dictionary in dictionaries.values() for note in dictionary.notes):
        print(printable(f"Note: {note}"), file=sys.stderr)
    for each in unexplained_repetitions(profiles[MAIN].repetitions, plan.people, plan.design):
        stop = printable(f"A run will stop. {each.refusal().for_plan_file}")
        print(f"\n{stop}", file=sys.stderr if options.json else sys.stdout)
    if options.write_plan:
        command = shlex.join(
            ["sdcportal", "run", *map(str, options.files), "--plan", str(options.write_plan), "--out", "release"]
        )
        print(
            f"\nThe starting plan is in {options.write_plan}. Check its roles, then run:\n  {command}", file=sys.stderr
        )
    return 0


def _links(study: "FoundStudy", name: str) -> Iterator[str]:
    design = plan_of_table(study.plan, name).design
    if study.plan.tables:
        yield f'Main table "{study.main_name}"' if name == MAIN else f'Table "{name}"'
    if design.person:
        order = f', and "{design.time}" puts a person\'s rows in order' if design.time else ""
        yield f'"{design.person}" names the person{order}.'


def _write_new(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another name.") from None


def _report(profile: TableProfile) -> Iterator[str]:
    yield f"{profile.rows:,} rows, {len(profile.variables):,} variables"
    yield _how_read(profile.layout)
    yield from profile.layout.notes
    yield ""
    width = min(max(len("Variable"), *(len(variable.name) for variable in profile.variables)), 40)
    rows = [("Variable", "Type", "Missing", "Distinct", "Mean", "Label and answers"), *map(_cells, profile.variables)]
    for name, kind, missing, distinct, mean, details in rows:
        yield f"{name:<{width}}  {kind:<8}  {missing:>9}  {distinct:>9}  {mean:>12}  {details}"
    for asked in profile.questions:
        yield ""
        yield (
            f'{asked.text} Assumed: {asked.key} = "{asked.assumed}".'
            if asked.assumed
            else f"Open question: {asked.text}"
        )
        yield f"  {advice_in_plan(asked)}"


def _unrecognized(table: "Table") -> Iterator[str]:
    from sdcportal.engine.suggest import suggest_roles

    if names := [name for name, role in suggest_roles(table).items() if not role.recognized]:
        yield ""
        yield f"Not recognised from their names, labels or values: {listed(names, at_most=_MAX_UNRECOGNIZED)}."
        yield "  The starting plan releases them as they are. Check whether any could help to identify someone."


def _how_read(layout: FileLayout) -> str:
    facts = {
        "Format": layout.format,
        "sheet": layout.sheet and f'"{layout.sheet}" of {len(layout.sheets)}',
        "encoding": layout.encoding,
        "separator": layout.separator and json.dumps(layout.separator),
        "decimal mark": layout.decimal and json.dumps(layout.decimal),
        "names on line": layout.header_line,
    }
    return ", ".join(f"{name} {fact}" for name, fact in facts.items() if fact)


def _cells(variable: ColumnProfile) -> tuple[str, ...]:
    details = [variable.label] if variable.label else []
    if variable.type == "category":
        answers = [level.label or level.value for level in variable.levels[:_MAX_ANSWERS_SHOWN]]
        details.append(", ".join(answers) + (", ..." if variable.distinct > len(answers) else ""))
    details += variable.remarks
    if coded := [f"{kind.value} ({kind.count:,})" for kind in variable.missing_kinds if kind.value]:
        details.append(f"missing as {', '.join(coded)}")
    mean = "" if variable.mean is None else f"{variable.mean:.6g}"
    return variable.name, variable.type, f"{variable.missing:,}", f"{variable.distinct:,}", mean, "; ".join(details)
