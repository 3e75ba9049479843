"""The record that a privacy officer files: one printable document, with room for an expert's own conclusion.

Its order follows 45 CFR 164.514(b)(1), which asks for the recipients, the methods and the results to be documented.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

from markupsafe import Markup

from sdcportal import places
from sdcportal.charts.blocks import Grid
from sdcportal.charts.render import templates
from sdcportal.engine.core import listed, percent
from sdcportal.engine.evidence import ROLE_NAMES, STRATEGY_WORDS, Evidence, RiskEvidence
from sdcportal.engine.plan import Policy, StudyDetails
from sdcportal.engine.run import judge

MAX_LISTED = 60
_STUDY_FACTS = (
    "Title",
    "Investigators",
    "Funding",
    "Population",
    "Geographic coverage",
    "Time period",
    "Registration number",
    "Version",
    "DOI",
)


@dataclass(frozen=True)
class Signature:
    who: str
    when: str
    what: str
    reason: str


@dataclass(frozen=True)
class ReleaseRecord:
    """What the portal knows beyond the evidence. The command line has only the study, and leaves room for the rest."""

    study: StudyDetails = field(default_factory=StudyDetails)
    data: Mapping[str, str] = field(default_factory=dict)
    recipients: Mapping[str, str] = field(default_factory=dict)
    agreement: str = ""
    exceptions: Mapping[str, Signature] = field(default_factory=dict)
    """By the key of the check."""
    sign_offs: Sequence[Signature] = ()
    warnings: Sequence[str] = ()


def determination_html(title: str, evidence: Evidence, policy: Policy, digest: str, record: ReleaseRecord) -> str:
    checks, risk = judge(evidence, policy), evidence.risk
    unrecognized = evidence.scan.unrecognized if evidence.scan else ()
    return templates.get_template("determination.html").render(
        style=Markup((places.STATIC / "css" / "base.css").read_text(encoding="utf-8")),
        title=title,
        record=record,
        study={name: text for name, text in record.study.facts().items() if name in _STUDY_FACTS},
        evidence=evidence,
        checks=checks,
        unmet=[check for check in checks if not check.passed],
        data={**record.data, **_data(evidence), **_documents(record.study)},
        intruders=_intruders(risk, policy),
        methods=_methods(evidence),
        matches=_matches(risk, policy),
        unrecognized=listed(unrecognized, at_most=MAX_LISTED) if unrecognized else "",
        variables=_variables(evidence),
        hashes={"Files": digest, "Evidence": evidence.digest(), "Policy": policy.digest()},
        version=version("sdcportal"),
    )


def _names(names: Sequence[str]) -> str:
    more = f", and {len(names) - MAX_LISTED:,} more in the appendix" if len(names) > MAX_LISTED else ""
    return ", ".join(names[:MAX_LISTED]) + more or "None"


def _data(evidence: Evidence) -> dict[str, str]:
    files = f", in each of {evidence.files} files" if evidence.files > 1 else ""
    sensitive = [each.variable for each in evidence.treatments if each.released and each.role == "sensitive"]
    earlier = evidence.risk.earlier_files
    return {
        "People": f"{evidence.records:,}{files}",
        **({"Consent": evidence.consent.sentence} if evidence.consent else {}),
        "Variables released": f"{len(evidence.released):,} of {len(evidence.treatments):,}",
        "Quasi-identifiers": _names(evidence.risk.quasi),
        "Sensitive variables released": _names(sensitive),
        "Earlier releases": f"Their {earlier:,} files were measured together with these." if earlier else "None",
    }


def _documents(study: StudyDetails) -> dict[str, str]:
    names = [each.name for each in study.attachments]
    return {"Attached documents": f"{_names(names)}. No check looks inside them."} if names else {}


def _intruders(risk: RiskEvidence, policy: Policy) -> Grid:
    intruders = policy.intruder_keys(risk.quasi, risk.attached)
    rows = [(name[:1].upper() + name[1:], _names(keys)) for name, keys in intruders.items()]
    return Grid(("Intruder", "Knows, of each person"), rows, text_columns=2)


def _methods(evidence: Evidence) -> dict[str, str]:
    """Each treatment other than keeping, with its variables."""
    by_treatment: dict[str, list[str]] = {}
    for each in evidence.treatments:
        if each.treatment != "Kept.":
            kind = each.treatment.partition(".")[0] if each.released else "Withheld"
            by_treatment.setdefault("Kept, but coarsened" if kind == "Kept" else kind, []).append(each.variable)
    kept = sum(each.treatment == "Kept." for each in evidence.treatments)
    return {
        "Recipe": f"{evidence.recipe['Recipe']}.",
        **{treatment: _names(names) for treatment, names in by_treatment.items()},
        "Kept": f"{kept:,} {'variable holds' if kept == 1 else 'variables hold'} people’s real answers.",
        "Order of the rows": "Shuffled with a secret seed, and renumbered.",
    }


def _matches(risk: RiskEvidence, policy: Policy) -> Grid:
    def share(rate: float) -> str:
        return percent(rate, 2 if 0 < rate < 0.01 else 1)

    rows = [
        (
            name[:1].upper() + name[1:],
            STRATEGY_WORDS[each.most_expected.strategy].capitalize(),
            share(each.unprotected.expected_rate),
            share(each.most_expected.expected_rate),
            share(each.most_true.true_rate),
        )
        for name, keys in policy.intruder_keys(risk.quasi, risk.attached).items()
        if (each := risk.knowing(keys))
    ]
    columns = ("Intruder", "Best search", "Found, unprotected", "Found in these files", "Singled out")
    note = (
        "“Found” is the share of people whose own record the intruder can expect to pick. “Singled out” is the share "
        "whose own record is the only best match."
    )
    return Grid(columns, rows, text_columns=2, note=note)


def _variables(evidence: Evidence) -> Grid:
    treatments = sorted(evidence.treatments, key=lambda each: (not each.released, each.role != "quasi"))
    rows = [(each.variable, each.label, ROLE_NAMES[each.role], each.treatment) for each in treatments]
    return Grid(("Variable", "Label", "Role", "Treatment"), rows, text_columns=4)
