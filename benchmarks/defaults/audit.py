"""One table on its suggested plan, and its candidate set against the upload with pandas. None of our checks is used."""

import io
import json
import re
import tempfile
import tomllib
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.defaults.tables import RealTable
from sdcportal.cli.main import main

MIN_PEOPLE = 5
MERGED = "Other (rare answers)"
_NO_ANSWER = re.compile(r"(?i)missing|refused|unknown|don.?t know|declined?( to \w+)?|not (applicable|stated)")


@dataclass(frozen=True)
class Audit:
    table: RealTable
    stopped: str = ""
    """The message, if the run did not start."""
    linked: bool = False
    """The plan names the person, so their rows are kept together."""
    failed_checks: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    """Kept columns with an observed answer that is not in the files."""
    codes_filled: tuple[str, ...] = ()
    """Kept columns that lost only cells such as "Refused" or 999."""
    rare_hidden: tuple[str, ...] = ()
    """Kept columns of a person's rows that lost codes in order to hide those of fewer than 5 people."""
    identifying: tuple[str, ...] = ()
    group_numbers: tuple[str, ...] = ()
    """Released numbers of schools, hospitals and the like."""
    withheld: tuple[str, ...] = ()
    """Columns that are left out, though the audit takes them for neither an id nor a date."""


def audit(table: RealTable) -> Audit:
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()) as said, redirect_stderr(said):
        data, plan, out = (Path(folder, name) for name in ("data.csv", "plan.toml", "out"))
        table.frame.to_csv(data, index=False)
        status = main(["inspect", str(data), "--write-plan", str(plan)]) or main(
            ["run", str(data), "--plan", str(plan), "--out", str(out), "--seed=1", "--workers=1"]
        )
        if status not in (0, 3):
            return Audit(table, stopped=said.getvalue().rpartition("sdcportal: ")[2].strip())
        return _compared(table, _read(data), tomllib.loads(plan.read_text(encoding="utf-8")), out)


def _compared(table: RealTable, upload: pd.DataFrame, plan: dict, out: Path) -> Audit:
    manifest = json.loads((out / "candidate/manifest.json").read_text(encoding="utf-8"))
    checks = json.loads((out / "confidential/report.json").read_text(encoding="utf-8"))["checks"]
    upload = upload.iloc[pd.read_csv(out / "confidential/link.csv").sort_values("record_id").row - 1]
    upload = upload.reset_index(drop=True)
    files = [_read(out / "candidate" / name) for name in manifest["data_files"]]
    masked = {plan.get("design", {}).get(part) for part in ("weight", "strata", "psu", "family")}
    masked |= {name for name, entry in plan["variables"].items() if entry.get("mask")}
    released = [name for name in upload if name in files[0] and name not in masked]
    # Times, and so their formulas, are blurred on purpose. A date counts as released only if it is still the date.
    times = {name for name, each in manifest["codebook"]["variables"].items() if each.get("time") and name in released}
    dates = {name for name in times if manifest["codebook"]["variables"][name]["time"]["kind"] != "duration"}
    released = [name for name in released if name not in dates or (upload[name] == files[0][name]).mean() > 0.1]
    identifying, changed, codes_filled, rare_hidden = table.identifying_columns(), [], [], []
    blurs = [_moved(name, upload, files[0]) for name in times]
    person = plan.get("design", {}).get("person")
    for name in set(released) - {*manifest["synthesized"], *times}:
        entry = plan["variables"].get(name, {})
        if times & set(re.findall(r"[\w.]+", entry.get("derived", ""))):
            continue
        lost = upload[name].notna() & np.any([_differs(upload[name], file[name], entry) for file in files], axis=0)
        if (moved := _moved(name, upload, files[0])).any() and any(moved.equals(each) for each in blurs):
            continue  # It counts the days from another start, and would give a blurred time away.
        # A few common answers are merged too, so that the merged answer is not rare itself.
        merged = (files[0][name] == MERGED) & ((files[0][name] == MERGED).mean() < 0.1)
        if person and (rare := lost & (merged | _is_rare_code(upload[name], upload[person]))).any():
            rare_hidden.append(name)
            lost &= ~rare
        if lost.any():
            (codes_filled if _are_no_answers(upload[name], lost) else changed).append(name)
    return Audit(
        table,
        linked=person is not None,
        failed_checks=tuple(f"{each['title']} {each['figure']}" for each in checks if each["status"] != "passed"),
        changed=tuple(sorted(changed)),
        codes_filled=tuple(sorted(codes_filled)),
        rare_hidden=tuple(sorted(rare_hidden)),
        identifying=tuple(name for name in identifying if name in released and not table.numbers_groups(name)),
        group_numbers=tuple(name for name in identifying if name in released and table.numbers_groups(name)),
        withheld=tuple(name for name in upload if name not in {*files[0], *identifying}),
    )


def _read(path: Path) -> pd.DataFrame:
    """A lone point or star marks a cell with no value, and an empty row is no record."""
    cells = pd.read_csv(path, dtype=str, keep_default_na=False).apply(lambda column: column.str.strip())
    return cells.mask(cells.isin(["", ".", "*"])).dropna(how="all")


def _differs(uploaded: pd.Series, released: pd.Series, entry: dict) -> pd.Series:
    """Numbers may be written another way, or be cut at the top and bottom codes that the plan shows."""
    number = pd.to_numeric(uploaded, errors="coerce").clip(entry.get("bottom_code"), entry.get("top_code"))
    same_number = np.isclose(number, pd.to_numeric(released, errors="coerce"), rtol=1e-12, atol=0)
    return ~(same_number | (uploaded.str.casefold() == released.str.casefold()))


def _moved(name: str, upload: pd.DataFrame, file: pd.DataFrame) -> pd.Series:
    after, before = (pd.to_numeric(each[name], errors="coerce").astype(float) for each in (file, upload))
    return (after - before).fillna(0)


def _is_rare_code(cells: pd.Series, person: pd.Series) -> pd.Series:
    """A word, or a whole number among mostly common ones. Every value of a measurement is rare, and must stay."""
    rare = person.groupby(cells).transform("nunique") < MIN_PEOPLE
    numbers = pd.to_numeric(cells, errors="coerce").dropna()
    return rare & (numbers.empty or ((numbers % 1 == 0).all() and rare.mean() < 0.1))


def _are_no_answers(cells: pd.Series, lost: pd.Series) -> bool:
    """Words that say so, or numbers such as 98 and 999 that are at least twice as far from zero as any other."""
    numbers = pd.to_numeric(cells, errors="coerce").abs()
    nines = cells[lost].str.fullmatch(r"-?9+[89](\.0)?") & (numbers[lost] >= 2 * numbers[~lost].max())
    return bool((nines | cells[lost].str.fullmatch(_NO_ANSWER)).all())
