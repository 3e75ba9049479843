import numpy as np

from sdcportal.engine.suggest.changes import changes_between
from sdcportal.engine.suggest.outline import outline_of
from tests.records import plan_of, table_of


def test_what_could_change_a_release_needs_confirming():
    before = {"id": ["a", "b"], "site": ["N", "S"], "code": [1, 2], "age": [1, 2], "dose": [1, 2], "old": [1, 2]}
    after = {
        "id": ["c", "d"],
        "site": ["N", "W"],
        "code": [1, 3],
        "age": [7.5, np.nan],
        "dose": ["x", "y"],
        "new": [1, 2],
    }
    plan = plan_of("[variables]\nid.role = 'direct'\ncode.type = 'category'")
    changes = changes_between(outline_of(table_of(before)), outline_of(table_of(after)), plan)
    assert [(change.variable, change.kind, change.answers, change.needs_confirming) for change in changes] == [
        ("site", "new_levels", ("W",), True),
        ("site", "lost_levels", ("S",), False),
        ("code", "new_levels", ("3",), True),
        ("code", "lost_levels", ("2",), False),
        ("age", "missing", (), False),
        ("dose", "type", (), True),
        ("new", "added", (), True),
        ("old", "removed", (), False),
    ]
