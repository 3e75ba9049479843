"""What the pages call a plan's parts, keys, analyses and recipe. A key that is not listed goes by its own name."""

from collections.abc import Mapping

from sdcportal.engine.core import percent
from sdcportal.engine.families.registry import FAMILIES
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.replicates import REPLICATE_METHODS
from sdcportal.engine.plan.study import STUDY_TITLES
from sdcportal.engine.plan.synthesis_methods import METHODS
from sdcportal.engine.plan.tables import MAIN
from sdcportal.engine.plan.variables import UNDECIDED, Role, meaning_in_words
from sdcportal.engine.plan.wording import in_words, labelled

ROLE_NAMES: dict[Role | None, str] = {
    "direct": "Direct identifier",
    "quasi": "Quasi-identifier",
    "clinical": "Clinical",
    "sensitive": "Sensitive",
    None: "No role",
}
MEASURES_OF_RISK = {"match_risk": "Match risk", "weighted_n": "People that a record stands for"}

PARTS = {
    "": "Codebook",
    "study": "Study details",
    "study.investigators": "Investigator “{}”",
    "study.funding": "Funding, {}",
    "study.attachments": "Document “{}”",
    "read": "Reading the file",
    "read.columns": "Reading “{}”",
    "variables": "Variable “{}”",
    "people": "Different people, on the steward’s word",
    "consent": "Consent",
    "tables": "Table “{}”",
    "tables.read": "Reading the table “{}”",
    "design": "Survey design",
    "design.replicates": "Replicate weights",
    "design.sampling": "Sampling by outcome",
    "dates": "Dates",
    "geography": "Neighbourhood data",
    "impute": "Imputation",
    "impute.variables": "Imputation of “{}”",
    "synthesize": "Synthesis",
    "synthesize.high_risk": "High-risk records",
    "analyses": "Analysis “{}”",
    "policy": "Policy when the run began",
}
"""By the table's place in the plan."""

_CELL_READING = {
    "na": "NA and the like are",
    "words": "Stray words are",
    "units": "Numbers in several units",
    "decimal": "Decimal mark",
    "date_order": "Order of dates",
    "two_digit_years": "Two-digit years",
    "letter_case": "Answers that differ only in capitals",
}
_LINK = {"person": "Names the person", "time": "Orders a person’s rows"}
TITLES = {
    "": {"rules": "Rules that every record meets", "analyses": "Declared analyses"},
    "study": STUDY_TITLES | {"attachments": "Documents"},
    "study.investigators": {"orcid": "ORCID iD"},
    "study.attachments": {"sha256": "Checksum"},
    "read": _CELL_READING
    | {
        "sheet": "Sheet",
        "encoding": "Encoding",
        "header_line": "Line with the names",
        "households": "Tables of households",
    },
    "people": {"shared_ids": "Rows that share", "alike_by_chance": "Rows with the same answers"},
    "read.columns": _CELL_READING,
    "consent": {
        "uses": "Answers that allow sharing, and their limits",
        "groups": "Groups in this release",
        "refusals": "Columns that record a refusal",
        "unrelated": "Not about sharing, on the steward’s word",
    },
    "dates": {"method": "Released as", "index": "Index date", "blur": "Blur of each gap (%)"},
    "variables": {
        "type": "Treated as",
        "days_since": "Counts days since",
        "duration": "A length of time in",
        "release": "Released",
        "label": "Label",
        "section": "Section",
        "levels": "Answers, in order",
        "value_labels": "Labels of answers",
        "missing_codes": "Missing codes",
        "skip_codes": "Codes for “not asked”",
        "codes": "What doubtful values stand for",
        "top_code_age_at": "Age is limited at",
        "mask": "Random labels",
        "cleared": "Why it may be released despite the scan",
        "asked_when": "Skip rule: asked when",
        "not_on": "Left off these questionnaires",
        "derived": "Formula",
        "status": "Time to an event, with the status",
        "events": "Answers of the status that are events",
        "min": "Lowest possible value",
        "max": "Highest possible value",
        "bands": "Bands start at",
        "merge_below": "Merge answers with fewer records than",
    },
    "tables": _LINK | {"rules": "Rules that every row meets"},
    "design": _LINK
    | {
        "psu": "Sampling units",
        "lonely_psu": "A stratum with one sampling unit",
        "fpc": "Population size",
        "replicates_withheld": "Replicate weights are left out",
        "instrument": "Questionnaire column",
    },
    "design.replicates": {"fay": "Fay’s coefficient", "scale": "Multiplier", "df": "Degrees of freedom"},
    "design.sampling": {
        "sizes": "Population of each stratum",
        "defined_by": "Strata are defined by",
        "cuts": "Strata divide the outcome at",
        "families": "Families were sampled by",
        "gamma": "Probability that a case leads to its family being sampled",
    },
    "geography": {
        "tract": "The dataset’s tract column",
        "id": "The table’s tract column",
        "population": "The table’s population column",
        "features": "Features to attach",
        "within": "Cluster within",
        "also_cluster_on": "Also cluster on",
        "index_rises_with": "The index rises with",
        "prefix": "New columns’ names start with",
        "places": "Variables that say where a person lives",
        "not_places": "Variables that do not",
    },
    "impute": {
        "m": "Imputations",
        "within": "Groups imputed apart",
        "method": "Models",
        "max_predictors": "Predictors for each variable, at most",
        "mostly_blank": "Imputed although mostly blank",
        "keep_blocks": "Keep imputed answers to questions that were left off",
    },
    "synthesize": {
        "variables": "Replaces only",
        "also_replace": "Also replaces",
        "keep": "Keeps as they are",
        "replace_giveaways": "Protects further variables until the policy is met",
        "copies": "Copies of each imputation",
        "within": "Fitted separately within",
        "strength": "Strength (for the calibrated method)",
        "forced": "Predictors always kept (for logit)",
        "min_leaf": "Smallest leaf (for trees)",
    },
    "synthesize.high_risk": {
        "core": "Core variables",
        "keys": "Key variables",
        "min_weighted_n": "At high risk if it stands for fewer people than",
        "at_most": "Replaced, of all records, at most (%)",
        "cutoff": "Replaced, of high-risk records, at most (%)",
    },
    "analyses": {
        "table": "Rows of the table",
        "event": "The answer that is the event",
        "subset": "Only records where",
        "by": "For each",
        "at": "Report at these times",
        "entry": "Time of entry",
        "random": "Random effects",
        "cluster": "Cluster variable",
        "log": "Logarithms of",
        "spline": "Splines",
        "reference": "Reference levels",
    },
    "policy": {
        "judge_by": "Judge the risk by",
        "max_expected_match_rate": "Expected matches, at most (%)",
        "max_true_match_rate": "True matches, at most (%)",
        "max_high_risk_share": "Records still at high risk, at most (%)",
        "max_revealed_share": "Values given away, at most (%)",
        "limits": "Further limits on risk, at most (%)",
        "min_ci_overlap": "Overlap in each declared analysis, at least",
        "min_undeclared_overlap": "Overlap in other analyses, at least",
        "approvals": "Approvals needed",
        "cluster_people_above": "Residents of a tract cluster, more than",
        "min_cluster_tracts": "Tracts in a cluster, at least",
        "min_cluster_records": "Records in a tract cluster, at least",
        "intruders": "Intruders",
    },
}
"""A title that ends in (%) is of a share."""

_DATE_ORDERS = {"dmy": "Day, month, year", "mdy": "Month, day, year", "ymd": "Year, month, day"}
_MODELS_OF_IMPUTATION = {"cart": "Trees (CART)", "regression": "A regression that suits each variable"}
CHOICES: dict[str, dict[str, str]] = {
    "read.date_order": _DATE_ORDERS,
    "read.columns.date_order": _DATE_ORDERS,
    "variables.codes": {each: meaning_in_words(each) for each in (UNDECIDED, "missing", "skip", "answer", "0")},
    "variables.role": {role: name for role, name in ROLE_NAMES.items() if role},
    "variables.type": {"integer": "Whole numbers", "ordinal": "Ordered scale", "text": "Free text"},
    "design.replicates.method": REPLICATE_METHODS | {UNDECIDED: "Not yet known"},
    "design.sampling.families": {"proband": "The proband", "gamma": "Any one case", "total": "The number of cases"},
    "impute.method": _MODELS_OF_IMPUTATION,
    "impute.variables.model": _MODELS_OF_IMPUTATION,
    "synthesize.method": {name: method.label for name, method in METHODS.items()},
    "analyses.model": {name: family.title for name, family in FAMILIES.items()},
    "policy.judge_by": MEASURES_OF_RISK,
}

FREE_TEXT = {
    # The study's details are published as they stand.
    *(f"study.{key}" for key in STUDY_TITLES),
    *("study.investigators.name", "study.investigators.affiliation", "study.investigators.orcid"),
    *("study.funding.agency", "study.funding.award", "study.attachments.file", "study.attachments.sha256"),
    *("read.sheet", "read.encoding", "read.separator", "variables.label", "variables.section", "variables.cleared"),
    *("geography.id", "geography.population", "geography.features", "geography.within", "geography.also_cluster_on"),
    *("geography.index_rises_with", "geography.prefix", "policy.intruders", "policy.limits", "analyses.name"),
    *("design.person", "design.time", "tables.person", "tables.time", "analyses.table"),
    *("tables.read.sheet", "tables.read.encoding", "tables.read.separator"),
    # The study's own names for its consent groups.
    *("consent.uses", "consent.groups"),
}
"""The keys whose text is no cell's value. Any other text is shown only if it is known to be harmless."""


def spelled_out(key: str) -> str:
    return key[:1].upper() + key[1:].replace("_", " ")


def describe_analysis(analysis: Analysis, variables: Mapping[str, Variable]) -> str:
    event = f" = {labelled(analysis.event, variables.get(analysis.outcome))}" if analysis.event else ""
    parts = [f"{analysis.family.title} of {analysis.outcome}{event}"]
    parts += [f" ({percent(analysis.quantile, 0)} quantile)"] if analysis.quantile else []
    if baseline := analysis.reference.get(analysis.outcome):
        parts += [f" (against {labelled(baseline, variables.get(analysis.outcome))})"]
    parts += [f" per {analysis.exposure}"] if analysis.exposure else []
    parts += [f" over {analysis.time}"] if analysis.time else []
    parts += [f" from {analysis.entry}"] if analysis.entry else []
    shapes = {name: f"log({name})" for name in analysis.log} | {name: f"spline({name})" for name in analysis.spline}
    terms = [" × ".join(shapes.get(name, name) for name in term) for term in analysis.terms()]
    parts += [" on " + ", ".join(terms)] if terms else []
    parts += [f", stratified by {', '.join(analysis.strata)}"] if analysis.strata else []
    parts += [f", with a random slope for {', '.join(analysis.random_slopes)}"] if analysis.random_slopes else []
    parts += [f", clustered by {analysis.grouping}"] if analysis.grouping else []
    parts += [f", for each {analysis.by}"] if analysis.by else []
    parts += [f", where {in_words(analysis.subset, variables)}"] if analysis.subset else []
    parts += [f", in the rows of {analysis.table}"] if analysis.table not in (None, MAIN) else []
    parts += [f" ({analysis.estimator} estimator)"] if analysis.estimator else []
    return "".join(parts)


def summarize_recipe(plan: Plan) -> str:
    method = "No synthesis"
    if plan.synthesize:
        method = plan.synthesize.spec.label + (" of high-risk records" if plan.replaces_selected_records else "")
    count = plan.impute.m if plan.impute else 0
    return f"{method}, {count or 'no'} imputation{'s' * (count > 1)}"
