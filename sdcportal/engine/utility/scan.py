"""The scan for subgroups in which inference is worst. A model that ignores a subgroup's own pattern erases it."""

from collections.abc import Collection, Sequence
from statistics import fmean

from sdcportal.engine.evidence.query import Query
from sdcportal.engine.evidence.utility import SubgroupOverlap
from sdcportal.engine.progress import Progress, in_steps
from sdcportal.engine.utility.battery import Battery

MIN_SUBGROUP = 50
SHOWN = 10
_VARIABLES_OF_EACH_KIND = 5
_MODELS = 2
_TERMS = 3


def worst_subgroups(
    battery: Battery, queries: Sequence[Query], synthesized: Collection[str], progress: Progress
) -> tuple[SubgroupOverlap, ...]:
    """Refit the battery's leading models, cut to their main terms, in each group of the leading variables."""
    models = [query for query in queries if set(query.modelled) & set(synthesized)]
    names = battery.focus[:_VARIABLES_OF_EACH_KIND] + battery.others[:_VARIABLES_OF_EACH_KIND]
    subgroups = [(name, label) for name in names for label in battery.subgroups(name, MIN_SUBGROUP)]
    found = []
    for (name, label), _ in in_steps(subgroups, progress):
        results = []
        for model in [model for model in models if model.outcome != name][:_MODELS]:
            terms = [term for term in model.predictors if len(term) == 1 and term != (name,)][:_TERMS]
            results.append(battery.tables.compare(battery.within(model.outcome, terms, {name: (label,)})))
        scored = [(each.overlap, each.records) for each in results if each.overlap is not None and each.records]
        if scored:
            overlaps, records = zip(*scored, strict=True)
            found.append(SubgroupOverlap(description=f"{name}: {label}", records=max(records), overlap=fmean(overlaps)))
    return tuple(sorted(found, key=lambda subgroup: subgroup.overlap)[:SHOWN])
