"""Several years' tract tables as one, so that one partition serves them all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sdcportal.engine.errors import InputError
from sdcportal.engine.geography.tracts import BLANK, Tracts, positions


def side_by_side(years: Sequence[Tracts]) -> Tracts:
    """The first year's tracts with every year's features. Each has its lowest population, so limits hold in all."""
    first = years[0]
    people, features, notes = first.people, [first.features], list(first.notes)
    for number, year in enumerate(years[1:], 2):
        at = positions(first.ids, year)
        people = np.minimum(people, np.where(at == BLANK, 0, year.people[at]))
        features.append(np.where((at == BLANK)[:, None], np.nan, year.features[at]))
        notes += [f"Table {number}: {note}" for note in year.notes]
        if left_out := len(year) - int((at != BLANK).sum()):
            notes.append(f"Tracts of table {number} that the first lacks, left out: {left_out:,}.")
    tracts = replace(first, people=people, features=np.hstack(features), notes=tuple(notes))
    if not tracts.complete.any():
        raise InputError("No tract has every feature in every table. Use the tracts of one census.")
    return tracts
