"""What a run did: its recipe, and the treatment of each variable."""

from collections.abc import Sequence

from sdcportal.charts.blocks import Block, Grid, Notice, Section, Stat, Stats
from sdcportal.engine.evidence import CHANGES, ROLE_NAMES, Escalation, Evidence, FaithfulnessEvidence

MAX_UNFOLDED = 15
_FOLDED = {"rules": "codebook", "variables": "codebook", "read": "codebook", "policy": "policy"}
"""The plan's tables that are shown collapsed, each with its section."""
_SHOWN_ELSEWHERE = ("variables.role", "analyses")


def summary_sections(evidence: Evidence) -> list[Section]:
    released = len(evidence.released)
    stats = [
        Stat(
            "Records",
            f"{evidence.records:,}",
            f"in each of {evidence.files} files" if evidence.files > 1 else "in one file",
        ),
        Stat("Variables released", f"{released:,}", f"{len(evidence.treatments) - released:,} withheld"),
        Stat("Variables replaced", f"{len(evidence.risk.synthesized):,}", evidence.recipe["Recipe"]),
    ]
    files = Section("The files", "", [Stats(stats), *(Notice(note) for note in evidence.notes)])
    return [
        *_escalation_sections(evidence.escalation),
        files,
        *([_faithfulness_section(evidence.faithfulness)] if evidence.faithfulness else []),
    ]


def _escalation_sections(escalation: Escalation) -> list[Section]:
    rows = [(", ".join(columns), action, reason) for action, columns, reason in escalation.by_reason()]
    blocks: list[Block] = [Grid(("Variables", "What was done", "Why"), rows, text_columns=3)] if rows else []
    blocks += [Notice(escalation.obstacle, "warning")] if escalation.obstacle else []
    sentence = "The recipe alone left too much risk, so the run added these protections. The verdict includes them."
    return [Section("Added to meet the policy", sentence if rows else "", blocks)] if blocks else []


def _faithfulness_section(evidence: FaithfulnessEvidence) -> Section:
    changed = sorted((each for each in evidence.columns if each.changes), key=lambda each: not each.is_altered)
    rows = [(each.variable, *(each.changes.get(title, "") for title in CHANGES.values())) for each in changed]
    altered, same = sum(each.is_altered for each in changed), len(evidence.columns) - len(changed)
    folded_as = f"Show the {len(rows):,} variables" if len(rows) > MAX_UNFOLDED and not altered else ""
    sentence = "The number of records whose cell differs from the upload in any of the files, by cause."
    sentence += f" Variables that are exactly as uploaded: {same:,}." if same else ""
    grid = Grid(("Variable", *CHANGES.values()), rows, frozenset(range(altered)), folded_as=folded_as)
    return Section("What became of the uploaded answers", sentence, [grid] if rows else [])


def recipe_sections(evidence: Evidence) -> list[Section]:
    folded = {
        "The codebook: skip rules, missing codes and limits": _settings(evidence, "codebook"),
        "The policy that the run began with": _settings(evidence, "policy"),
    }
    treatments = sorted(evidence.treatments, key=lambda each: (not each.released, each.role != "quasi"))
    rows = [(each.variable, each.label, ROLE_NAMES[each.role], each.treatment) for each in treatments]
    kept_quasi = frozenset(
        at for at, each in enumerate(treatments) if each.role == "quasi" and each.treatment == "Kept."
    )
    return [
        Section("Recipe", f"{evidence.recipe['Recipe']}.", _settings(evidence, None)),
        Section(
            "Each variable",
            "Check the roles: could an outsider know a variable that is kept? Kept quasi-identifiers are highlighted.",
            [Grid(("Variable", "Label", "Role", "Treatment"), rows, kept_quasi, text_columns=4)],
        ),
        *(Section(title, "", blocks, folded=True) for title, blocks in folded.items() if blocks),
    ]


def hidden_note(rows: Sequence[Sequence[str]]) -> str:
    note = "What is marked as hidden could be a value from somebody’s record, so only stewards may see it, in the plan."
    return note if any("hidden]" in cell for row in rows for cell in row) else ""


def _settings(evidence: Evidence, fold: str | None) -> list[Grid]:
    chosen = (each for each in evidence.settings if _FOLDED.get(each.place.partition(".")[0]) == fold)
    rows = [(each.part, each.title, each.text) for each in chosen if each.place not in _SHOWN_ELSEWHERE]
    return (
        [Grid(("Part", "Setting", "Value"), rows, text_columns=3, grouped=True, note=hidden_note(rows))] if rows else []
    )
