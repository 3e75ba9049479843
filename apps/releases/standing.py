"""A run's status and the next steps, for every page that shows them. It uses the same rules as a submission."""

from dataclasses import dataclass, replace

from django.urls import reverse

from apps.accounts.models import User
from apps.releases import policies, selectors
from apps.releases.models import Release, Round, State
from apps.runs.models import Run
from apps.runs.selectors import unmet_checks, why_outdated
from apps.studies.models import Role
from apps.studies.selectors import role_of


@dataclass(frozen=True)
class NextStep:
    action: str
    url: str


@dataclass(frozen=True)
class RunStanding:
    label: str
    tone: str
    sentence: str
    steps: tuple[NextStep, ...] = ()
    """What a steward can do now, the likeliest first. None of them leads to a refusal."""
    release: Release | None = None
    """The last release that held the run."""
    fixable: bool = False
    """A check is not met, and the study's recipe is still this run's."""


def standing_of(run: Run, user: User) -> RunStanding:
    held_in = run.rounds.select_related("release").first()
    standing = _unfinished(run) or (held_in and _reviewed(run, held_in)) or _unreviewed(run, user)
    steps = () if run.study.erased_at else standing.steps
    return replace(standing, steps=steps, release=held_in.release if held_in else None)


def way_to_new_run(run: Run, action: str = "Make a new run") -> NextStep:
    """A link to make a new run, or to a later run if there already is one."""
    latest = run.study.runs.latest("number")
    if latest != run and (latest.batch.running or latest.batch.done) and not why_outdated(latest):
        return NextStep(f"Open {latest}", latest.get_absolute_url())
    return _change_recipe(run, action)


def _change_recipe(run: Run, action: str = "Change the recipe") -> NextStep:
    return NextStep(action, reverse("recipe", args=[run.study_id]))


def _unfinished(run: Run) -> RunStanding | None:
    if run.batch.running:
        return RunStanding("Under way", "info", "It is under way.")
    if run.batch.error:
        return RunStanding("Could not finish", "bad", "It could not finish.", (way_to_new_run(run),))
    return None if run.batch.done else RunStanding("Cancelled", "", "It was cancelled.", (way_to_new_run(run),))


def _reviewed(run: Run, held_in: Round) -> RunStanding | None:
    """A release's state is that of its last round. The runs of its earlier rounds were turned down."""
    release = held_in.release
    open_it = NextStep(f"Open {release}", release.get_absolute_url())
    if held_in != release.round:
        sentence = f"A reviewer requested changes in {held_in}, and {release.round.run} took its place."
        return RunStanding("Turned down", "warning", sentence, (open_it,))
    if objection := selectors.Review(release, held_in).objection():
        sentence = "A reviewer objected to it, so it cannot be submitted again. Make a new run that answers them."
        label = "Rejected" if release.state == State.REJECTED else "Turned down"
        return RunStanding(label, objection.tone, sentence, (way_to_new_run(run), open_it))
    sentences = {
        State.IN_REVIEW: "The reviewers are deciding on these files.",
        State.APPROVED: "The reviewers have approved these files. It is for the coordinator to publish them.",
        State.PUBLISHED: "These files are published.",
        State.RECALLED: "These files were published, and then recalled.",
    }
    if release.state not in sentences:
        return None
    return RunStanding(release.get_state_display(), release.tone, sentences[State(release.state)], (open_it,))


def _unreviewed(run: Run, user: User) -> RunStanding:
    """The status of a run that is not under review. A draft or withdrawn release does not restrict its run."""
    if run.study.erased_at:
        return RunStanding("Not released", "", "The study’s confidential data has been deleted.")
    if reason := policies.why_needs_new_run(run):
        return RunStanding("Out of date", "warning", reason, (way_to_new_run(run),))
    busy = policies.why_review_is_busy(run.study)
    waiting = policies.why_waits_for_coordinator(run, user if role_of(user, run.study) == Role.STEWARD else None)
    submit = reverse("submit", args=[run.study_id, run.number])

    def despite(action: str) -> tuple[NextStep, ...]:
        return () if busy or waiting else (NextStep(action, submit),)

    if reason := why_outdated(run):
        return RunStanding("Out of date", "warning", reason, (way_to_new_run(run), *despite("Submit it as it is")))
    if unmet := unmet_checks(run):
        sentence = (
            "Each failed check says what to change. "
            "Reviewers can approve this run only under an exception from the coordinator."
        )
        steps = (_remedy(run), *despite("Submit for review"))
        return RunStanding(f"{unmet} check{'s' * (unmet > 1)} not met", "warning", sentence, steps, fixable=True)
    if busy and (release := selectors.open_release(run.study)):
        withdraw = NextStep(f"Withdraw {release}", reverse("withdraw", args=[run.study_id, release.number]))
        return RunStanding(
            f"Waiting for {release}", "info", busy, (NextStep(f"Open {release}", release.get_absolute_url()), withdraw)
        )
    if waiting:
        draft = () if policies.why_cannot_draft(user, run) else (NextStep("Prepare a draft", submit),)
        return RunStanding("Waiting for the coordinator", "info", waiting, draft)
    sentence = "Look through the tabs, then hand it to the reviewers."
    return RunStanding("Ready for review", "good", sentence, (NextStep("Submit for review", submit),))


def _remedy(run: Run) -> NextStep:
    if run.plan.replaces_selected_records:
        return NextStep("Change the high-risk settings", reverse("high_risk", args=[run.study_id]))
    return _change_recipe(run)
