from functools import cached_property

from django.db import models
from django.urls import reverse

from apps.accounts.models import User
from apps.datasets.models import DatasetVersion
from apps.jobs.models import Batch
from apps.studies.models import Study
from apps.vault.models import StoredFile
from sdcportal.engine.plan.plan import Plan


class Run(models.Model):
    """A dataset version, a frozen plan and a secret seed, and what they gave. The results are written once."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="runs")
    number = models.PositiveIntegerField()
    version = models.ForeignKey(DatasetVersion, models.PROTECT, related_name="runs")
    tracts = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    plan_json = models.TextField()
    sealed_seed = models.TextField()
    earlier = models.ManyToManyField("self", symmetrical=False, related_name="+", help_text="Already published runs.")
    started_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    contributors = models.ManyToManyField(User, related_name="+")
    batch = models.OneToOneField(Batch, models.PROTECT, related_name="run")

    candidate = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    candidate_hash = models.CharField(max_length=64, blank=True)
    evidence = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    evidence_hash = models.CharField(max_length=64, blank=True)
    assembly = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    riskiest = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    partition = models.ForeignKey(StoredFile, models.PROTECT, null=True, related_name="+")
    published = models.BooleanField(default=False, help_text="Its files are out, even if they were recalled since.")

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="runs_are_numbered")]

    def __str__(self) -> str:
        return f"run {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.study_id, self.number])

    @cached_property
    def plan(self) -> Plan:
        return Plan.model_validate_json(self.plan_json)


class Chain(models.Model):
    """One finished imputation, kept so that a run which changes only the synthesis need not repeat it."""

    version = models.ForeignKey(DatasetVersion, models.PROTECT, related_name="+")
    inputs_hash = models.CharField(max_length=64)
    index = models.PositiveIntegerField()
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "inputs_hash", "index"], name="each_chain_once")]

    def __str__(self) -> str:
        return f"chain {self.index + 1}"
