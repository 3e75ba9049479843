"""`sdcportal sample`: the simulated cohort's files, for the tutorial."""

import argparse
from pathlib import Path
from typing import Any

from sdcportal.engine.core import InputError, listed


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("sample", help="write the three tables of a simulated cohort, to practise on")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a folder that does not exist yet")
    parser.set_defaults(handler=sample)


def sample(options: argparse.Namespace) -> int:
    from sdcportal.samples import cohort

    files = {"people.csv": cohort.people_csv(), **dict(cohort.further_csvs())}
    try:
        options.folder.mkdir(parents=True)
        for name, content in files.items():
            (options.folder / name).write_bytes(content)
    except OSError as error:
        raise InputError(f"{options.folder} cannot be written: {error.strerror}. Choose another name.") from None
    print(f"{options.folder} holds {listed(list(files))}. Every record is simulated.")
    return 0
