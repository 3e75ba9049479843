"""The speed of the fits and design variances that the evidence needs by the hundred."""

from collections.abc import Iterator

import numpy as np

from benchmarks.measure import SHARED, Result, cpu_seconds
from sdcportal.engine.inference.analyses import analyze_files
from sdcportal.engine.inference.rule import CombiningRule
from sdcportal.engine.inference.survey import survey_of
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.classify import as_analysed
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.read import read_table


def _read(name: str, plan: Plan) -> Records:
    return as_analysed(read_table((SHARED / "data" / name).read_bytes(), name, plan), plan)


def battery() -> Iterator[Result]:
    files, predictors = [_read("adult20_filled.csv.gz", Plan())] * 10, ("Age", "Gender", "Race1", "Education", "BMI")
    analyses = [
        Analysis(name=outcome, model="logistic", outcome=outcome, predictors=predictors)
        for outcome in ("Diabetes", "PhysActive", "Smoke100")
    ] + [
        Analysis(name=outcome, model="linear", outcome=outcome, predictors=predictors)
        for outcome in ("BPSysAve", "TotChol")
    ]
    seconds, _ = cpu_seconds(lambda: [analyze_files(files, each, CombiningRule(copies=10)) for each in analyses * 10])
    yield Result("50 regressions of 12 terms on each of 10 files of 11,778 records", f"{seconds:.1f} s")


def totals() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    records = _read("cat25.csv.gz", Plan.model_validate({"design": {"weight": "WTMEC2YR"}}))
    survey = survey_of(records.take(rng.integers(0, len(records), 100_000)))
    seconds, _ = cpu_seconds(lambda: [survey.totals(cells) for cells in rng.integers(0, 5000, (25, 100_000))])
    yield Result("Totals and standard errors of 25 tables of 5,000 cells, on 100,000 records", f"{seconds:.2f} s")


CASES = [battery, totals]
