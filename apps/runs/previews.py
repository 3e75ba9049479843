"""What the data says about a plan before it is run. Pages ask, and workers answer with a run's own first step."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from uuid import UUID

from apps.codebooks.policies import why_not_classified
from apps.codebooks.selectors import plan_of, version_in_use
from apps.datasets.selectors import current_version, profile_of, tables_of
from apps.jobs.questions import MAX_QUICK_CELLS, ask
from apps.runs.models import Run
from apps.runs.policies import why_plan_is_unusable
from apps.runs.selectors import tract_table_of
from apps.studies.models import Study
from apps.vault import services as vault
from apps.vault.models import StoredFile
from sdcportal.engine.core import InputError, Seed, no_progress
from sdcportal.engine.evidence import Floor
from sdcportal.engine.plan import Analysis, Plan, VariablePlan

if TYPE_CHECKING:
    from sdcportal.engine.run import Prepared
    from sdcportal.engine.tables import Table


@dataclass(frozen=True)
class Preview:
    refusal: str = ""
    notes: tuple[str, ...] = ()
    floors: dict[str, Floor] | None = None
    giveaways: dict[str, str] = field(default_factory=dict)
    """The kept columns that might fail the run, each with the variable that it reveals."""
    also_replaced: dict[str, str] = field(default_factory=dict)
    """Those that the run will replace automatically."""
    revealed_by_design: tuple[str, ...] = ()


@dataclass(frozen=True)
class PreviewInputs:
    """All that an answer depends on. It holds the plan, which may not have been saved yet."""

    version_id: int
    plan: Plan
    tracts_id: UUID | None

    @classmethod
    def of(cls, study: Study, **changes: object) -> "PreviewInputs":
        plan, tracts = plan_of(study).model_copy(update=changes), tract_table_of(study)
        return cls(version_in_use(study).id, plan, tracts.table_id if tracts and plan.geography else None)

    def table(self) -> "Table":
        from apps.runs.inputs import table_of

        return table_of(Run(version_id=self.version_id, plan_json=self.plan.model_dump_json()))

    def tracts(self) -> "Table | None":
        return stored_tracts(self.tracts_id) if self.tracts_id else None

    def prepared(self, plan: Plan) -> "Prepared":
        """Under `plan`, which may leave out some of the checks. The tracts are linked only if they are used."""
        from sdcportal.engine.run import prepare

        if (geography := plan.geography) and not _uses_features(self.plan):
            # Without the link, the tract's column needs a role that keeps it out of the release.
            entries = plan.variables | {geography.tract: VariablePlan(role="direct")}
            plan = plan.model_copy(update={"geography": None, "variables": entries})
        return prepare(self.table(), plan, self.tracts(), (), Seed(0), no_progress)


def stored_tracts(file_id: UUID) -> "Table":
    from sdcportal.engine.tables import table_from_bytes

    return table_from_bytes(vault.read(StoredFile.objects.get(id=file_id)))


def check_analysis(study: Study, analysis: Analysis) -> None:
    """Raises InputError if it cannot be fitted. Where the records cannot be had yet, the run makes this check."""
    if not why_not_classified(study):
        inputs = PreviewInputs.of(study, analyses=(analysis,), synthesize=None)
        ask(study.id, "Trying the analysis on the data", _try_analysis, inputs, cells=_cost(study, inputs))


def why_run_would_fail(study: Study) -> str | None:
    """What a run's first step would refuse. Where that takes long, the run itself is the quickest way to learn it."""
    if reason := why_tracts_do_not_fit(study):
        return reason
    if why_not_classified(study) or (cells := _cost(study, inputs := PreviewInputs.of(study))) > MAX_QUICK_CELLS:
        return None
    return ask(study.id, "Checking the recipe against the data", _first_fault, inputs, cells=cells)


def why_tracts_do_not_fit(study: Study) -> str | None:
    """The table, the data and the link between them can each be changed on its own."""
    upload = tract_table_of(study)
    if not (plan_of(study).geography and upload and current_version(study)):
        return None
    inputs = PreviewInputs.of(study, analyses=(), impute=None, synthesize=None)
    fault = ask(study.id, "Finding the records in the tract table", _link_fault, inputs, cells=cells_in(study))
    return fault and f"The tract table “{upload}” does not fit the link to the data. {fault}"


def preview(study: Study) -> Preview:
    if reason := why_not_classified(study) or why_plan_is_unusable(study) or why_tracts_do_not_fit(study):
        return Preview(refusal=reason)
    inputs = PreviewInputs.of(study)
    return ask(study.id, "Checking the recipe against the data", _preview, inputs, cells=_cost(study, inputs))


def cells_in(study: Study) -> int:
    profiles = map(profile_of, tables_of(version_in_use(study)).values())
    return sum(profile.rows * len(profile.variables) for profile in profiles)


def _cost(study: Study, inputs: PreviewInputs) -> int:
    """Clustering tracts is never quick."""
    return cells_in(study) + MAX_QUICK_CELLS * _uses_features(inputs.plan)


def _uses_features(plan: Plan) -> bool:
    return bool(plan.geography and set(plan.geography.attached) & {name for _, name in plan.release_mentions()})


def _try_analysis(inputs: PreviewInputs) -> None:
    from sdcportal.engine.run import check_recipe

    try:
        prepared = inputs.prepared(inputs.plan.model_copy(update={"analyses": (), "impute": None}))
    except InputError:
        return
    check_recipe(prepared.records, inputs.plan)


def _first_fault(inputs: PreviewInputs) -> str | None:
    # The search for giveaways takes most of the time, and refuses nothing.
    quick = inputs.plan.synthesize and inputs.plan.synthesize.model_copy(update={"replace_giveaways": False})
    try:
        inputs.prepared(inputs.plan.model_copy(update={"synthesize": quick}))
    except InputError:
        return _preview(inputs).refusal or None
    return None


def _link_fault(inputs: PreviewInputs) -> str | None:
    from sdcportal.engine.geography import find_record_tracts, tracts_of
    from sdcportal.engine.records import classify, consenting

    plan, table, records = inputs.plan, inputs.tracts(), None
    assert plan.geography is not None
    assert table is not None
    with suppress(InputError):
        records = classify(consenting(inputs.table(), plan).table, plan)
    try:
        tracts = tracts_of(table, plan.geography)
        if records is not None:
            find_record_tracts(records, tracts, plan.geography)
    except InputError as error:
        return str(error)
    return None


def _preview(inputs: PreviewInputs) -> Preview:
    from sdcportal.engine.risk import also_replacing, floors, prescreen_giveaways, revealed_by_design
    from sdcportal.engine.run import leaving_unchanged, people_plan
    from sdcportal.engine.synthesize import synthesized_variables

    try:
        prepared = inputs.prepared(inputs.plan)
        records, report = prepared.records, prepared.report
        plan = leaving_unchanged(people_plan(inputs.plan, records), records, report.preflight.design_keys)
        also_replaced = report.preflight.also_replaced
        replaced = synthesized_variables(records.codebook, also_replacing(plan, also_replaced))
        return Preview(
            notes=report.preflight.notes + (report.imputation.notes if report.imputation else ()),
            floors=floors(records, plan, replaced),
            giveaways={}
            if plan.synthesize and plan.synthesize.replace_giveaways
            else prescreen_giveaways(records, plan),
            also_replaced=also_replaced,
            revealed_by_design=tuple(revealed_by_design(records, plan)),
        )
    except InputError as error:
        return Preview(refusal=str(error))
