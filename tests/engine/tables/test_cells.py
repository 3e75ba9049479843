import pytest

from sdcportal.engine.core.errors import InputError
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.tables.read import read_table
from tests.engine.tables.reading import cells, codes, contents, read
from tests.records import plan_of

MEASURES = [f"{number}.5" for number in range(20)]


def file_of(spellings):
    return "id;x\n" + "".join(f"{row};{spelling}\n" for row, spelling in enumerate(spellings))


def asked(data):
    return [(question.column, question.key, question.assumed) for question in data.questions]


@pytest.mark.parametrize(
    ("spellings", "kind", "values"),
    [
        (["1", "2.0", "+3", "1e3"], "integer", [1, 2, 3, 1000]),
        (["1,234.5", "12", ".5"], "number", [1234.5, 12, 0.5]),
        (["1.234,5", "1\u00a0000", "0,25"], "number", [1234.5, 1000, 0.25]),
        (["−2.5", "(3)", "4-", "１２"], "number", [-2.5, -3, -4, 12]),
        (["$1,200.50", "-$3"], "number", [1200.5, -3]),
        (["$5", "€5"], "category", ["$5", "€5"]),
        (["7", "NA", ".", "n/a", "#DIV/0!", ".a", ""], "integer", [7, *[None] * 6]),
        (["007", "7", "NA"], "category", ["007", "7", None]),
        (["008.45", "250.00"], "category", ["008.45", "250.00"]),
        (["9007199254740993", "9007199254740992"], "text", ["9007199254740993", "9007199254740992"]),
        (["1", "2", "3+"], "category", ["1", "2", "3+"]),
        (["7", "*", "(D)", "Suppressed"], "integer", [7, None, None, None]),
        (["Male", "*", "Female"], "category", ["Male", None, "Female"]),
        (["*", "***", "**"], "category", ["*", "***", "**"]),
        (["*", ""], "category", ["*", None]),
        (["*", "**", "ns"], "category", ["*", "**", "ns"]),
        (["5.397605346934028e-79", "1"], "integer", [0, 1]),
        (["5,39761E-79", "1,5"], "number", [0, 1.5]),
        (["10-14", "15-19"], "category", ["10-14", "15-19"]),
        (["None", "Some", "NaN"], "category", ["None", "Some", None]),
        (["Yes", "yes ", "YES", "Yes", "No"], "category", ["Yes", "Yes", "Yes", "Yes", "No"]),
        (["AA", "Aa", "aa"], "category", ["AA", "Aa", "aa"]),
        (["1940-02-29", "2024-03-10 02:30:00"], "date", ["1940-02-29", "2024-03-10T02:30:00"]),
        (["2024-03-10T02:30:00-05:00"], "date", ["2024-03-10T02:30:00"]),
        (["31/01/2024", "2/3/2024"], "date", ["2024-01-31", "2024-03-02"]),
        (["1/31/2024 1:05 PM", "2/3/2024 12:00 AM"], "date", ["2024-01-31T13:05:00", "2024-02-03"]),
        (["01.02.2024"], "date", ["2024-02-01"]),
        (["2024/1/2", "05JAN2020", "Sept 5, 2020"], "date", ["2024-01-02", "2020-01-05", "2020-09-05"]),
        (["1 March 1999", "01FEB2020:10:11:12"], "date", ["1999-03-01", "2020-02-01T10:11:12"]),
    ],
)
def test_spellings_are_understood(spellings, kind, values):
    data = read(file_of(spellings))
    assert (data.table["x"].type, cells(data.table["x"])) == (kind, values)
    assert all(question.assumed for question in data.questions)


@pytest.mark.parametrize(
    ("spellings", "key", "first_by_choice"),
    [
        (["1.234", "2.500"], "decimal", {".": 1.234, ",": 1234}),
        (["1,234", "950"], "decimal", {".": 1234, ",": 1.234}),
        (["01/02/2024", "03/04/2024"], "date_order", {"dmy": "2024-02-01", "mdy": "2024-01-02"}),
        (["12/31/25", "1/15/45"], "two_digit_years", {"1900-1999": "1925-12-31", "1930-2029": "2025-12-31"}),
        (["unknown", *MEASURES], "words", {"missing": None, "answer": "unknown"}),
        (["<0.5", "unknown", *MEASURES], "words", {"only_words": 0.4, "missing": None, "answer": "<0.5"}),
        (["1961", *["1962-03-04", "1963-04-05"] * 3, "lost"], "words", {"only_words": "1961-07-01", "missing": None}),
        (["6 months", *range(20)], "units", {"years": 0.5, "same": 6, "answer": "6 months"}),
        (["100 lbs", *(f"{number} kg" for number in MEASURES)], "units", {"kg": 45.359, "lb": 100}),
        (["1,3", "1", "2", "1,2"], "decimal", {",": 1.3, "list": "1,3"}),
        (["2023-03-05", "2023-03-01", *["not ill"] * 30], "words", {"missing": "2023-03-05"}),
        (["7,5", *MEASURES[:8], *(f"{number},5" for number in range(9))], "words", {"missing": 7.5}),
        (["2023-02-29", *["2023-03-01", "2023-03-02"] * 3], "words", {"missing": None}),
    ],
)
def test_an_ambiguous_reading_stops_a_run_until_it_is_settled(spellings, key, first_by_choice):
    content = file_of(spellings)
    assert asked(read(content)) == [("x", key, None)]
    plan = plan_of({"variables": {"x": {"role": "clinical", "release": True}}})
    with pytest.raises(InputError, match=rf'\[read.columns."x"\], set {key} ='):
        read_table(content.encode(), "data.csv", plan)
    for choice, first in first_by_choice.items():
        settled = plan.model_copy(update={"read": plan.read.answered("x", key, choice)})
        assert cells(read_table(content.encode(), "data.csv", settled)["x"])[0] == first


@pytest.mark.parametrize("entry", [{"role": "direct"}, {"role": "quasi"}, {"role": "quasi", "year_only": True}])
def test_a_doubt_that_cannot_reach_the_release_stops_nothing(entry):
    table = read_table(file_of(["01/02/2024"]).encode(), "data.csv", plan_of({"variables": {"x": entry}}))
    assert table["x"].type == "date"


@pytest.mark.parametrize("entry", [{"role": "quasi"}, {"role": "quasi", "type": "date"}])
def test_words_among_withheld_dates_stop_nothing(entry):
    content = file_of(["2020-01-31", "2021-02-03", "2021-02-04", "ongoing"]).encode()
    assert read_table(content, "data.csv", plan_of({"variables": {"x": entry}}))["x"].type == "date"
    with pytest.raises(InputError, match=r"first in record 4 \(1 in all\)"):
        read_table(content, "data.csv", plan_of({"variables": {"x": entry | {"year_only": True}}}))


def test_a_transport_zero_is_zero_among_declared_levels():
    column = read(file_of(["5.397605346934028e-79", "1.0"]), {"variables": {"x": {"levels": [0, 1]}}}).table["x"]
    assert cells(column) == ["0", "1"]


def test_a_star_is_an_answer_if_the_plan_says_so():
    for plan in ({"read": {"na": "answer"}}, {"variables": {"x": {"levels": ["a", "*"]}}}):
        assert cells(read(file_of(["a", "*"]), plan).table["x"]) == ["a", "*"]


def test_a_doubt_about_the_source_of_a_released_variable_stops_a_run():
    plan = plan_of({"variables": {"x": {"role": "direct"}, "twice": {"role": "clinical", "derived": "2 * x"}}})
    with pytest.raises(InputError, match="decimal"):
        read_table(file_of(["1.234"]).encode(), "data.csv", plan)


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("x;y\n1.234;2,5\n", 1234),
        ("x\ty\n1.234\t2,5\n", 1234),
        ("x;y\n1,234;2.5\n", 1234),
        ("x,y\n1.234,2\n", 1.234),
        ("x,y\n01/02/2024,12/31/2024\n", "2024-01-02"),
    ],
)
def test_other_columns_settle_a_doubt(content, value):
    data = read(content)
    assert (contents(data)["x"], data.questions) == ([value], ())


def test_commas_among_decimal_points_raise_a_question():
    assert asked(read('x,y\n"1,3",2.5\n2,3.5\n')) == [("x", "decimal", None)]


@pytest.mark.parametrize(
    ("content", "last"),
    [
        ("x,y\nYes,1\nNA,2\n", "NA"),
        ("x,y\nYes,NA\n,1\nNA,2\n", "NA"),
        ("x,y\nEU,NA\nNA,2\n", "NA"),
        ("x,y\nYes,NA\nNA,2\n", None),
        ("x,y\nYes,NULL\nNULL,2\n", None),
        ('"x","y"\n"EU",1\n"AS",1\nNA,2\n', None),
        ('"x","y"\n"EU",1\n"NA",2\n', "NA"),
        ('"x","y"\n"Yes",NA\n"N/A",2\n', "N/A"),
    ],
)
def test_na_among_words_is_an_answer_unless_the_file_writes_missing_values_so(content, last):
    data = read(content)
    assert contents(data)["x"][-1] == last
    assert asked(data) == [("x", "na", "answer" if last else "missing")]


def test_the_plan_says_how_answers_are_spelled():
    plan = {
        "variables": {
            "code": {"type": "category"},
            "smoker": {"levels": ["Yes", "No"], "skip_codes": ["Not asked"]},
            "stage": {"levels": [1, 2]},
            "age": {"type": "integer", "missing_codes": ["Refused"]},
        }
    }
    data = read("code,smoker,stage,age\n1.10,YES,1.0,07\n1.1,not asked,2,refused\n2,NA,2.00,12\n", plan)
    assert contents(data) == {
        "code": ["1.10", "1.1", "2"],
        "smoker": ["Yes", None, None],
        "stage": ["1", "2", "2"],
        "age": [7, None, 12],
    }
    assert codes(data.table["smoker"]) == [None, "Not asked", "NA"]


def test_a_declared_number_with_a_word_names_the_record():
    with pytest.raises(InputError, match=r'"x" is declared to hold numbers .* record 2 \(1 in all\)'):
        read(file_of(["1", "about 2"]), {"variables": {"x": {"type": "number", "role": "clinical"}}})


def test_a_correction_for_an_unknown_column_is_refused():
    with pytest.raises(InputError, match='Did you mean "id"'):
        read(file_of(["1"]), {"read": {"columns": {"ID": {"na": "missing"}}}})


@pytest.mark.parametrize(
    ("late", "kind", "value"),
    [("007", "category", "007"), ("9007199254740993", "text", "9007199254740993"), ("nan", "integer", None)],
)
def test_an_unusual_cell_far_down_is_noticed(late, kind, value):
    column = read(file_of([*["1", "2"] * 500, late])).table["x"]
    assert (column.type, cells(column)[-1]) == (kind, value)


def test_dates_stay_dates_when_the_plan_calls_them_a_category():
    plan = {"variables": {"x": {"type": "category"}}}
    assert read(file_of(["2020-01-31", "2021-02-03"]), plan).table["x"].type == "date"
    assert read(file_of(["2020-01-31", "later", "never"]), plan).table["x"].type == "category"


def test_a_choice_for_the_whole_file_leaves_plain_categories_alone():
    content = file_of(["0", "1 to 13", "14+"])
    for words in ("missing", "answer"):
        assert contents(read(content, {"read": {"words": words}})) == {"id": [0, 1, 2], "x": ["0", "1 to 13", "14+"]}


def test_dates_in_another_order_than_the_plans_do_not_become_a_category():
    data = read(file_of(["1/30/2020", "1/31/2020", "1/2/2020"]), {"read": {"date_order": "dmy"}})
    assert (data.table["x"].type, asked(data)) == ("date", [("x", "words", None)])


def test_sentences_are_free_text_even_beside_a_common_answer():
    notes = ["none"] * 50 + [f"seen by doctor {name} at home" for name in "ABCD"]
    assert read(file_of(notes)).table["x"].type == "text"


def test_the_type_does_not_depend_on_the_order_of_rows():
    codes = [f"site {row % 3000}" for row in range(21_000)]
    for order in (codes, sorted(codes)):
        column = read_table(file_of(order).encode(), "data.csv", Plan())["x"]
        assert (column.type, len(column.levels), cells(column)) == ("category", 3000, order)
