import pytest
from django.forms import ValidationError

from apps.codebooks.fields import CodesField, NumbersField


@pytest.mark.parametrize("typed", ["18, 45.5, 65", "65,18,45.5", "18; 45.5; 65", "18 45.5 65,"])
def test_numbers_are_read_between_any_separators(typed):
    assert NumbersField().clean(typed) == [18, 45.5, 65]


@pytest.mark.parametrize("typed", ["25,000", "25,000, 50,000", "1,500;2,500", "18,5; 25", "18,5 24,9"])
def test_a_comma_that_may_be_part_of_a_number_is_refused(typed):
    with pytest.raises(ValidationError, match="comma between digits"):
        NumbersField().clean(typed)


@pytest.mark.parametrize("typed", ["-8, 999", "-8,999", "-8 999", "-8; 999"])
def test_numeric_codes_are_read_between_any_separators(typed):
    assert CodesField().clean(typed) == ["-8", "999"]


@pytest.mark.parametrize("codes", [["Not known", "9"], ["No, never", 'The "other" one'], ["1 2"], ["1;2", "3"]])
def test_codes_come_back_as_they_were_shown(codes):
    field = CodesField()
    assert field.clean(field.prepare_value(codes)) == codes
