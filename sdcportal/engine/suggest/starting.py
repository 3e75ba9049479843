"""A plan file to start from: the suggestions, each under its reason."""

import textwrap
from collections import defaultdict

import tomli_w

from sdcportal.engine.plan.reading import Reading
from sdcportal.engine.suggest.search import suggest
from sdcportal.engine.suggest.suggestion import Suggestion
from sdcportal.engine.tables.table import Table

_HEADER = """\
# A starting plan. Every line is a suggestion from the names, labels and values: check each one before a release.
# Roles are direct (never released), quasi (synthesised), clinical and sensitive.
# Remove the # before a setting to use it. This file quotes some of the data's answers, so keep it with the data.
"""


def starting_plan(table: Table, reading: Reading) -> str:
    """TOML that runs as it stands."""
    suggestions = suggest(table).items
    by_variable = defaultdict(list)
    for suggestion in suggestions:
        by_variable[suggestion.variable].append(suggestion)
    blocks = [_HEADER]
    if corrections := reading.model_dump(mode="json", exclude_defaults=True):
        blocks.append(tomli_w.dumps({"read": corrections}))
    for name, found in by_variable.items():
        blocks.append(tomli_w.dumps({"variables": {name: {}}}) + "".join(map(_lines, found)))
    if design := {suggestion.design: suggestion.variable for suggestion in suggestions if suggestion.design}:
        blocks.append(tomli_w.dumps({"design": design}))
    blocks.append("[impute]\nm = 5\n")
    if any(
        suggestion.change.role == "quasi" and table[suggestion.variable].type != "date" for suggestion in suggestions
    ):
        blocks.append("[synthesize]\n")
    return "\n".join(blocks)


def _lines(suggestion: Suggestion) -> str:
    reason = suggestion.reason + (
        f" Records that break it: {suggestion.violations:,}." if suggestion.violations else ""
    )
    settings = tomli_w.dumps(suggestion.keys)
    comment = textwrap.indent(textwrap.fill(reason, 116), "# ")
    return f"{comment}\n{textwrap.indent(settings, '# ' if suggestion.needs_thought else '')}"
