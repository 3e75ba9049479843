import json

import numpy as np
import plotly.graph_objects as go
import pytest

from sdcportal.charts.blocks import Chart, Gallery, Grid
from sdcportal.charts.distributions import distribution_sections
from sdcportal.charts.risk import risk_sections
from sdcportal.charts.utility import utility_sections
from sdcportal.engine.risk.stage import measure_risk
from sdcportal.engine.utility.stage import measure_utility
from tests.comparisons import QUASI, comparison_of, people, plan_with, scrambled

MARKUP = "<b onclick=x>%{x}"
ANALYSIS = {"name": "Smoking", "model": "logistic", "outcome": "smoker", "event": "Yes", "predictors": ["race"]}


def sections_of(frame, files, synthesized, plan):
    comparison = comparison_of(frame, files, synthesized, plan)
    utility = measure_utility(comparison, plan)
    risk = risk_sections(measure_risk(comparison, plan)[0], plan.policy)
    return risk + utility_sections(utility, plan.policy) + distribution_sections(utility)


def parts(sections):
    blocks = [block for section in sections for block in section.blocks]
    charts = [chart for block in blocks for chart in (block.charts if isinstance(block, Gallery) else [block])]
    charts = [chart for chart in charts if isinstance(chart, Chart)]
    return charts, [block for block in blocks if isinstance(block, Grid)] + [chart.grid for chart in charts]


@pytest.fixture(scope="module")
def sections():
    frame = people(600).replace({"race": {"B": MARKUP}}).assign(family=np.arange(600) // 2)
    plan = plan_with(analyses=[ANALYSIS], policy={"intruders": {MARKUP: QUASI}}, design={"family": "family"})
    return sections_of(frame, scrambled(frame), QUASI, plan)


def test_figures_are_valid_and_keep_users_text_as_text(sections):
    charts, grids = parts(sections)
    assert len(charts) >= 8
    for chart in charts:
        go.Figure(chart.figure)
        assert "<b onclick" not in json.dumps(chart.figure, allow_nan=False)
    assert all(len(row) == len(grid.columns) for grid in grids for row in grid.rows)


def test_a_changed_conclusion_is_highlighted(sections):
    grid = next(grid for grid in parts(sections)[1] if "Coverage error" in grid.columns)
    assert len(grid.highlighted) == 3
    assert all(grid.rows[row][1] for row in grid.highlighted)


def test_a_tiny_unprotected_file_has_a_page():
    frame = people(4)
    assert "Risk before and after" in [each.title for each in sections_of(frame, [frame], (), plan_with())]
