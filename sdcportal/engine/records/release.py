"""The allow-list applied: records that hold, and speak of, released variables only."""

from sdcportal.engine.plan.conditions import parse
from sdcportal.engine.records.codebook import Codebook
from sdcportal.engine.records.records import Records


def released_only(records: Records) -> Records:
    """A condition or formula that names a withheld or masked variable goes too, and its skips are fixed."""
    unmasked = set(records.codebook.released) - set(records.codebook.design.frame)
    variables, skips = {}, {}
    for name in records.codebook.released:
        variable = records.variable(name)
        update: dict[str, object] = {}
        if not unmasked.issuperset(variable.gates):
            update |= {"asked_when": None}
        if not unmasked.issuperset(variable.sources):
            update |= {"derived": None, "derived_spelling": {}}
        variables[name] = variable.model_copy(update=update)
        if update:
            skips[name] = records.skipped(name)
        elif name in records.coded_skips:
            skips[name] = records.coded_skips[name]
    rules = tuple(rule for rule in records.codebook.rules if unmasked.issuperset(parse(rule).names))
    codebook = Codebook(variables=variables, rules=rules, design=records.codebook.design)
    return Records(codebook, {name: records[name] for name in variables}, skips)
