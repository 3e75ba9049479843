"""Checking every column before a run, and fixing each one's model and predictors for all the chains."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from sdcportal.engine.core import MIN_CELL, Frozen, InputError, IntArray, format_count, listed
from sdcportal.engine.fitting.logit import MAX_CLASSES
from sdcportal.engine.fitting.predictors import Term
from sdcportal.engine.fitting.statistics import pairwise_correlations
from sdcportal.engine.impute.predictors import PredictorChooser
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.recipe import Imputation, ImputationModel
from sdcportal.engine.records.consistency import expectations
from sdcportal.engine.records.records import Records, systematic_sample
from sdcportal.engine.records.time_orders import may_not_have_happened
from sdcportal.engine.tables.table import spell_number

MIN_TWO_PART_ZERO_SHARE = 0.25
MOSTLY_BLANK = "It is blank for most people, and no skip rule, questionnaire or missing code says why."

MAX_GROUPS = 60
MIN_GROUP_ROWS = 20

_COLLINEAR_CORRELATION = 0.9999
_MIN_PAIRS = 20
_MAX_SCREENED_ROWS = 5000
_MAX_NAMED = 20


class VariableModel(Frozen):
    name: str
    model: ImputationModel
    predictors: tuple[Term, ...]
    follow_ups: tuple[str, ...] = ()
    """Further predictors, for the records that answered some of what this variable gates."""
    logged: tuple[str, ...] = ()
    """The predictors that enter by their logarithm too."""
    bends: bool = False
    """Another variable depends on its square, so donors are matched on that too."""
    by_ranks: bool = False
    """Donors are matched on its normal scores, on whose scale a person's own level is drawn."""
    count: str | None = None
    """A declared count that it helps to predict. It is imputed apart in bands of that count."""


class GroupModels(Frozen):
    label: str
    models: tuple[VariableModel, ...]
    """In the order of a sweep."""


class ImputationSetup(Frozen):
    iterations: int
    within: tuple[str, ...]
    keep_blocks: bool
    groups: tuple[GroupModels, ...]
    notes: tuple[str, ...]
    unimputed: dict[str, str] = {}
    """Each variable whose missing cells get no draw, with the reason."""


def set_up_imputation(records: Records, plan: Plan, context: Collection[str] = ()) -> ImputationSetup:
    """`context` names the columns that only predict, such as the person's own in a table of visits."""
    recipe = plan.impute or Imputation()
    _check_overrides(records, recipe)
    excluded = {name: reason for name, reason in unimputed(records, plan).items() if name not in context}
    own = sorted(name for name in records.codebook.answers if name not in context)
    mostly_blank = [name for name, reason in excluded.items() if reason == MOSTLY_BLANK]
    groups, notes = [], [*_mostly_blank_notes(mostly_blank, plan), *_column_notes(records, own, context)]
    for group in groups_of(records, recipe.within):
        basis = training_records(records, group)
        models = tuple(_models(basis, {*excluded, *context}, plan, recipe))
        groups.append(GroupModels(label=group.label, models=models))
        if group.pooled and recipe.within:
            notes.append("Records whose group is unknown or very small are imputed from models of the whole table.")
        else:
            notes += _unanswered_notes(records, basis, own, group.label)
            notes += unseen_level_notes(basis, {model.name: model.predictors for model in models}, group.label)
    return ImputationSetup(
        iterations=recipe.iterations,
        within=recipe.within,
        keep_blocks=recipe.keep_blocks,
        groups=tuple(groups),
        notes=tuple(notes),
        unimputed=excluded,
    )


def unimputed(records: Records, plan: Plan) -> dict[str, str]:
    """Each variable with blanks that imputation draws no value for, and why. `records` are the table as uploaded."""
    recipe = plan.impute or Imputation()
    asked_for = {*recipe.mostly_blank, *recipe.variables}
    reasons, names = {}, sorted(name for name in records.columns if np.isnan(records[name]).any())
    alternatives = dict(_alternatives(records, names)) if records.people.ids is not None else {}
    for name in names:
        if reason := _why_never_imputed(records, name):
            reasons[name] = reason
        elif name not in asked_for and _is_mostly_blank(records, name):
            reasons[name] = MOSTLY_BLANK
        elif name not in asked_for and name in alternatives:
            reasons[name] = f'A row holds either it or "{alternatives[name]}", so a blank is a row of another kind.'
        elif name not in asked_for and may_not_have_happened(records, name):
            reasons[name] = "A blank may mean that the event did not happen. No skip rule or missing code settles it."
    return reasons


def _alternatives(records: Records, names: list[str]) -> Iterator[tuple[str, str]]:
    """Pairs such as a dose and a concentration: no row has both, and the second fills most blanks of the first."""
    rows = systematic_sample(np.arange(len(records)), _MAX_SCREENED_ROWS)
    given = np.array([~np.isnan(records[name][rows]) for name in names], dtype=np.float32).reshape(-1, len(rows))
    for name, own in zip(names, given, strict=True):
        blank = (records.missing(name) & ~records.off_instrument(name))[rows]
        instead = (given @ blank) * (given @ own == 0)
        if instead.max() > max(blank.sum() / 2, _MIN_PAIRS):
            yield name, names[instead.argmax()]


def _is_mostly_blank(records: Records, name: str) -> bool:
    """Such a column is usually recorded only after an event, which imputation would give to everyone."""
    answered = ~np.isnan(records[name])
    asked = records.where(records.variable(name).asked_when) & records.missing(name) & ~records.off_instrument(name)
    unexplained = asked & (records.missing_kind_at.get(name, -1) < 0)
    return bool(answered.any() and 2 * unexplained.sum() > (asked | answered).sum())


def _why_never_imputed(records: Records, name: str) -> str | None:
    codebook, answers = records.codebook, records[name][~np.isnan(records[name])]
    if codebook[name].derived:
        return "It is computed from other variables."
    if codebook[name].of_rows in ("first", "summary"):
        return "It is read from the person's rows."
    if name in codebook.design.mentions():
        return "It describes the design."
    if codebook[name].type == "text":
        return "It is free text or an identifier."
    if not codebook[name].released:
        return "It is withheld."
    if len(answers) and answers.min() == answers.max():
        return "It has only one observed value, so a blank may mean the opposite, as in a tick box."
    return None


def _check_overrides(records: Records, recipe: Imputation) -> None:
    for name in recipe.mostly_blank:
        if reason := _why_never_imputed(records, name):
            raise InputError(f'"{name}" cannot be imputed. {reason}', in_plan="Take it out of mostly_blank.")
    for name, override in recipe.variables.items():
        if reason := _why_never_imputed(records, name):
            raise InputError(f'"{name}" is not imputed, so it takes no model or predictors. {reason}')
        kind, values = records.variable(name).type, records[name]
        distinct = len(np.unique(values[~np.isnan(values)]))
        if kind == "category" and distinct > 2 and override.model in ("matching", "ordinal"):
            fault = "its answers have no order. Declare it as ordinal, or choose logit or cart"
        elif records.variable(name).categorical and override.model in ("linear", "two_part"):
            fault = "its answers are not numbers. Choose logit or cart"
        elif kind != "category" and distinct > MAX_CLASSES and override.model in ("logit", "ordinal"):
            fault = f"it has more than {MAX_CLASSES} distinct values. Choose matching"
        else:
            continue
        model = override.model.replace("_", "-")
        raise InputError(f'"{name}" cannot be imputed by the {model} model, because {fault}.')


def _models(records: Records, excluded: Collection[str], plan: Plan, recipe: Imputation) -> Iterator[VariableModel]:
    """`records` is one group of the table."""
    targets = _visit_sequence(records, excluded)
    if not targets:
        return
    chooser = PredictorChooser(records, plan, recipe)
    for name in targets:
        answers = records[name][~np.isnan(records[name])]
        if len(answers) and answers.min() == answers.max():
            yield VariableModel(name=name, model="matching", predictors=())
        elif len(answers):
            override = recipe.variables.get(name)
            predictors, bends = chooser.predictors(name)
            yield VariableModel(
                name=name,
                model=(override and override.model) or _default_model(records, name, recipe),
                predictors=predictors,
                bends=bends,
                logged=tuple(other for other in chooser.logged if (other,) in predictors),
                follow_ups=chooser.follow_ups(name),
                count=next((count for count in chooser.counts_predicted_by(name) if (count,) in predictors), None),
            )


def _default_model(records: Records, name: str, recipe: Imputation) -> ImputationModel:
    kind, answers = records.variable(name).type, records[name][~np.isnan(records[name])]
    distinct = len(np.unique(answers))
    if recipe.method == "cart":
        return "cart"
    if kind == "category" or distinct == 2:
        return "logit"
    if kind == "ordinal":
        return "ordinal" if distinct <= MAX_CLASSES else "matching"
    return "two_part" if (answers == 0).mean() >= MIN_TWO_PART_ZERO_SHARE else "matching"


def _visit_sequence(records: Records, excluded: Collection[str]) -> list[str]:
    """The least incomplete first, and each follow-up as soon as its gates are drawn. Column order plays no part."""
    codebook = records.codebook
    places: dict[str, tuple[tuple[int, bool, str], ...]] = {}
    # The result of a relation follows its sources, since it can always be rounded to fit them.
    relations = codebook.learnt.relations
    results = {each.target: max(int(records.missing(name).sum()) for name in each.names) for each in relations}
    targets = []
    for name in codebook.in_dependency_order:
        variable = codebook[name]
        after = max((places[other] for other in variable.gates + variable.sources), default=())
        missing = int(records.missing(name).sum())
        # A skip that rests on answered() can open once its gate is filled.
        may_open = bool(after) and bool(np.isnan(records[name]).any())
        if (missing or may_open) and name not in excluded:
            targets.append(name)
            after = (*after, (results.get(name, missing), name in results, name))
        places[name] = after
    return sorted(targets, key=places.__getitem__)


@dataclass(frozen=True)
class ImputationGroup:
    label: str
    rows: IntArray
    pooled: bool = False
    """Whether its models are fitted on the whole table."""


def groups_of(records: Records, within: tuple[str, ...]) -> list[ImputationGroup]:
    """Records whose group is unknown, or too small to model, come last and borrow from all the others."""
    if not within:
        return [ImputationGroup("", np.arange(len(records)), pooled=True)]
    found = list(records.groups(within))
    if len(found) > MAX_GROUPS:
        raise InputError(
            f"Imputing within {listed(within)} would make {len(found):,} groups, and the most is {MAX_GROUPS}. "
            "Choose variables with fewer values."
        )
    unknown = np.any([records.missing(name) for name in within], axis=0)
    groups, rest = [], np.ones(len(records), dtype=bool)
    for rows in (rows[~unknown[rows]] for rows in found):
        if len(rows) >= MIN_GROUP_ROWS:
            label = ", ".join(_group_label(records, name, rows[0]) for name in within)
            rare = records.people[rows].rows_to_reach(MIN_CELL) > len(rows)
            groups.append(ImputationGroup(f"a group of under {MIN_CELL} people" if rare else label, rows))
            rest[rows] = False
    if rest.any():
        groups.append(ImputationGroup("small or unknown groups", np.flatnonzero(rest), pooled=True))
    return groups


def _group_label(records: Records, name: str, row: int) -> str:
    variable, value = records.variable(name), records[name][row]
    if np.isnan(value):
        return f"{name} not asked"
    return f"{name} = {variable.answer(int(value)) if variable.categorical else spell_number(value)}"


def training_records(records: Records, group: ImputationGroup) -> Records:
    """The records that the group's models are fitted on."""
    return records if group.pooled else records.take(group.rows)


def _mostly_blank_notes(names: list[str], plan: Plan) -> Iterator[str]:
    if names:
        yield (
            f"Blank for most people with no explanation, so not imputed: {listed(names, _MAX_NAMED)}. "
            "If only some were asked, add a skip rule. If everyone has a true value, add it to the mostly blank "
            "variables to impute, in the imputation settings."
        )
    for analysis in plan.analyses:
        if used := [name for name in names if name in analysis.mentions()]:
            yield f'The analysis "{analysis.name}" uses only the records that have a value of {listed(used)}.'


def _has_own_blanks(records: Records, name: str) -> bool:
    time = records.variable(name).time
    return bool(records.missing(name).any()) and not (time and time.kind == "index")


def _column_notes(records: Records, own: list[str], context: Collection[str]) -> Iterator[str]:
    names = [name for name in own if not records.variable(name).of_rows]
    distinct = {name: len(np.unique(records[name][~np.isnan(records[name])])) for name in names}
    if empty := [name for name in names if distinct[name] == 0]:
        yield f"No observed values, so left empty and not used as a predictor: {listed(empty, _MAX_NAMED)}."
    # An index date is day 0 for everyone, and a column without blanks needs no imputing.
    if constant := [name for name in names if distinct[name] == 1 and _has_own_blanks(records, name)]:
        yield (
            f"Only one observed value, so neither imputed nor a predictor: {listed(constant, _MAX_NAMED)}. "
            "If a blank means no, as in a tick box, derive a variable with answered()."
        )
    for name in names:
        if records.variable(name).type == "category" and distinct[name] > MAX_CLASSES:
            yield (
                f'"{name}" has {distinct[name]:,} levels. Models distinguish only the commonest, '
                "and sample the rest by their frequency. Consider grouping them."
            )
    for first, second in _collinear_pairs(records, [name for name in names if distinct[name] > 2])[:_MAX_NAMED]:
        yield f'"{first}" and "{second}" can each be worked out from the other (collinear). Give one a formula.'
    checked = (each for each in expectations(records, for_stewards=False) if set(each[1]).difference(context))
    broken = (each for each in checked if each[2].any())
    for sentence, _, rows in sorted(broken, key=lambda each: each[0]):
        count = format_count(records.people.suppress_small(rows))
        yield f"{sentence}, in {count} records. Observed answers are never changed, so these stay as they are."


def _collinear_pairs(records: Records, names: list[str]) -> list[tuple[str, str]]:
    names = [name for name in names if not (records.variable(name).categorical or records.variable(name).derived)]
    correlations, pairs = pairwise_correlations([records[name] for name in names])
    found = np.triu((np.abs(correlations) > _COLLINEAR_CORRELATION) & (pairs >= _MIN_PAIRS), k=1)
    return [(names[first], names[second]) for first, second in np.argwhere(found)]


def _unanswered_notes(records: Records, basis: Records, own: list[str], group: str) -> Iterator[str]:
    """Variables that others answered, but nobody in this group."""
    empty = [name for name in own if np.isnan(basis[name]).all()]
    if names := [name for name in empty if basis.missing(name).any() and not np.isnan(records[name]).all()]:
        yield f"No observed values in {group}, so left empty there: {listed(names, _MAX_NAMED)}."


def unseen_level_notes(records: Records, predictors: Mapping[str, tuple[Term, ...]], group: str) -> list[str]:
    """Levels of a predictor whose records need a variable imputed, although none of them answered it."""
    categories = {name for name in records.codebook.answers if records.variable(name).categorical}
    codes: dict[str, IntArray] = {}
    unseen = defaultdict(list)
    for target, terms in predictors.items():
        missing = np.flatnonzero(records.missing(target) & ~records.off_instrument(target))
        answered = np.flatnonzero(~np.isnan(records[target]))
        for name in (term[0] for term in terms if len(term) == 1 and term[0] in categories):
            if name not in codes:
                codes[name] = np.nan_to_num(records[name] + 1).astype(np.int32)
            size = len(records.variable(name).levels) + 1
            to_impute = records.people[missing].bincount(codes[name][missing], size)[1:] >= MIN_CELL
            # Most levels turn up among the first few answers.
            for rows in (answered[:200], answered):
                if to_impute.any():
                    to_impute &= np.bincount(codes[name][rows], minlength=size)[1:] == 0
            # If nobody answered both questions, no single level is to blame.
            for level in np.flatnonzero(to_impute).tolist() if to_impute.any() and codes[name][answered].any() else ():
                unseen[name, records.variable(name).answer(level)].append(target)
    place = f" (in {group})" if group else ""
    return [
        f'"{name}" = {level} has no observed {listed(targets)}{place}, so those answers are imputed from other groups.'
        for (name, level), targets in sorted(unseen.items())[:_MAX_NAMED]
    ]
