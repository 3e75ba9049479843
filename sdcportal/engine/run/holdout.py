"""The test of membership. The shipped files learnt from everyone, so their recipe is run again on half of them."""

from collections.abc import Collection
from math import nan

import numpy as np

from sdcportal.engine.core import InputError, Progress, percent
from sdcportal.engine.evidence.risk import Measurement
from sdcportal.engine.plan.codebook import Codebook
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.records.records import Comparison, content_order, systematic_sample
from sdcportal.engine.synthesize.stage import synthesize

MAX_RECORDS = 4_000
MIN_PEOPLE = 10


def is_fully_synthetic(codebook: Codebook, synthesized: Collection[str], plan: Plan) -> bool:
    """Whether every answer is drawn. The design and the neighbourhood features cannot be."""
    return plan.draws_every_value and set(codebook.answers) <= {*synthesized, *plan.design.mentions(), *plan.attached}


def measure_membership(comparison: Comparison, plan: Plan, progress: Progress) -> Measurement:
    """A model recalls each of fewer records better, so the figure errs on the high side."""
    # It needs scikit-learn, which takes each worker a second to import.
    from sdcportal.engine.risk.membership import membership_advantage

    assert plan.synthesize is not None
    observed = comparison.observed[0]
    people = observed.take(systematic_sample(content_order(observed), MAX_RECORDS))
    if people.people.count(np.ones(len(people), dtype=bool)) < MIN_PEOPLE:
        return Measurement(share=nan, finding="There are too few people to hold any out.")
    # Nothing drawn here is released, so the seed need not be secret, and the evidence stays a function of the files.
    rng = np.random.default_rng(0)
    members = people.people.random_folds(len(people), 2, rng) == 0
    names = tuple(name for name in comparison.synthesized if name in people.codebook.answers)
    settings = {"variables": names, "also_replace": (), "keep": (), "copies": len(comparison.files)}
    # These records are coarsened already.
    recipe = plan.model_copy(update={"variables": {}, "synthesize": plan.synthesize.model_copy(update=settings)})
    try:
        files, _ = synthesize(people.take(members), recipe, rng, progress)
    except InputError as error:
        return Measurement(share=nan, finding=f"The recipe could not be run on half of the people. {error}")
    advantage = membership_advantage(people, members, files)
    return Measurement(
        share=advantage,
        finding="The recipe was run again on half of the people. Someone who holds a person's whole record tells that "
        f"half from the other with an advantage of {percent(advantage)} beyond chance (100% is never wrong).",
        remedy="Impute the missing answers, since each person’s pattern of blanks is real. "
        "Or release fewer copies or columns.",
    )
