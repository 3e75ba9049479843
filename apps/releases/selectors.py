"""Reading releases. Each function takes a study, or something of a study, that the view has already checked."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import QuerySet

from apps.accounts.models import User
from apps.codebooks.selectors import further_variables, plan_of, quasi_names, released_variables, variables_of
from apps.datasets.selectors import current_version
from apps.releases.keys import KeyScope
from apps.releases.models import (
    EVER_PUBLISHED,
    OPEN_STATES,
    CheckException,
    Comment,
    Decision,
    KeyConfirmation,
    Release,
    Round,
    State,
)
from apps.runs.models import Run
from apps.runs.selectors import evidence_of
from apps.studies.models import Role, Study
from apps.studies.selectors import members_with, people_who
from sdcportal.engine.evidence import Check, Evidence
from sdcportal.engine.plan import MAIN, Policy, qualified
from sdcportal.engine.run import judge


def releases_for(study: Study, role: str) -> QuerySet[Release]:
    """Reviewers see a release only once it has been submitted."""
    if role == Role.REVIEWER:
        return study.releases.filter(id__in=Round.objects.exclude(submitted_at=None).values("release"))
    return study.releases.all()


def open_release(study: Study) -> Release | None:
    return study.releases.filter(state__in=OPEN_STATES).first()


def ever_published(study: Study) -> QuerySet[Release]:
    """Recalled releases count too: their files are out."""
    return study.releases.filter(state__in=EVER_PUBLISHED)


def key_confirmation(study: Study) -> KeyConfirmation | None:
    return KeyConfirmation.objects.filter(study=study).first()


def current_scope(study: Study) -> KeyScope:
    plan = plan_of(study)
    released = (qualified(table, name) for table in (MAIN, *plan.tables) for name in released_variables(study, table))
    return KeyScope.of(plan, released)


def possible_keys(study: Study) -> set[str]:
    """Every variable that an intruder could be said to know, released or not."""
    return (
        {*variables_of(study), *released_variables(study), *further_variables(study)}
        if current_version(study)
        else set()
    )


def usual_keys(study: Study) -> list[str]:
    """What the default intruder knows. A date that is released as an interval has a check of its own."""
    released = released_variables(study) | further_variables(study)
    withheld = possible_keys(study) - released.keys()
    keys = [name for name, each in released.items() if each.role == "quasi"]
    return keys + [name for name in quasi_names(plan_of(study)) if name in withheld]


def quasi_that_no_intruder_knows(study: Study) -> list[str]:
    released = released_variables(study) | further_variables(study)
    quasi = [name for name, variable in released.items() if variable.role == "quasi"]
    link = plan_of(study).geography
    known = {key for keys in study.policy.intruder_keys(quasi, link.attached if link else ()).values() for key in keys}
    return [name for name in quasi if name not in known]


def contributors(release: Release) -> set[User]:
    """Everyone who had a hand in the run of any round, also where it was submitted before."""
    return {person for each in release.rounds.all() for person in contributors_to(each.run)}


def contributors_to(run: Run) -> set[User]:
    return {*run.contributors.all(), *(each.submitted_by for each in run.rounds.all())}


def policy_authors(study: Study) -> set[User]:
    """A coordinator who confirms the intruders takes the policy over from those who shaped it before."""
    return set(people_who(study, "policy.", since="policy.keys_confirmed"))


@dataclass(frozen=True)
class Review:
    """One round, as it stands under the policy that applies to it."""

    release: Release
    round: Round

    @classmethod
    def of(cls, release: Release) -> "Review":
        return cls(release, release.round)

    @cached_property
    def policy(self) -> Policy:
        final = self.round.final_policy_json
        return Policy.model_validate_json(final) if final else self.release.study.policy

    @cached_property
    def evidence(self) -> Evidence:
        return evidence_of(self.round.run)

    @cached_property
    def checks(self) -> list[Check]:
        return judge(self.evidence, self.policy)

    @cached_property
    def hashes(self) -> dict[str, str]:
        run = self.round.run
        return {
            "candidate_hash": run.candidate_hash,
            "evidence_hash": run.evidence_hash,
            "policy_hash": self.policy.digest(),
        }

    @property
    def seal(self) -> str:
        """A digest that forms carry, so that nobody signs something that changed while they were reading."""
        exceptions = sorted(str(each.id) for each in self.exceptions().values())
        return ":".join([str(self.round.id), *self.hashes.values(), *exceptions])

    def predecessor(self) -> "Review | None":
        """The round before, or else the last release that went out."""
        if earlier := self.release.rounds.filter(number__lt=self.round.number).first():
            return Review(self.release, earlier)
        published = ever_published(self.release.study).filter(number__lt=self.release.number).first()
        return Review.of(published) if published else None

    def standing_decisions(self) -> QuerySet[Decision]:
        return self.round.decisions.filter(**self.hashes, lapsed_because="").select_related("author")

    def lapsed_decisions(self) -> QuerySet[Decision]:
        return self.round.decisions.exclude(**self.hashes, lapsed_because="").select_related("author")

    def objection(self) -> Decision | None:
        return self.round.decisions.exclude(verdict=Decision.Verdict.APPROVE).first()

    def approvals(self) -> int:
        return self.standing_decisions().filter(verdict=Decision.Verdict.APPROVE).count()

    def exceptions(self) -> dict[str, CheckException]:
        return {
            each.check_key: each
            for each in self.round.exceptions.filter(**self.hashes, lapsed_because="").select_related("author")
        }

    def blocking_checks(self) -> list[Check]:
        """A check that was added after the approval does not undo it. The coordinator can have it measured."""
        excepted, approved = self.exceptions(), self.release.state == State.APPROVED
        unmet = (check for check in self.checks if not check.passed and check.key not in excepted)
        return [check for check in unmet if not (approved and check.status == "unmeasured")]

    def awaited_reviewers(self) -> QuerySet[User]:
        return members_with(self.release.study, Role.REVIEWER).exclude(
            id__in=self.standing_decisions().values("author")
        )

    def shows_decisions_to(self, user: User, role: str) -> bool:
        """A reviewer sees the others' decisions only after giving their own, in this round or a later one."""
        decided = Decision.objects.filter(author=user, lapsed_because="", round__release=self.release)
        return role != Role.REVIEWER or decided.filter(round__number__gte=self.round.number).exists()


def unanswered_comments(release: Release) -> list[Comment]:
    """The latest comment on each check of the present round, unless a steward wrote it."""
    last = {each.check_key: each for each in release.round.comments.all()}
    return [each for each in last.values() if each.role != Role.STEWARD]
