import numpy as np

from tests.engine.linked.cohort import QUICK, cohort, release, written

TOWNS = ["Zebedeeville", "Quillborough", "Xanthorpe"]
ANALYSIS = (
    '[[analyses]]\nname = "By town"\ntable = "visits"\nmodel = "linear"\noutcome = "sbp"\npredictors = ["town"]\n'
)


def test_the_evidence_quotes_no_value_of_a_further_table_s_flagged_column(tmp_path):
    people, visits, _ = cohort(120)
    visits = visits[["patient_id", "visit", "sbp"]].assign(town=np.random.default_rng(0).choice(TOWNS, len(visits)))

    def released(plan):
        before, heading, after = plan.partition("variables.town]")
        return before + heading + after.replace('role = "direct"', 'role = "clinical"', 1)

    result = release(tmp_path, written(tmp_path, people=people, visits=visits), QUICK + ANALYSIS, released)
    assert [each["variable"] for each in result.evidence["scan"]["findings"]] == ["visits.town"]
    assert result.evidence["utility"]["declared"][0]["overlap"] > 0.5
    assert not [town for town in TOWNS if town in str(result.evidence)]
