"""Records cut down to what may be published: no trace of a withheld variable, or of an answer that no file holds."""

import ast
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import compress, pairwise

import numpy as np

from sdcportal.engine.core import FloatArray, InputError, IntArray
from sdcportal.engine.plan.codebook import Codebook, FollowUp, Variable
from sdcportal.engine.plan.conditions import Expression, parse
from sdcportal.engine.plan.design import Design
from sdcportal.engine.plan.lookup import Answers
from sdcportal.engine.records.evaluation import evaluate
from sdcportal.engine.records.follow_up import event_codes
from sdcportal.engine.records.records import Records
from sdcportal.engine.records.thresholds import quotes_a_value, rounding_step
from sdcportal.engine.tables.table import as_levels, recoded, spell_number

_NO_FORMULA: dict[str, object] = {
    "derived": None,
    "derived_spelling": {},
    "derived_if_skipped": None,
    "skipped_with_source": False,
}


def released_only(records: Records) -> Records:
    """Only the released variables. A condition on a withheld or masked one is dropped, and its skips are stored."""
    unmasked = set(records.codebook.released) - set(records.codebook.design.frame)
    variables, skips = {}, {}
    for name in records.codebook.released:
        variable = records.variable(name)
        update: dict[str, object] = {}
        if not unmasked.issuperset(variable.gates):
            update |= {"asked_when": None}
        if not unmasked.issuperset(variable.sources):
            update |= _NO_FORMULA
        variables[name] = variable.model_copy(update=update)
        if update:
            skips[name] = records.skipped(name)
        elif name in records.coded_skips:
            skips[name] = records.coded_skips[name]
    rules = tuple(rule for rule in records.codebook.rules if unmasked.issuperset(parse(rule).names))
    codebook = Codebook(variables=variables, rules=rules, design=records.codebook.design)
    kinds = {name: kind for name, kind in records.missing_kind_at.items() if name in variables}
    return Records(codebook, {name: records[name] for name in variables}, skips, kinds, records.people)


def as_published(files: Sequence[Records], synthesized: Collection[str], true: Sequence[Records] = ()) -> list[Records]:
    """The files under one codebook that names only what they hold, and no rare value of the `true` records.

    Skips are stored, as their rules may be dropped.
    """
    files = [_with_reasons_stored(released_only(file), synthesized) for file in files]
    source = files[0].codebook
    variables = {name: _with_held_answers(variable, files) for name, variable in source.variables.items()}
    design = _design(source.design, set(variables))
    # Until it is known which conditions stay, the coded skips stand in for them all.
    bare = {name: each.model_copy(update={"asked_when": None, **_NO_FORMULA}) for name, each in variables.items()}
    files = [_recoded(file, Codebook(variables=bare, design=design)) for file in files]
    codebook = Codebook(
        variables={name: _with_public_conditions(variable, files, true) for name, variable in variables.items()},
        rules=tuple(rule for rule in source.rules if is_public(rule, files) and not quotes_a_value(rule, *true)),
        design=design,
    )
    return [replace(file, codebook=codebook) for file in files]


def _with_reasons_stored(records: Records, synthesized: Collection[str]) -> Records:
    """Why a synthesised answer is missing is a fact about the real person, and would show which cells were blanked."""
    skips = {name: records.skipped(name) for name in records.columns if records.skipped(name).any()}
    kinds = {
        name: np.where(records.missing(name), kind, -1)
        for name, kind in records.missing_kind_at.items()
        if name not in synthesized and records.variable(name).missing_kinds
    }
    return replace(records, coded_skips=skips, missing_kind_at=kinds)


def _with_held_answers(variable: Variable, files: Sequence[Records]) -> Variable:
    name = variable.name
    columns = [file[name] for file in files]
    levels = _occurring(variable.levels, columns)
    labels = {} if name in files[0].codebook.design.frame else variable.value_labels
    if labels and (variable.coarsening or variable.type == "text"):
        held = set(levels if variable.categorical else as_levels(np.concatenate(columns), None)[1])
        labels = {code: label for code, label in labels.items() if code in held}
    # A code that no respondent ever gave is part of the questionnaire, and its label says nothing about anyone.
    gone = set(variable.levels) - set(levels)
    kinds = [file.missing_kind_at[name] for file in files if name in file.missing_kind_at]
    update = {
        "levels": levels,
        "value_labels": {code: label for code, label in labels.items() if code not in gone},
        "missing_kinds": {code: variable.missing_kinds[code] for code in _occurring(variable.missing_kinds, kinds)},
    }
    return variable.model_copy(update=update)


def _occurring(items: Collection[str], indexes: Sequence[FloatArray | IntArray]) -> tuple[str, ...]:
    occurs = np.zeros(len(items), dtype=bool)
    for each in indexes if items else ():
        occurs[each[each >= 0].astype(np.intp)] = True
    return tuple(compress(items, occurs))


def _recoded(records: Records, codebook: Codebook) -> Records:
    """The same answers under a codebook with fewer levels and kinds of missing value."""
    columns, kinds = dict(records.columns), {}
    for name, variable in codebook.variables.items():
        before = records.variable(name)
        if before.levels != variable.levels:
            columns[name] = recoded(records[name], _positions(before.levels, variable.levels))
        if variable.missing_kinds:
            positions = np.array([*_positions(before.missing_kinds, variable.missing_kinds), -1], dtype=np.int8)
            kinds[name] = positions[records.missing_kind_at[name]]
    return replace(records, codebook=codebook, columns=columns, missing_kind_at=kinds)


def _positions(items: Collection[str], among: Collection[str]) -> list[int]:
    position = {item: index for index, item in enumerate(among)}
    return [position.get(item, -1) for item in items]


def _with_public_conditions(variable: Variable, files: Sequence[Records], true: Sequence[Records]) -> Variable:
    codebook = files[0].codebook
    forms = codebook[codebook.design.instrument].levels if codebook.design.instrument else ()
    spelling = {result: level for result, level in variable.derived_spelling.items() if level in variable.levels}
    not_on = tuple(form for form in variable.not_on if form in forms)
    update: dict[str, object] = {"not_on": not_on, "derived_spelling": spelling}
    update["follow_up"] = _public_follow_up(variable.name, files)
    for key, bound in (("min", variable.min), ("max", variable.max)):
        own = (each for each in true if variable.name in each.columns)
        if bound is not None and any(rounding_step(bound, each, variable.name) for each in own):
            update[key] = None
    if (when := variable.asked_when) and (quotes_a_value(when, *true) or not is_public(when, files)):
        update["asked_when"] = None
    if variable.categorical and variable.derived_if_skipped not in variable.levels:
        update["derived_if_skipped"] = None
    results = (*variable.levels, *spelling) if variable.categorical else None
    if not (formula := variable.derived) or quotes_a_value(formula, *true) or not is_public(formula, files, results):
        update |= _NO_FORMULA
    return variable.model_copy(update=update)


def _public_follow_up(name: str, files: Sequence[Records]) -> FollowUp | None:
    """Without the events that no file holds."""
    follow_up = files[0].variable(name).follow_up and files[0].codebook.follow_ups.get(name)
    if follow_up is None:
        return None
    codes = event_codes(files[0].variable(follow_up.status), follow_up)
    held = np.any([np.isin(codes, file[follow_up.status]) for file in files], axis=0)
    return follow_up.model_copy(update={"events": tuple(compress(follow_up.events, held))}) if held.any() else None


def _design(design: Design, released: set[str]) -> Design:
    keys = ("weight", "strata", "psu", "instrument", "family")
    update: dict[str, object] = {key: None for key in keys if getattr(design, key) not in released}
    if sampling := design.sampling:
        if not released >= set(sampling.defined_by):
            sampling = sampling.model_copy(update={"defined_by": (), "cuts": ()})
        usable = released >= {sampling.stratum, sampling.proband, design.family} - {None}
        update["sampling"] = sampling if usable else None
    return design.model_copy(update=update)


def is_public(text: str, files: Sequence[Records], results: Collection[str] | None = None) -> bool:
    """`results` are the released answers of the category that a formula gives."""
    expression, codebook = parse(text), files[0].codebook
    if any(name not in codebook or name in codebook.design.frame for name in expression.names):
        return False
    if results is not None and not all(map(Answers(results, {}).called, _constant_results(expression.tree))):
        return False
    named = _named_values(expression.tree, files[0])
    tests: list[ast.expr] = [ast.Compare(subject, [ast.Eq()], [literal]) for subject, literal in named]
    calls = (node for node in ast.walk(expression.tree) if isinstance(node, ast.Call))
    tests += [call for call in calls if isinstance(call.func, ast.Name) and call.func.id == "ticked"]
    for test in tests:
        try:
            if not any((evaluate(Expression(text, test, expression.names), file).numbers == 1).any() for file in files):
                return False
        except InputError:
            return False
    return True


def _named_values(tree: ast.expr, records: Records) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each literal that could be a person's value, with what it is compared to. A numeric threshold is not one."""
    for node in ast.walk(tree):
        if not isinstance(node, ast.Compare):
            continue
        for op, (left, right) in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True):
            is_order = isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
            for other in right.elts if isinstance(right, ast.List | ast.Tuple) else [right]:
                for subject, literal in ((left, other), (other, left)):
                    if _literal(literal) is not None and (not is_order or _is_answer(subject, literal, records)):
                        yield subject, literal


def _is_answer(subject: ast.expr, literal: ast.expr, records: Records) -> bool:
    """Whether a threshold is one of a category's answers. A band's edge, or a number between two codes, is not."""
    if not isinstance(subject, ast.Name):
        return False
    variable = records.variable(subject.id)
    if not variable.categorical or (variable.coarsening and variable.coarsening.edges):
        return False
    return not (isinstance(literal, ast.Constant) and isinstance(literal.value, float) and literal.value % 1)


def _constant_results(node: ast.expr) -> Iterator[str]:
    if isinstance(node, ast.IfExp):
        yield from _constant_results(node.body)
        yield from _constant_results(node.orelse)
    elif (literal := _literal(node)) is not None:
        yield literal


def _literal(node: ast.expr) -> str | None:
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Constant(value=int(number) | float(number)):
            return spell_number(number)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number) | float(number))):
            return spell_number(-number)
    return None
