"""The default search, as a steward starts it."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Result, shared_file, timed_command
from benchmarks.released import beside_released


def adults() -> Iterator[Result]:
    seconds, status, unfinished = _search()
    measured = f"{seconds:.0f} CPU seconds; {unfinished.count(False)} of {len(unfinished)} recipes compared"
    met = status == 0 and not any(unfinished)
    yield Result("The default search and its final run, NHANES adults, two workers", measured, "all, and passes", met)
    yield from beside_released(seconds, lambda checkout: _search(checkout)[0], 1 / 3)


def _search(checkout: Path | None = None) -> tuple[float, int, list[bool]]:
    """CPU seconds, exit status, and whether each recipe was left unfinished."""
    data, plan = shared_file("data/adult20.csv.gz"), shared_file("plans/adults.toml")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # One calibrated run compiles what most recipes use.
        (folder / "warm.toml").write_text(plan.read_text().replace('"logit"', '"calibrated"'))
        timed_command("run", data, f"--plan={folder}/warm.toml", f"--out={folder}/warm", checkout=checkout)
        arguments = [data, f"--plan={plan}", f"--out={folder}", "--workers=2", "--minutes=60"]
        seconds, _, status = timed_command("search", *arguments, checkout=checkout)
        trials = json.loads((folder / "confidential" / "search.json").read_text())["trials"]
    return seconds, status, [bool(trial["unfinished"]) for trial in trials]


CASES = [adults]
