"""What the portal's benchmarks do inside a production site."""

from uuid import UUID

from django.conf import settings
from django.urls import reverse

from apps.access.selectors import page_of
from apps.releases import services as releases
from apps.runs.models import Run
from apps.runs.selectors import evidence_of
from apps.studies.models import Role
from sdcportal.charts.tabs import tabs_of
from tests.apps.factories import confirm_keys, decide, review_of
from tests.apps.people import Team, signed_in


def visitors(study_id: UUID, count: int) -> list[tuple[str, list[str]]]:
    """Publishes the study's run. Gives each person's cookie, and the pages that someone in their role reads."""
    team = Team.of(study_id)
    study, run = team.study, team.study.runs.get()
    confirm_keys(team, study.policy.intruders)
    release = releases.submit(team.steward, run, "Public file", "")
    for check in review_of(release).blocking_checks():
        releases.grant_exception(team.coordinator, release, check.key, "A benchmark.", review_of(release).seal)
    for reviewer in (team.reviewer, team.second_reviewer):
        decide(reviewer, release)
    releases.publish(team.coordinator, release)

    def pages(*names: str) -> list[str]:
        return [reverse("home"), *(reverse(name, args=[study.id]) for name in names)]

    tabs = [f"{release.get_absolute_url()}?tab={tab.key}" for tab in tabs_of(evidence_of(run), study.policy)]
    by_role = {
        Role.COORDINATOR: pages("study", "team", "policy", "audit_trail", "access", "runs"),
        Role.STEWARD: [*pages("study", "data", "classify", "analyses", "recipe", "runs"), run.get_absolute_url()],
        Role.REVIEWER: [*pages("study", "releases"), *tabs],
        Role.INVESTIGATOR: [*pages("published"), reverse("catalogue"), page_of(release)],
    }
    roles, cookie = [list(by_role)[number % len(by_role)] for number in range(count)], settings.SESSION_COOKIE_NAME
    return [(f"{cookie}={signed_in(team.join(role)).cookies[cookie].value}", by_role[role]) for role in roles]


def seconds_of_run(study_id: UUID) -> float:
    batch = Run.objects.get(study=study_id).batch
    return (batch.ended_at - batch.created_at).total_seconds()
