"""A release's codebook: a page to read, a sheet to sort, and a Frictionless data package."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader

from sdcportal.engine.core import exact_percent, percent
from sdcportal.engine.package.imputed import ImputedCells
from sdcportal.engine.package.manifest import FIRST_KIND, RECORD_ID, Manifest
from sdcportal.engine.package.readme import FORMAT_NAMES
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.records.records import Records
from sdcportal.engine.tables.dates import has_times
from sdcportal.engine.tables.table import spell_number
from sdcportal.engine.tables.write_csv import csv_rows, escape_formula

_MAX_ANSWERS_SHOWN = 300
_TYPE_NAMES = {
    "integer": "Whole number",
    "number": "Number",
    "category": "Category",
    "ordinal": "Ordered category",
    "date": "Date",
    "text": "Text",
}


TEMPLATES = Environment(
    loader=PackageLoader("sdcportal.engine.package"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


class CountedAnswer(NamedTuple):
    code: str
    label: str
    given: int | None = None
    """None for a labelled number, which is not counted."""
    imputed: int = 0


class CodebookEntry:
    """One variable, counted in the first data file. An imputed value is not counted as an answer."""

    def __init__(self, variable: Variable, manifest: Manifest, first: Records, imputed: ImputedCells) -> None:
        values, flags = first[variable.name], imputed.flags_of(variable)
        flags = np.zeros(len(values), dtype=bool) if flags is None else flags
        given, filled = (values[~np.isnan(values) & rows] for rows in (~flags, flags))
        self.variable, self.notes = variable, list(_notes(variable, manifest))
        self.heading = escape_formula(manifest.name_in("csv", variable.name))
        self.synthesized = variable.name in manifest.synthesized
        self.mean = float(given.mean()) if variable.type in ("integer", "number") and len(given) else None
        self.answered, self.imputed = len(given), len(filled)
        self.skipped = int(np.sum(first.coded_skips.get(variable.name, 0)))
        self.missing = len(values) - self.answered - self.imputed - self.skipped
        self.share_imputed = self.imputed / (self.answered + self.imputed or 1)
        self.imputation = f"{percent(self.share_imputed)} of its values are imputed." if self.imputed else ""
        if share := imputed.before_synthesis.get(variable.companion_of or variable.name):
            self.share_imputed = share
            self.imputation = f"At most {exact_percent(share)} of its values were imputed before all were synthesised."
        self.answers = [CountedAnswer(*each) for each in variable.value_labels.items()]
        if variable.type in ("category", "ordinal"):
            counts = (
                np.bincount(each.astype(np.intp), minlength=len(variable.levels)).tolist() for each in (given, filled)
            )
            labels = (variable.value_labels.get(level, "") for level in variable.levels)
            self.answers = list(map(CountedAnswer, variable.levels, labels, *counts))


def codebook_files(
    manifest: Manifest, entries: Sequence[CodebookEntry], first: Records, table: str
) -> dict[str, bytes]:
    """`table` is the name of a further table, or empty."""
    return {
        "codebook.html": _page(entries, manifest, table),
        "codebook.csv": _sheet(entries, manifest),
        "datapackage.json": _data_package(entries, manifest, first),
    }


def _notes(variable: Variable, manifest: Manifest) -> Iterator[str]:
    design = manifest.codebook.design
    if variable.name in design.replicate_columns:
        yield "A replicate weight, generated separately for each file. README.txt says how to use it."
    elif variable.name in design.frame:
        masking = "coarsened" if variable.name in design.amounts else "under random labels"
        yield f"Part of the sample design, {masking}."
    if variable.asked_when:
        yield f"Asked when {variable.asked_when}."
    if variable.not_on:
        yield f"Not on these questionnaires: {', '.join(variable.not_on)}."
    if variable.derived:
        yield f"Computed as {variable.derived}."
    if variable.derived and variable.derived_if_skipped is not None:
        value = variable.derived_if_skipped
        yield f"It is {value if isinstance(value, str) else spell_number(value)} where a source was not asked."
    if variable.skipped_with_source:
        yield "It is empty where a source was not asked."
    if variable.missing_kinds:
        kinds = enumerate(variable.missing_kinds.items(), start=FIRST_KIND)
        yield f"In reasons/, {', '.join(f'{number} = {label or code}' for number, (code, label) in kinds)}."
    for bound in variable.bounds:
        yield f"{spell_number(bound.value)} stands for a value that is {bound.wording}."
    if variable.separator:
        yield "Each cell lists the answers that were ticked. The next columns give them one by one."
    if variable.companion_of:
        yield f"Computed from {variable.companion_of}."
    yield from variable.treatments
    for word, limit in (("least", variable.min), ("most", variable.max)):
        if limit is not None and variable.type in ("integer", "number"):
            yield f"At {word} {spell_number(limit)}."


def _page(entries: Sequence[CodebookEntry], manifest: Manifest, table: str) -> bytes:
    sections: dict[str, list[CodebookEntry]] = {}
    for entry in entries:
        sections.setdefault(entry.variable.section, []).append(entry)
    page = TEMPLATES.get_template("codebook.html").render(
        table=table,
        manifest=manifest,
        sections=sections,
        types=_TYPE_NAMES,
        formats=FORMAT_NAMES,
        most=_MAX_ANSWERS_SHOWN,
    )
    return page.encode()


def _sheet(entries: Sequence[CodebookEntry], manifest: Manifest) -> bytes:
    packages = ("stata", "spss", "sas")
    rows = [["name", "label", "section", "type", "synthesized", "answers", "notes", *(f"{p}_name" for p in packages)]]
    rows[0].append("share_imputed")
    for entry in entries:
        variable = entry.variable
        row = [manifest.name_in("csv", variable.name), variable.label, variable.section, variable.type]
        answers = " | ".join(f"{code} = {label}" if label else code for code, label, *_ in entry.answers)
        row += ["yes" if entry.synthesized else "no", answers, " ".join(entry.notes)]
        rows.append(
            row + [manifest.name_in(package, variable.name) for package in packages] + [f"{entry.share_imputed:.4g}"]
        )
    return csv_rows(rows)


def _data_package(entries: Sequence[CodebookEntry], manifest: Manifest, first: Records) -> bytes:
    """Data Package and Table Schema, version 2 (datapackage.org)."""
    fields = [{"name": RECORD_ID, "type": "integer"}, *(_field(entry, first) for entry in entries)]
    schema = {"fields": fields, "primaryKey": [RECORD_ID], "missingValues": [""]}
    kind = {"type": "table", "format": "csv", "mediatype": "text/csv", "encoding": "utf-8"}
    resources = [{"name": Path(path).stem, "path": path, **kind, "schema": schema} for path in manifest.data_files]
    profile = "https://datapackage.org/profiles/2.0/datapackage.json"
    package = {"$schema": profile, "name": "public-use-data", "resources": resources}
    package |= {key: text for key in ("title", "version") if (text := getattr(manifest.study, key))}
    return json.dumps(package, ensure_ascii=False, indent=1).encode() + b"\n"


def _field(entry: CodebookEntry, first: Records) -> dict[str, Any]:
    variable = entry.variable
    kind: str = "string" if variable.categorical else variable.type
    if kind == "date" and has_times(first[variable.name]):
        kind = "datetime"
    field: dict[str, Any] = {
        "name": entry.heading,
        "type": kind,
        "title": variable.label,
        "description": " ".join(entry.notes),
    }
    if variable.type in ("category", "ordinal"):
        field["categories"] = [
            {"value": escape_formula(code), "label": label or code} for code, label, *_ in entry.answers
        ]
        field["categoriesOrdered"] = variable.type == "ordinal"
    return {key: content for key, content in field.items() if content}
