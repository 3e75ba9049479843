"""A file's path from `inspect --write-plan` to `run`, as a steward who accepts every suggestion takes it."""

import io
import json
import tomllib
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sdcportal.cli.main import main

EXPORTS = Path(__file__).parent.parent / "cases" / "exports"


@dataclass
class DefaultRun:
    status: int
    said: str
    plan: dict
    out: Path

    @property
    def files(self):
        """The released CSV files, with their rows in the upload's order."""
        rows = pd.read_csv(self.out / "confidential" / "link.csv").set_index("record_id")["row"] - 1
        read = (pd.read_csv(path) for path in sorted((self.out / "candidate").rglob("data_*.csv")))
        return [file.set_index(file.pop("record_id").map(rows).to_numpy()).sort_index() for file in read]

    @property
    def report(self):
        return json.loads((self.out / "confidential" / "report.json").read_text())

    def check(self, key):
        return next(check for check in self.report["checks"] if check["key"] == key)


def default_run(folder, data, edit=lambda plan: plan, inspecting=()):
    """`data` is the name of an export, a path or a data frame. `edit` changes the text of the starting plan."""
    folder.mkdir(exist_ok=True)
    if isinstance(data, pd.DataFrame):
        data.to_csv(folder / "data.csv", index=False)
        data = folder / "data.csv"
    data, plan, out = EXPORTS / data, folder / "plan.toml", folder / "out"
    with redirect_stdout(io.StringIO()) as said, redirect_stderr(said):
        assert main(["inspect", str(data), "--write-plan", str(plan), *inspecting]) == 0, said.getvalue()
        plan.write_text(edit(plan.read_text(encoding="utf-8")), encoding="utf-8")
        said.truncate(said.seek(0))
        status = main(["run", str(data), "--plan", str(plan), "--out", str(out), "--seed=1", "--workers=1"])
    return DefaultRun(status, said.getvalue(), tomllib.loads(plan.read_text(encoding="utf-8")), out)
