import json

import numpy as np

from sdcportal.charts.blocks import Chart, Gallery, Grid
from sdcportal.charts.imputation import imputation_sections
from sdcportal.engine.evidence.imputation import ImputationEvidence
from tests.engine.impute.imputing import hidden, impute

HOSTILE = "<b>%{x}</b>"


def test_every_section_is_shown_from_stored_evidence_and_names_stay_text():
    rng = np.random.default_rng(1)
    x = rng.normal(size=300)
    data = {
        "x": x,
        HOSTILE: hidden(np.where(x > 0, HOSTILE, "no"), 0.4, rng),
        "y": hidden(x + rng.random(300), 0.1, rng),
    }
    analysis = {"name": "A", "model": "linear", "outcome": "y", "predictors": [HOSTILE]}
    stored = impute(data, {"analyses": [analysis]}, m=2).evidence().model_dump_json()
    sections = {each.title: each for each in imputation_sections(ImputationEvidence.model_validate_json(stored))}
    blocks = [block for section in sections.values() for block in section.blocks]
    charts = [chart for block in blocks for chart in (block.charts if isinstance(block, Gallery) else [block])]
    figures = json.dumps([chart.figure for chart in charts if isinstance(chart, Chart)], allow_nan=False)
    assert len(sections) == 9
    assert "&lt;b&gt;" in figures
    assert "<b>" not in figures
    assert sections["Variables to look at first"].blocks[0].rows[0][0] == HOSTILE
    assert sections["Models and predictors"].blocks[-1].rows[1] == ["y", "Predictive mean matching", f"{HOSTILE}, x"]
    assert all(len(row) == len(block.columns) for block in blocks if isinstance(block, Grid) for row in block.rows)


def test_a_complete_table_says_so_briefly():
    sections = imputation_sections(impute({"x": range(60), "y": ["a", "b"] * 30}).evidence())
    assert [section.title for section in sections] == ["Imputation", "What was missing"]
