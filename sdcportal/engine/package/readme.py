"""A release's README: what was changed, and how to get valid estimates from it."""

import textwrap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from sdcportal.engine.inference.survey import WITHHELD_REPLICATES
from sdcportal.engine.package.manifest import ANALYSES_NOTE, DEIDENTIFICATION, IMPUTED, Manifest
from sdcportal.engine.package.scripts.write import AnalysisScripts
from sdcportal.engine.package.time_notes import about_times
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.replicates import REPLICATE_METHODS, Replicates
from sdcportal.engine.plan.study import DOCUMENT_KINDS
from sdcportal.engine.plan.synthesis_methods import METHODS
from sdcportal.engine.plan.tables import MAIN, PERSON_ID, qualified

FORMAT_NAMES = {"csv": "CSV and Parquet", "stata": "Stata", "spss": "SPSS", "sas": "SAS"}
_CONTENTS = (
    "data_1.csv ...     the data, in UTF-8",
    "parquet/           the same data, with labels; likewise stata/ and spss/",
    "sas/               transport files of version 8 (open with %xpt2loc); value labels are in formats.sas",
    "                   their text is in UTF-8, which they cannot declare: start SAS with -encoding utf-8",
    "codebook.html      each variable and its answers; codebook.csv and datapackage.json say the same",
    "manifest.json      the combining rule, the design, and the SHA-256 checksum of every file",
)
_DOCUMENTS = {
    IMPUTED: "which cells were imputed",
    ANALYSES_NOTE: "which kinds of analysis held, and which did not",
    DEIDENTIFICATION: "what was found and done for each of HIPAA's 18 kinds of identifier",
    "ddi.xml": "the study and its variables, as a DDI Codebook 2.5",
    "datacite.xml": "the study, as DataCite metadata for a DOI",
    "dbgap_dictionary.csv": "the variables, in the layout of dbGaP and BioData Catalyst",
}


def readme(manifest: Manifest, plan: Plan, scripts: Sequence[AnalysisScripts], paths: Collection[str]) -> bytes:
    """`paths` are the release's other files."""
    sections = {
        "Public-use data": _summary(manifest),
        "The study": _study(manifest),
        "People and their rows": _linking(manifest),
        "What was changed": changes(manifest, plan),
        "Times": about_times(manifest.codebook),
        "How to combine estimates": _combining(manifest, scripts),
        "The sample design": _design(manifest),
        "Files": _files(manifest, paths),
        "Skips and missing values": _empty_cells(manifest),
        "Variables that a format renames": _renamings(manifest),
    }
    return plain_text(sections)


def plain_text(sections: Mapping[str, Iterable[str]], width: int = 100) -> bytes:
    """Each title with its paragraphs, if it has any. An indented one keeps its lines."""
    blocks = []
    for title, section in sections.items():
        if paragraphs := [text if text.startswith("  ") else textwrap.fill(text, width) for text in section]:
            blocks += [f"{title}\n{'=' * len(title)}", *paragraphs]
    return ("\n\n".join(blocks) + "\n").encode()


def indented(lines: Iterable[str]) -> str:
    return "\n".join(f"  {line}" for line in lines)


def _summary(manifest: Manifest) -> Iterator[str]:
    if not manifest.publishable:
        yield "NOT FOR PUBLICATION. These files were made with a seed that can be guessed."
    if manifest.use_limit:
        yield manifest.use_limit
    files = len(manifest.data_files)
    size = f"{manifest.records:,} records and {len(manifest.codebook.variables):,} variables"
    yield f"There are {files} versions of one data set, each with {size}." if files > 1 else f"The data set has {size}."


def _study(manifest: Manifest) -> Iterator[str]:
    for title, text in manifest.study.facts().items():
        first, *more = text.splitlines()
        yield f"{title}:" if more else f"{title}: {first}"
        yield from [indented(part for line in (first, *more) for part in textwrap.wrap(line, 98))] if more else []


def _linking(manifest: Manifest) -> Iterator[str]:
    if manifest.codebook.design.person != PERSON_ID:
        return
    yield (
        f"{PERSON_ID} is a random number for each person, the same in every file. A person's rows are in order. "
        f"They are not independent, so cluster standard errors by {PERSON_ID}, or fit a mixed model."
    )
    if manifest.tables:
        yield (
            f"Each further table has a folder with its own codebook. Join it to the main table on {PERSON_ID}. "
            "Files with the same number belong together: never join data_1 to data_2."
        )
        yield indented(
            f"tables/{name}/: {table.records:,} rows; synthetic: {', '.join(table.synthesized) or 'nothing'}"
            for name, table in manifest.tables.items()
        )


def changes(manifest: Manifest, plan: Plan) -> Iterator[str]:
    yield (
        "Direct identifiers were removed. The records were shuffled and renumbered, so record_id links "
        "the files of this release to one another and to nothing else."
    )
    if manifest.imputed:
        yield (
            f"Missing answers were imputed by sequential regression (m = {manifest.rule.imputations}). "
            f"A question that was not asked stays empty. Each table's {IMPUTED} has a 1 for each imputed cell, by "
            "record_id. A variable that is synthetic for everyone has no flags: its values are neither answers nor "
            "imputations. The codebook gives each variable's share imputed."
        )
    else:
        yield "Missing answers were not imputed."
    tables = {MAIN: manifest, **manifest.tables}
    names = ", ".join(qualified(table, name) for table, own in tables.items() for name in own.synthesized)
    which = "Some values" if plan.replaces_selected_records else "All values"
    if not names:
        yield "No variable was synthesised."
    elif manifest.blanked:
        yield f"{which} of these variables were blanked, because they could single out a person: {names}."
    else:
        method = METHODS[str(manifest.synthesis_method)]
        yield (
            f"{which} of these variables are synthetic: {names}. They cannot be relied on for any one "
            "person, and a relationship that the models left out may be weaker than in the study's own data."
        )
        yield f"{method.label}: {method.description}"
    variables = manifest.all_variables.items()
    if coarsened := [f"{name}: {each.coarsening.sentence}" for name, each in variables if each.coarsening]:
        yield "These variables were made less detailed:"
        yield indented(coarsened)
    if plan.geography:
        yield (
            "The census tract was removed. In its place are these means over a cluster of similar tracts, which are "
            f"empty for a record that could not be linked: {', '.join(plan.geography.attached)}."
        )


def _combining(manifest: Manifest, scripts: Sequence[AnalysisScripts]) -> Iterator[str]:
    rule = manifest.rule
    if rule.files > 1:
        sizes = f"m = {rule.imputations} and r = {rule.copies}" if rule.name == "reiter2004" else f"m = {rule.files}"
        yield f"{rule.description} Here {sizes}."
        yield "Do not stack the files into one, and do not use one alone: either way, the intervals are too narrow."
    elif manifest.synthesized or manifest.imputed:
        yield f"{rule.description} Its intervals omit the noise that synthesis or imputation adds."
    else:
        yield rule.description
    if scripts:
        yield (
            "Each script below loads the files, fits a model under the design and applies this rule. Run it from this "
            "folder, then put in your own model. The R and Python scripts are tested; those for Stata and SAS are not. "
            "A language is missing where it has no command for the model under this design."
        )
        yield indented(f"{' '.join(each.title.split())}: {', '.join(sorted(each.files))}" for each in scripts)
    yield "With SDC Portal installed, this command applies the rule and the design to the analyses in a plan file:"
    yield indented(["sdcportal analyze THIS_FOLDER --plan plan.toml"])


def _design(manifest: Manifest) -> Iterator[str]:
    design = manifest.codebook.design
    parts = {
        "Weight (coarsened)": design.weight,
        "Strata (random labels)": design.strata,
        "Primary sampling units (random labels)": design.psu,
        "Sampling fraction, for the finite population correction (coarsened)": design.fpc,
        "Families (random labels)": design.family,
        "Questionnaire": design.instrument,
        "Sampling strata": design.sampling and design.sampling.stratum,
    }
    if named := [f"{part}: {name}" for part, name in parts.items() if name]:
        yield "Use the design in the analysis of each file."
        yield indented(named)
    if design.replicates:
        yield from _replicates(design.replicates)
    if design.replicates_withheld:
        yield WITHHELD_REPLICATES
    if design.sampling:
        yield "The sample was stratified on the response, so a model that ignores the strata is biased."
        if design.sampling.sizes:
            yield indented(f"Population in stratum {name}: {size:,}" for name, size in design.sampling.sizes.items())


def _replicates(replicates: Replicates) -> Iterator[str]:
    scales = replicates.scales or ()
    yield (
        f"Standard errors need the {len(scales)} replicate weights. The weight alone can make them far too small. "
        "Estimate with the weight, and again with each replicate weight. The variance is the sum, over the replicates, "
        "of the multiplier times the squared difference from the full-sample estimate (mse in R and Stata)."
    )
    yield indented(
        [
            f"Method: {REPLICATE_METHODS[replicates.method]}" + (f", {replicates.fay:g}" if replicates.fay else ""),
            f"Multiplier: {', '.join(f'{scale:.10g}' for scale in (scales if len(set(scales)) > 1 else scales[:1]))}",
            f"Degrees of freedom: {replicates.df}",
        ]
    )
    yield f"The columns: {', '.join(replicates.columns)}."
    yield (
        "They are not the study's own, whose patterns would show who lives near whom. They are random, and calibrated "
        "to give the study's variances. Each file has its own, so use them only with that file."
    )


def _files(manifest: Manifest, paths: Collection[str]) -> Iterator[str]:
    documents = _DOCUMENTS | {each.path: DOCUMENT_KINDS[each.kind].lower() for each in manifest.study.attachments}
    yield indented(_CONTENTS)
    yield indented(f"{path:<21}  {what}" for path, what in documents.items() if path in paths)
    yield "In the CSV files, an apostrophe stands before any text that a spreadsheet would run as a formula."


def _empty_cells(manifest: Manifest) -> Iterator[str]:
    if manifest.reason_files:
        yield (
            "A skip is a question that was not asked. In CSV and Parquet both a skip and a missing value are empty, "
            "and the matching file in reasons/ has a 1 for each skip. Stata and SAS mark a skip as .n. "
            'In a text variable that is the text ".n", which they take for an answer: leave it out, as the scripts do. '
            'SPSS has a declared missing code for it, labelled "Not asked".'
        )
    if any(variable.missing_kinds for variable in manifest.codebook.variables.values()):
        yield (
            'Kinds of missing answer, such as "refused" and "don\'t know", have the codes from 2 up in reasons/, which '
            "the codebook explains. Stata and SAS give them labelled tags such as .a, and SPSS declares them missing. "
            "They are not told apart in a synthesised variable."
        )


def _renamings(manifest: Manifest) -> Iterator[str]:
    for file_format, names in manifest.renamed.items():
        yield f"{FORMAT_NAMES[file_format]}:"
        yield indented(f"{name} -> {new_name}" for name, new_name in names.items())
