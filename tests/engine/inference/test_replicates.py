import io
import subprocess

import numpy as np
import pandas as pd
import pytest

from sdcportal.engine.core import InputError
from sdcportal.engine.inference.analyses import fit_analysis
from sdcportal.engine.inference.survey import survey_of
from sdcportal.engine.plan.analyses import Analysis
from sdcportal.engine.plan.design import Design
from sdcportal.engine.plan.files import validated
from tests.engine.inference.made_up import fit, people, result
from tests.engine.inference.surveys import METHODS, clustered, with_replicates
from tests.engine.package.test_scripts import needs_r
from tests.records import analysed

SURVEY = clustered(900)
ANALYSES = {
    "logistic": {"model": "logistic", "outcome": "ill", "predictors": ["age", "sex"]},
    "linear": {"model": "linear", "outcome": "bp", "predictors": ["age"], "subset": "race == 'a'"},
    "mean": {"model": "mean", "outcome": "bp", "subset": "age > 70"},
    "total": {"model": "total", "outcome": "ill"},
}
IN_R = """
suppressMessages(library(survey))
show <- function(name, design) {
  fits <- list(
    logistic = svyglm(ill ~ age + sex, design, family = quasibinomial(), epsilon = 1e-12),
    linear = svyglm(bp ~ age, subset(design, race == "a")),
    mean = svymean(~bp, subset(design, age > 70)),
    total = svytotal(~ill, design))
  for (model in names(fits)) write.table(data.frame(name, model, coef(fits[[model]]), as.vector(SE(fits[[model]]))),
    sep = ",", row.names = FALSE, col.names = FALSE)
}
replicated <- function(name, ...)
  show(name, svrepdesign(data = read.csv(paste0(name, ".csv")), weights = ~w, repweights = "repwt", mse = TRUE, ...))
replicated("brr", type = "BRR")
replicated("fay", type = "Fay", rho = 0.3)
replicated("jk1", type = "JK1", scale = 29 / 30)
replicated("jkn", type = "JKn", scale = 1, rscales = rep(0.5, 30))
replicated("bootstrap", type = "bootstrap")
replicated("sdr", type = "successive-difference")
for (rule in c("average", "certainty")) for (fpc in c("none", "units", "share")) {
  options(survey.lonely.psu = rule)
  show(paste(rule, fpc), svydesign(~psu, strata = ~area, weights = ~w, nest = TRUE, data = read.csv("strata.csv"),
    fpc = if (fpc != "none") reformulate(fpc)))
}
"""


def with_lonely_psus():
    """Some strata have one PSU, one of them by certainty, and the subsets are absent from several."""
    frame = SURVEY.assign(psu=SURVEY.psu.where(SURVEY.area > 2, 0), units=SURVEY.area + 1 + (SURVEY.area > 0))
    frame = frame[(frame.area < 8) | ((frame.age <= 70) & (frame.race != "a"))]
    return frame.assign(share=frame.groupby("area").psu.transform("nunique") / frame.units)


@pytest.fixture(scope="module")
def from_r(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    for method in METHODS:
        with_replicates(SURVEY, method, poststratified=True)[0].to_csv(folder / f"{method}.csv")
    with_lonely_psus().to_csv(folder / "strata.csv")
    done = subprocess.run(["Rscript", "-"], input=IN_R, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout), names=["name", "model", "estimate", "se"]).groupby(["name", "model"])


def assert_agrees(frame, design, from_r, name):
    records = analysed(frame, {"design": design})
    for model, keys in ANALYSES.items():
        ours, theirs = fit_analysis(records, Analysis(name="A", **keys)), from_r.get_group((name, model))
        assert ours.estimate == pytest.approx(theirs.estimate.values, rel=1e-6)
        assert ours.se == pytest.approx(theirs.se.values, rel=1e-5)


@needs_r
@pytest.mark.parametrize("method", METHODS)
def test_replicate_variances_agree_with_r(from_r, method):
    assert_agrees(*with_replicates(SURVEY, method, poststratified=True), from_r, method)


@needs_r
@pytest.mark.parametrize("rule", ["average", "certainty"])
@pytest.mark.parametrize("fpc", [None, "units", "share"])
def test_finite_populations_and_lonely_psus_in_subsets_agree_with_r(from_r, rule, fpc):
    design = {"weight": "w", "strata": "area", "psu": "psu", "lonely_psu": rule, "fpc": fpc}
    assert_agrees(with_lonely_psus(), design, from_r, f"{rule} {fpc or 'none'}")


@pytest.mark.parametrize("method", ["brr", "fay", "jkn"])
def test_the_fast_variance_is_that_of_the_strata_and_psus(method):
    analysis = Analysis(name="A", **ANALYSES["logistic"])
    frame, design = with_replicates(SURVEY, method)
    expected = fit_analysis(analysed(SURVEY, {"design": {"weight": "w", "strata": "area", "psu": "psu"}}), analysis)
    found = fit_analysis(analysed(frame, {"design": design}), analysis, fast=True)
    assert found.se == pytest.approx(expected.se, rel=1e-4)
    assert found.df == pytest.approx(expected.df)


def test_totals_of_cells_use_the_replicates():
    frame, design = with_replicates(SURVEY, "jk1")
    totals, se = survey_of(analysed(frame, {"design": design})).totals(frame.ill.to_numpy())
    sums = frame.groupby("ill").sum(numeric_only=True)
    assert totals == pytest.approx(sums.w.values)
    assert se**2 == pytest.approx((sums.filter(like="repwt").sub(sums.w, axis=0) ** 2).sum(axis=1) * 29 / 30, rel=1e-5)


def test_a_replicate_that_cannot_be_fitted_still_counts():
    frame, design = with_replicates(SURVEY, "jk1")
    usual = fit(frame, {"design": design}, predictors=["age"])
    frame.loc[0, "repwt9"] = -1
    found = fit(frame, {"design": design}, predictors=["age"])
    assert found.se == pytest.approx(usual.se, rel=0.01)
    assert "1 of the 30 replicates" in found.notes[0]


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (lambda frame: frame.assign(repwt2=frame.repwt2.mask(frame.index < 3)), {}, '"repwt2" is missing'),
        (lambda frame: frame.assign(repwt2="x"), {}, "numbers only"),
        (lambda frame: frame.assign(w=frame.w * 100), {}, "not its replicates"),
        (lambda frame: frame, {"method": "?", "fay": None}, "unclear how"),
        (lambda frame: frame, {"method": "jkn", "fay": None}, "Give their multiplier"),
    ],
)
def test_faulty_replicates_are_refused(change, keys, message):
    frame, design = with_replicates(SURVEY, "fay")
    with pytest.raises(InputError, match=message):
        fit(change(frame), {"design": design | {"replicates": design["replicates"] | keys}}, "mean", "bp")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"method": "fay"}, "coefficient"),
        ({"scale": [1, 1, 1]}, "3 multipliers"),
        ({"columns": ["w", "a"]}, "used twice"),
    ],
)
def test_a_senseless_description_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        validated(Design, {"weight": "w", "replicates": {"columns": ["a", "b"], "method": "brr"} | keys})


@pytest.mark.parametrize(
    ("sizes", "message"), [(np.arange(400) + 500, "varies within a stratum"), (2, "below the number"), (-1, "negative")]
)
def test_faulty_population_sizes_are_refused(sizes, message):
    with pytest.raises(InputError, match=message):
        fit(people().assign(size=sizes), {"design": {"strata": "area", "psu": "psu", "fpc": "size"}}, "mean", "bp")


def test_a_result_warns_of_replicates_that_the_design_leaves_out():
    frame, _ = with_replicates(SURVEY, "brr")
    assert "far too small" in result([frame], {"design": {"weight": "w"}}, "mean", "bp").notes[0]
