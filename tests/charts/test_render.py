from sdcportal.charts.blocks import Grid, Notice, Section
from sdcportal.charts.render import sections_html


def test_many_notes_and_a_detailed_table_are_folded_but_a_warning_never_is():
    notes = [Notice(f"Note {number}.") for number in range(9)]
    blocks = [*notes, Notice("Beware.", "warning"), Grid(["Term"], [["age"]], folded_as="Each estimate")]
    shown, table, later = sections_html([Section("Files", "", blocks)]).split("<details")
    assert (shown.count("Note "), later.count("Note ")) == (3, 6)
    assert "Beware." in shown
    assert "<summary>Each estimate</summary>" in table
