"""In a long table, an expression of one category is worked out for each answer and then looked up."""

import numpy as np
import pytest

from sdcportal.engine.plan.codebook import Codebook, Variable
from sdcportal.engine.records.records import Records

NAN = np.nan
REPEATS = 500


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("grade == '2'", [0, 1, 0, NAN, 0]),
        ("grade not in ['1', '5']", [0, 1, 0, NAN, 0]),
        ("not grade == '2'", [1, 0, 1, NAN, 1]),
        ("answered(grade)", [1, 1, 1, 0, 0]),
        ("10 * grade", [10, 20, 50, NAN, NAN]),
        ("7 if grade == '1' else 8 if grade == '2' else missing()", [7, 8, NAN, NAN, NAN]),
    ],
)
def test_a_missing_answer_stays_open_and_a_skip_does_not(expression, expected):
    codebook = Codebook(variables={"grade": Variable(name="grade", type="category", levels=("1", "2", "5"))})
    short = Records(codebook, {"grade": np.array([0, 1, 2, NAN, NAN])}, {"grade": np.arange(5) == 4})
    long = short.take(np.tile(np.arange(5), REPEATS)).evaluate(expression)
    np.testing.assert_array_equal(long.numbers, expected * REPEATS)
    assert (long.skipped == np.tile(short.evaluate(expression).skipped | np.zeros(5, bool), REPEATS)).all()
