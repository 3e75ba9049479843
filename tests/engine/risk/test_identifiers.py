import numpy as np

from sdcportal.engine.risk.identifiers import identifier_notes
from tests.records import plan_of, records_of


def test_record_numbers_are_told_from_measurements_that_all_differ():
    rng = np.random.default_rng(0)
    columns = {
        "serial": rng.permutation(200) * 7 + 100,
        "sparse": rng.integers(10**8, 10**9, 200),
        "code": [f"P{number}" for number in range(200)],
        "cost": np.unique(np.round(rng.lognormal(10, 1, 300)))[:200],
        "level": rng.normal(size=200),
        "age": rng.integers(20, 80, 200),
    }
    notes = identifier_notes(records_of(columns), plan_of(""))
    assert [note.split('"')[1] for note in notes] == ["serial", "sparse", "code"]
