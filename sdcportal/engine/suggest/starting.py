"""A plan file to start from: the reader's questions and the suggestions, each under its reason."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import tomli_w

from sdcportal.engine.core import listed, printable
from sdcportal.engine.plan.consent import Consent, consent_question
from sdcportal.engine.plan.dates import TimeLine
from sdcportal.engine.plan.files import toml_lines
from sdcportal.engine.plan.reading import Reading
from sdcportal.engine.plan.replicates import REPLICATE_METHODS, Replicates
from sdcportal.engine.plan.tables import MAIN, TablePlan
from sdcportal.engine.plan.variables import UNDECIDED, VariablePlan, meaning_in_words
from sdcportal.engine.records.consent import open_consent_columns
from sdcportal.engine.suggest.links import FoundStudy
from sdcportal.engine.suggest.redcap import Dictionary
from sdcportal.engine.suggest.suggestion import Suggestion, Suggestions, merged_keys, suggested_design
from sdcportal.engine.suggest.with_dictionary import suggest_with
from sdcportal.engine.tables.cdisc import is_cdisc, reference_date
from sdcportal.engine.tables.profile import Question, amounts_advice
from sdcportal.engine.tables.table import Table
from sdcportal.engine.tables.upload import Upload

_HEADER = """\
# A starting plan. Every line is a suggestion from the names, labels and values: check each one before a release.
# Roles are direct (never released), quasi (synthesised), clinical and sensitive.
# Remove the # before a setting to use it. This file quotes some of the data's answers, so keep it with the data.
"""
_RULES = "# The records keep to these, so imputed and synthetic values will too.\n"
_LINKS = "# person names each row's person, and time puts a person's rows in order.\n"
_DIFFERENT_PEOPLE = "# Rows that look alike in these ways are taken for different people, such as matched controls.\n"
_SYNTHESIS = """\
[synthesize]
# Besides the quasi-identifiers, protect the columns that help an intruder most, until the policy is met.
replace_giveaways = true
"""
_NO_IMPUTATION = """\
# In CDISC's tables a blank mostly means that something did not happen or does not apply, so none is imputed.
"""
_ANALYSIS = """\
# Declare each analysis that the release must keep, like this:
# [[analyses]]
# name = "Illness by age and sex"
# model = "logistic"    # or linear, mean, prevalence
# outcome = "ill"
# event = "Yes"
# predictors = ["age", "sex"]
"""


def starting_plan(
    table: Table,
    reading: Reading,
    questions: Sequence[Question] = (),
    study: FoundStudy | None = None,
    dictionaries: Mapping[str, Dictionary] | None = None,
) -> str:
    """TOML that runs as it stands, once the open questions about released columns are answered."""
    links = study.plan.design.model_dump(include={"person", "time"}, exclude_none=True) if study else {}
    dictionaries = dictionaries or {}
    suggested = suggest_with(table, dictionaries.get(MAIN))
    suggestions, line = suggestions_for_table(suggested, links.get("person")), suggested.time_line or TimeLine()
    by_variable = defaultdict(list)
    for suggestion in suggestions:
        if not suggestion.rule and suggestion.design != "replicates":
            by_variable[suggestion.variable].append(suggestion)
    blocks = [_HEADER]
    if rules := [suggestion.rule for suggestion in suggestions if suggestion.rule]:
        blocks.append(_RULES + tomli_w.dumps({"rules": rules}))
    further = {name: study.tables[name].table for name in study.plan.tables} if study else {}
    if suspected := open_consent_columns(Upload(table, further), Consent()):
        blocks.append(_consent(suspected))
    blocks += _reading(reading, [asked for asked in questions if asked.assumed is None])
    for name, found in by_variable.items():
        blocks.append(tomli_w.dumps({"variables": {name: {}}}) + _entry(found))
    if design := links | {part: name for part, name in suggested_design(suggestions).items() if part != "replicates"}:
        blocks.append((_LINKS if links else "") + tomli_w.dumps({"design": design}))
    blocks += [_replicates(each.replicates, each.reason) for each in suggestions if each.replicates]
    if study and study.plan.people.summary:
        blocks.append(
            "[people]\n"
            + _DIFFERENT_PEOPLE
            + toml_lines(study.plan.people.model_dump(mode="json", exclude_defaults=True))
        )
    quasi, lines = _has_quasi(table, suggestions), [line]
    for name, own in study.plan.tables.items() if study else ():
        assert study is not None
        of_table = suggest_with(study.tables[name].table, dictionaries.get(name))
        found = suggestions_for_table(of_table, own.person, is_main=False)
        lines.append(of_table.time_line or TimeLine())
        blocks += _further_table(name, own, study.tables[name].questions, found)
        quasi = quasi or _has_quasi(study.tables[name].table, [each for each in found if each.variable != own.time])
    has_intervals = bool(links or line.durations) or len(line.dates) > 1
    dated = has_intervals and any(each.index != each.birth for each in lines)
    # Where people have several rows, the run finds an index date that is the person's own.
    blocks += [
        *_dates(line, dated, reference_date(table) if links else line.index),
        _NO_IMPUTATION if is_cdisc(table) else "[impute]\nm = 5\n",
    ]
    if quasi or dated:
        blocks.append(_SYNTHESIS)
    return "\n".join([*blocks, _ANALYSIS])


def _consent(suspected: dict[str, bool]) -> str:
    """`suspected` says of each column whether a yes in it is the refusal."""
    refusals = [name for name, is_refusal in suspected.items() if is_refusal]
    about, settings = "", "[consent]\n"
    if column := next((name for name in suspected if name not in refusals), None):
        about += "# List the answers that allow sharing, each with any limit on the use. Everyone else is left out.\n"
        settings += toml_lines({"column": column}) + 'uses = { Yes = "", "Cancer only" = "cancer research" }\n'
    if refusals:
        about += "# In a column of refusals, any answer but a no takes the person out. A blank does not.\n"
        settings += toml_lines({"refusals": refusals})
    return (
        _comment(f"QUESTION: {consent_question(next(iter(suspected)))}")
        + about
        + textwrap.indent(settings, "# ")
        + "# Or, if it does not decide who may be shared:\n"
        + textwrap.indent("[consent]\n" + toml_lines({"unrelated": [*suspected]}), "# ")
    )


def _has_quasi(table: Table, suggestions: Sequence[Suggestion]) -> bool:
    return any(each.change.role == "quasi" and table[each.variable].type != "date" for each in suggestions)


def suggestions_for_table(suggested: Suggestions, person: str | None, is_main: bool = True) -> list[Suggestion]:
    """Only the main table has a survey design."""
    found = []
    for each in suggested.items:
        if each.variable == person and each.kind == "role":
            reason = "It names the person. The release has a random number in its place."
            found.append(
                Suggestion(variable=each.variable, kind="role", change=VariablePlan(role="direct"), reason=reason)
            )
        elif each.design and not is_main:
            change, reason = VariablePlan(role="sensitive", release=False), "It looks like a part of the survey design."
            found.append(Suggestion(variable=each.variable, kind="role", change=change, reason=reason))
        elif each.variable != person:
            found.append(each)
    return found


def _further_table(
    name: str, own: TablePlan, questions: Sequence[Question], found: Sequence[Suggestion]
) -> Iterator[str]:
    keys = own.model_dump(include={"person", "time"}, exclude_none=True)
    rules = [each.rule for each in found if each.rule]
    yield _heading("tables", name) + toml_lines(keys) + (_RULES + tomli_w.dumps({"rules": rules}) if rules else "")
    yield from _reading(own.read, [asked for asked in questions if asked.assumed is None], "tables", name)
    for column in dict.fromkeys(each.variable for each in found if not each.rule):
        entry = _entry([each for each in found if each.variable == column and not each.rule])
        yield _heading("tables", name, "variables", column) + entry


def _heading(*keys: str) -> str:
    return tomli_w.dumps(reduce(lambda inner, key: {key: inner}, reversed(keys), dict[str, Any]()))


def _dates(line: TimeLine, dated: bool, index: str | None) -> list[str]:
    """A date alone gives no interval, and stays withheld."""
    blurred = f"These lengths of time are blurred too: {listed(line.durations, at_most=20)}." if line.durations else ""
    if not dated:
        return [_comment(blurred.replace(" too", " by as little as the policy needs"))] if blurred else []
    about = (
        "Each date goes out as days from the index date, blurred by as little as the policy needs. The index year and "
        f'the age at the index are quasi-identifiers. {blurred} Set method = "shift" for shifted calendar dates.'
    )
    return ["[dates]\n" + _comment(about) + toml_lines({"method": "days"} | ({"index": index} if index else {}))]


def _reading(reading: Reading, questions: Sequence[Question], *place: str) -> Iterator[str]:
    """The corrections so far, and each open question with its answers to choose from."""
    corrections = reading.model_dump(mode="json", exclude_defaults=True)
    columns = {name: toml_lines(keys) for name, keys in corrections.pop("columns", {}).items()}
    if corrections:
        yield _heading(*place, "read") + toml_lines(corrections)
    for asked in questions:
        choices = (f'# {asked.key} = "{choice.value}"    # {choice.label}\n' for choice in asked.choices)
        columns[asked.column] = columns.get(asked.column, "") + _comment(f"{asked.text} Choose one:") + "".join(choices)
        if advice := amounts_advice(asked):
            columns[asked.column] += _comment(advice)
    for name, lines in columns.items():
        yield _heading(*place, "read", "columns", name) + lines


def _replicates(replicates: Replicates, reason: str) -> str:
    comment = _comment(reason.replace("It is one of", "These are", 1))
    if replicates.method == UNDECIDED:
        comment += _comment('QUESTION: Which method does the survey’s documentation give? Replace the "?" with one of:')
        comment += "".join(f'#   "{name}": {title}\n' for name, title in REPLICATE_METHODS.items())
        comment += _comment(
            "Add fay for Fay’s coefficient, and scale if the documentation has a multiplier of its own."
        )
    return "[design.replicates]\n" + comment + tomli_w.dumps(replicates.model_dump(exclude_defaults=True))


def _entry(suggestions: list[Suggestion]) -> str:
    """One variable's lines. Its codes go under shared TOML keys, so all their reasons come first and then the keys."""
    codes = [each for each in suggestions if each.codes]
    keys: dict[str, Any] = reduce(merged_keys, (each.keys for each in codes), {})
    others = "".join(_lines(each) for each in suggestions if not each.codes)
    return others + "".join(map(_about_code, codes)) + toml_lines(keys)


def _about_code(suggestion: Suggestion) -> str:
    (code,) = suggestion.codes
    if not suggestion.meanings:
        return _comment(f"{code}: {suggestion.reason}")
    choices = (f'#   "{"zero" if each == "0" else each}": {meaning_in_words(each)}\n' for each in suggestion.meanings)
    question = f'QUESTION: What does {code} stand for? {suggestion.reason} Replace its "?" with one of:'
    return _comment(question) + "".join(choices)


def _lines(suggestion: Suggestion) -> str:
    broken = f" Records that break it: {suggestion.violations:,}." if suggestion.violations else ""
    settings = toml_lines(suggestion.keys)
    return _comment(suggestion.reason + broken) + textwrap.indent(settings, "# " if suggestion.needs_review else "")


def _comment(text: str) -> str:
    """TOML allows no control character in a comment."""
    return textwrap.indent(textwrap.fill(printable(text), 116), "# ") + "\n"
