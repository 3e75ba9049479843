"""Recognising the groups above the person: households, and sites or physicians."""

from sdcportal.engine.recognize import text, vocabulary
from sdcportal.engine.recognize.cells import Cells
from sdcportal.engine.recognize.vocabulary import any_of

MIN_SITES, MIN_FAMILIES = 3, 20
MIN_ROWS_A_SITE, MAX_ROWS_A_FAMILY = 3, 12
_ID = " ?(?:id|no|nr|number|code|name)"
_SITES = "site|cent(?:er|re)|hospital|clinic|facility|inst(?:itution)?|physician|doctor|surgeon|therapist|interviewer"
_SITE = any_of(
    f"^(?:(?:study|trial|treating|attending) )?(?:{_SITES})(?:{_ID})?$",
    f"^(?:provider|practice|school|ward|gp|inv|investigator|hosp){_ID}$",
    f"^(?:comm|community|village)(?:{_ID})?$",
    "data access group",
)
_FAMILY = any_of(f"^(?:house ?hold|hh|fam(?:ily)?|mom|mother)(?:{_ID})?$")


def is_site(cells: Cells) -> bool:
    """Not a kind of site, such as "public" or "colon", and not a count of visits to one."""
    if not (cells.mentions(_SITE) and MIN_SITES <= cells.distinct <= len(cells.present) / MIN_ROWS_A_SITE):
        return False
    if cells.mentions(vocabulary.BODY_SITE) or cells.mentions(vocabulary.AMOUNT) or cells.column.type == "date":
        return False
    if len(cells.numbers):
        return cells.whole and not cells.is_count and not cells.column.value_labels
    return not text.are_ordinary_words(cells)


def is_family(cells: Cells) -> bool:
    return bool(cells.mentions(_FAMILY)) and has_small_groups(cells)


def has_small_groups(cells: Cells) -> bool:
    rows = len(cells.column.values)
    if len(cells.present) < rows or cells.is_count:
        return False
    small = max(MIN_FAMILIES, rows / MAX_ROWS_A_FAMILY) <= cells.distinct < rows
    return small and (cells.whole or bool(cells.column.levels)) and cells.counts.max() <= 0.05 * rows + MIN_ROWS_A_SITE
