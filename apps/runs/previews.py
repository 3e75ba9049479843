"""What the data says about a plan before it is run. Each function loads the scientific stack only when called."""

from dataclasses import dataclass

from apps.codebooks.policies import why_not_classified
from apps.codebooks.selectors import plan_of, records_of
from apps.studies.models import Study
from sdcportal.engine.errors import InputError
from sdcportal.engine.evidence.risk import Floor
from sdcportal.engine.plan.analyses import Analysis


@dataclass(frozen=True)
class Preview:
    refusal: str = ""
    notes: tuple[str, ...] = ()
    floors: dict[str, Floor] | None = None


def check_analysis(study: Study, analysis: Analysis) -> None:
    """Raises InputError if it cannot be fitted. Until the records can be had, the run makes this check."""
    from sdcportal.engine.inference.analyses import check_analyses
    from sdcportal.engine.records.protect import protect

    plan = plan_of(study).model_copy(update={"analyses": (analysis,)})
    try:
        records = records_of(study)
    except InputError:
        return
    if all(name in records.codebook or name not in _attached(study) for name in analysis.mentions()):
        check_analyses(protect([records], records, plan)[0], plan)


def preview(study: Study) -> Preview:
    from sdcportal.engine.impute.setup import set_up_imputation
    from sdcportal.engine.preflight import preflight
    from sdcportal.engine.risk.floor import floors
    from sdcportal.engine.synthesize.stage import synthesized_variables

    if reason := why_not_classified(study):
        return Preview(reason)
    plan = plan_of(study)
    if set(_attached(study)) & {name for _, name in plan.release_mentions()}:
        return Preview(notes=("This plan uses neighbourhood features, so it is checked when the run has linked them.",))
    try:
        records = records_of(study)
        notes = preflight(records, plan) + (set_up_imputation(records, plan).notes if plan.impute else ())
        synthesized = synthesized_variables(records.codebook, plan) if plan.synthesize else ()
        return Preview(notes=notes, floors=floors(records, plan, synthesized))
    except InputError as error:
        return Preview(str(error))


def _attached(study: Study) -> tuple[str, ...]:
    geography = plan_of(study).geography
    return geography.attached if geography else ()
