import numpy as np
import pytest

from sdcportal.engine.inference.analyses import fit_analysis
from sdcportal.engine.plan.analyses import Analysis
from tests.engine.inference import studies
from tests.engine.inference.studies import GLIOMA_SIZES
from tests.records import analysed
from tests.reference import reference_json

pytestmark = pytest.mark.reference


def fitted(study, estimator=None):
    frame, plan, analysis = study
    return fit_analysis(analysed(frame, plan), Analysis(**analysis, estimator=estimator))


@pytest.mark.parametrize(
    ("estimator", "key", "se"),
    [
        (None, "semiparametric", "se"),
        ("weighted", "weighted_slide_variance", "se_sandwich_phase1"),
        ("naive", "naive", "se"),
    ],
)
@pytest.mark.parametrize(
    ("study", "name"),
    [(studies.wilms_case_control, "nwtco_cc"), (studies.wilms_stratified, "nwtco_strat"), (studies.leprosy, "leprosy")],
)
def test_samples_of_people_match_r(study, name, estimator, key, se):
    fit, expected = fitted(study(), estimator), reference_json("stratified")[name][key]
    assert fit.estimate == pytest.approx(expected["estimate"], abs=1e-6)
    # R's glm takes its standard errors from the step before its last.
    assert fit.se == pytest.approx(expected[se], abs=2e-5 if estimator == "naive" else 1e-6)


def test_the_strata_can_be_read_from_their_labels_alone():
    frame, plan, analysis = studies.wilms_stratified()
    expected = reference_json("stratified")["nwtco_strat"]["semiparametric"]
    assert fitted((frame.drop(columns="inst_uh"), plan, analysis)).se == pytest.approx(expected["se"], abs=1e-6)


@pytest.mark.parametrize(
    ("key", "sampling"),
    [
        ("proband_N", {"sizes": GLIOMA_SIZES}),
        ("proband_noN", {}),
        ("gamma_fixed_N", {"families": "gamma", "gamma": 1 / 70, "sizes": GLIOMA_SIZES}),
        ("gamma_fixed_noN", {"families": "gamma", "gamma": 1 / 70}),
        ("gamma_fitted_N_python", {"families": "gamma", "sizes": GLIOMA_SIZES}),
    ],
)
def test_family_models_match_from_default_starts(key, sampling):
    fit, expected = fitted(studies.glioma(**sampling)), reference_json("stratified")["glioma_pairs"][key]
    assert [*fit.estimate[:3], *np.log(fit.estimate[3:])] == pytest.approx(expected["estimate"], abs=1e-6)
    assert [*fit.se[:3], *(fit.se[3:] / fit.estimate[3:])] == pytest.approx(expected["se"], abs=1e-6)


@pytest.mark.parametrize(
    ("estimator", "key", "terms"),
    [
        ("conditional", "conditional", [1, 2]),
        ("probands", "probands_only", [0, 1, 2]),
        ("naive", "naive_glmm", [0, 1, 2]),
    ],
)
def test_family_comparators_match_r(estimator, key, terms):
    fit, expected = fitted(studies.glioma(), estimator), reference_json("stratified")["glioma_pairs"][key]
    assert fit.estimate[terms] == pytest.approx(expected["estimate"], abs=1e-5)
    assert fit.se[terms] == pytest.approx(expected["se"], abs=1e-5)


def test_ignoring_the_sampling_puts_sigma_on_its_boundary():
    fit = fitted(studies.glioma(), "naive")
    assert (fit.estimate[-1], fit.unstable[-1]) == (0, True)
    assert any("boundary" in note for note in fit.notes)


def test_a_weighted_sigma_that_runs_off_is_not_reported():
    fit = fitted(studies.glioma(sizes=GLIOMA_SIZES), "weighted")
    expected = reference_json("stratified")["glioma_pairs"]["weighted_sigma0_survey"]
    assert fit.estimate == pytest.approx(expected["estimate"], abs=1e-5)
    # R's figure leaves out the small variance of the first phase.
    assert fit.se / expected["se"] == pytest.approx(1.01, abs=0.01)
    assert fit.notes[0].startswith("Warning")
