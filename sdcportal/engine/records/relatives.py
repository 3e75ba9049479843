"""Who belongs to one household, family or other group, and what its members share."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from sdcportal.engine.core import BoolArray, FloatArray, IntArray, group_numbers, group_sizes
from sdcportal.engine.recognize.groups import MAX_ROLES, heads, holds_sizes
from sdcportal.engine.recognize.vocabulary import any_of, split_words
from sdcportal.engine.records.records import Records

MIN_FAMILIES = 10
MIN_SHARING = 0.95
"""The share of families whose members must agree. It is also how far that must exceed chance, as a kappa."""
MIN_GROUPS_A_VALUE = 3
_HEAD = any_of(r"rel(?:at\w*)?|relship|head|householder|reference person|self")


def families_of(records: Records) -> IntArray | None:
    """Each record's family, from 0, if the design names one. Someone without an id is a family of their own."""
    name = records.codebook.design.family
    if name is None or name not in records.columns:
        return None
    alone = np.where(np.isnan(records[name]), np.arange(len(records)), -1)
    return group_numbers([alone, records[name]], len(records))


def size_columns(records: Records) -> set[str]:
    """Those that count each family's rows. The rows would reveal the true value, and contradict a drawn one."""
    if (family := families_of(records)) is None:
        return set()
    sizes, codebook = group_sizes(family), records.codebook
    return {name for name in codebook.answers if not codebook[name].levels and holds_sizes(records[name], sizes)}


def household_heads(records: Records, family: IntArray) -> tuple[str, BoolArray] | None:
    """The released column of relationships to the head of the household, and the rows of the heads."""
    for name in sorted(records.codebook.answers):
        variable = records.variable(name)
        words = (name, variable.label, *variable.levels[:MAX_ROLES], *variable.value_labels.values())
        if (
            any(_HEAD.search(split_words(each)) for each in words)
            and (rows := heads(records[name], family)) is not None
        ):
            return name, rows
    return None


def shared_variables(records: Records | Mapping[str, FloatArray], names: Sequence[str], family: IntArray) -> list[str]:
    """Those on which members agree, as people who are put together by chance do not."""

    def disagreeing(values: FloatArray) -> float:
        groups = pd.Series(values).groupby(family).agg(["min", "max", "count"]).query("count > 1")
        return float((groups["min"] != groups["max"]).mean()) if len(groups) >= MIN_FAMILIES else np.nan

    strangers = np.random.default_rng(0).permutation(len(family))
    return [n for n in names if disagreeing(records[n]) < (1 - MIN_SHARING) * disagreeing(records[n][strangers])]


def singles_out_groups(values: FloatArray, labels: Sequence[FloatArray]) -> bool:
    """Whether, for over a tenth of the rows, the value points to one or two groups, as a county does to its PSUs."""
    groups, answers = (group_numbers(each, len(values)) for each in (labels, [values]))
    examples = np.unique(group_numbers([groups, answers], len(values)), return_index=True)[1]
    is_few = np.bincount(answers[examples]) < MIN_GROUPS_A_VALUE
    return bool(np.mean(is_few[answers] & ~np.isnan(values)) > 0.1)
