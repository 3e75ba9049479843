import pytest

from sdcportal.engine.plan.codebook import Variable
from sdcportal.engine.plan.wording import in_words

VARIABLES = {"sex": Variable(name="sex", type="category", levels=("1", "2"), value_labels={"1": "Male", "2": "Female"})}
VARIABLES["admitted"] = Variable(name="admitted", type="date")


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("sex == 2 and age >= 2", "sex is “Female” and age is at least 2"),
        ("admitted <= discharged", "admitted is on or before discharged"),
        ("1 != sex", "“Male” is not sex"),
        ("sex not in [1, '2', 9]", "sex is none of “Male”, “Female”, 9"),
        (
            "(smokes == 'Yes' or answered(packs)) and `Age (years)` < 9",
            "(smokes is “Yes” or packs is answered) and Age (years) is below 9",
        ),
        ("not 18 <= age <= 59", "not (age is from 18 to 59)"),
        ("10 if sex == 1 else (a + b) / 2", "10 if sex is “Male”, otherwise (a + b) ÷ 2"),
        ("703 * lb / (12 * ft) ** 2 - (a - b)", "703 × lb ÷ (12 × ft)² − (a − b)"),
        ("a ** -0.5 > b // 7", "a to the power -0.5 is above floor(b ÷ 7)"),
        ("a > 1 and age >= 2 and age <= 19", "a is above 1 and age is from 2 to 19"),
        ("5 if sex == 1 else 6 if sex in [2, 3] else 7", "a recoding of sex: “Male” → 5; “Female”, 3 → 6; otherwise 7"),
        ("bands(kg, 60, 85)", "kg in bands that start at 60, 85"),
    ],
)
def test_a_condition_reads_with_labels_and_keeps_its_brackets(condition, words):
    assert in_words(condition, VARIABLES) == words
