from sdcportal.charts.blocks import Grid, Notice, Section
from sdcportal.charts.render import sections_html


def test_many_notes_and_a_detailed_table_are_folded_but_a_warning_never_is():
    notes = [Notice(f"Note {number}.") for number in range(9)]
    blocks = [*notes, Notice("Beware.", "warning"), Grid(["Term"], [["age"]], folded_as="Each estimate")]
    shown, table, later = sections_html([Section("Files", "", blocks)]).split("<details")
    assert (shown.count("Note "), later.count("Note ")) == (3, 6)
    assert "Beware." in shown
    assert "<summary>Each estimate</summary>" in table


def test_a_table_heads_each_group_once_and_leaves_out_an_empty_column():
    rows = [["A nurse", "", "1%"], ["A nurse", "", "2%"], ["An insurer", "", "3%"]]
    html = sections_html([Section("Risk", "", [Grid(["Intruder", "Remark", "Matches"], rows, grouped=True)])])
    assert [html.count(text) for text in ("A nurse", "An insurer", "Remark", "<td")] == [1, 1, 0, 3]
