from sdcportal.charts.style import figure, label


def test_a_long_name_keeps_both_ends_and_its_answer():
    assert label(f"visit_{'x' * 80}_month_12: Yes", 24) == "visit_xxxxxx…_month_12:<br>Yes"


def test_a_chart_grows_until_the_labels_of_its_rows_fit():
    def height(text):
        return figure([], 400, yaxis={"ticktext": [label(text)] * 10})["layout"]["height"]

    assert height("age") == 400
    assert height("a label of three lines " * 5) > 10 * 3 * 17
