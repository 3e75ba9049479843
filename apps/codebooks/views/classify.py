"""The list of variables, where each gets its role. The page saves as the steward goes."""

import json
from collections.abc import Iterator
from typing import Any

from django.http import HttpResponse, JsonResponse

from apps.codebooks import edits
from apps.codebooks.forms.variable import ROLES
from apps.codebooks.policies import why_not_classified
from apps.codebooks.selectors import plan_of, variables_of
from apps.codebooks.views.frame import codebook_page, tab
from apps.datasets.models import DatasetVersion
from apps.datasets.selectors import outline_of, profile_of, suggestions_of
from apps.studies.access import StudyRequest
from apps.studies.models import Study
from sdcportal.engine.errors import InputError
from sdcportal.engine.frozen import Frozen
from sdcportal.engine.plan.files import validated
from sdcportal.engine.plan.mentions import entries_of, why_withheld
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import VariablePlan

DESIGN_PARTS = {
    "weight": "Survey weight",
    "strata": "Strata",
    "psu": "Sampling units",
    "family": "Family id",
    "instrument": "Instrument",
}


class Edits(Frozen):
    changes: tuple[edits.FieldEdit, ...]


@codebook_page
def classify(request: StudyRequest, study: Study, version: DatasetVersion) -> HttpResponse:
    profile, plan, variables = profile_of(version), plan_of(study), variables_of(study)
    columns = {column.name: column for column in profile.variables}
    suggested = {item.variable: item for item in suggestions_of(version).items if item.kind == "role"}
    rows = [
        {
            "variable": variable,
            "column": columns.get(name),
            "blank": round(100 * columns[name].missing / profile.rows) if name in columns else 0,
            "suggestion": suggested.get(name),
            "design": DESIGN_PARTS.get(suggested[name].design or "") if name in suggested else None,
        }
        for name, variable in variables.items()
    ]
    context = {
        "rows": rows,
        "roles": ROLES,
        "state": _state(study, version),
        "instrument": variables.get(plan.design.instrument or ""),
    }
    return tab(request, version, "classify", context)


@codebook_page
def save_roles(request: StudyRequest, study: Study, version: DatasetVersion) -> HttpResponse:
    """Answers with every variable as it is now, so that the page also shows what other stewards have done."""
    conflicts = []
    if request.method == "POST":
        try:
            sent = validated(Edits, json.loads(request.body))
        except (ValueError, RecursionError):
            raise InputError("The page sent something that cannot be read. Reload it.") from None
        conflicts = [edit.model_dump() for edit in edits.classify(request.user, study, sent.changes)]
    return JsonResponse(_state(study, version) | {"conflicts": conflicts})


def _state(study: Study, version: DatasetVersion) -> dict[str, Any]:
    plan, types = plan_of(study), outline_of(version).types
    parts = _parts(plan)
    variables = [
        edits.shown_state(name, plan, types)
        | {
            "name": name,
            "part": parts.get(name),
            "masked": name in plan.design.frame,
            "exact": not entry.year_only and (entry.type in ("date", "text") or types.get(name) in ("date", "text")),
            "because": why_withheld(name, plan, types),
            "tags": list(_tags(entry)),
        }
        for name, entry in entries_of(plan, types).items()
    ]
    return {"variables": variables, "obstacle": why_not_classified(study)}


def _parts(plan: Plan) -> dict[str, str]:
    """The columns that need no role, with what they are."""
    parts = dict.fromkeys(plan.design.mentions(), "Sampling design")
    parts |= {name: title for part, title in DESIGN_PARTS.items() if (name := getattr(plan.design, part))}
    return parts | ({plan.geography.tract: "Census tract"} if plan.geography else {})


def _tags(entry: VariablePlan) -> Iterator[str]:
    settings = {
        "missing codes": entry.missing_codes,
        "skip rule": entry.asked_when or entry.skip_codes,
        "derived": entry.derived,
        "banded": entry.bands,
        "top or bottom code": entry.end_coded,
        "rare answers merged": entry.merge_below,
        "year only": entry.year_only,
        f"not on {', '.join(entry.not_on)}": entry.not_on,
    }
    return (tag for tag, is_set in settings.items() if is_set)
