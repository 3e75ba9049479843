"""A study's team, and a worker in the test's own process."""

import uuid
from dataclasses import dataclass

from django.test import Client

from apps.accounts.models import User
from apps.jobs import worker
from apps.jobs.models import Job
from apps.studies import services
from apps.studies.models import Study


def person(name="person", **fields):
    return User.objects.create(email=f"{name}-{uuid.uuid4().hex[:6]}@example.org", **fields)


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


@dataclass
class Team:
    study: Study
    coordinator: User
    steward: User
    reviewer: User
    second_reviewer: User
    investigator: User

    def join(self, role, **fields):
        user = person(role, **fields)
        self.study.memberships.create(user=user, role=role)
        return user


def new_team(name="Study"):
    coordinator = person("coordinator", may_create_studies=True)
    study = services.create_study(coordinator, name)
    members = [
        study.memberships.create(user=person(role), role=role).user
        for role in ("steward", "reviewer", "reviewer", "investigator")
    ]
    return Team(study, coordinator, *members)


def work_off():
    """Do every queued job, as a worker would."""
    while job := Job.objects.filter(state=Job.State.QUEUED).first():
        worker.execute(job.id)
