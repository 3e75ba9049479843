"""A study of several tables comes back whole from a backup."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from django.conf import settings

from apps.operations.backups import back_up
from apps.runs.recipe import save_recipe
from apps.runs.selectors import archive_of
from tests.apps.codebooks.test_links import PEOPLE, VISITS, LinkingSteward
from tests.apps.factories import finished_run
from tests.services.site import ROOT

RESTORE = """
import hashlib
from pathlib import Path
from apps.audit import chain
from apps.operations.backups import restore
from apps.runs.inputs import assembly_of, table_of
from apps.runs.models import Run
from apps.runs.selectors import archive_of
from django.core.management import call_command
from sdcportal.engine.tables.upload import further_tables

call_command("migrate", verbosity=0)
restore(Path({backup!r}))
run = Run.objects.get()
print(hashlib.sha256(archive_of(run)).hexdigest(), run.plan.tables["visits"].time, bool(chain.verify()))
print(further_tables(table_of(run))["visits"]["sbp"].values.sum())
print(len(assembly_of(run).upload_rows()["tables/visits/"]))
"""


def test_a_linked_study_is_restored_with_its_tables_links_and_files(team, tmp_path):
    steward = LinkingSteward(team)
    steward.send(people=PEOPLE, visits=VISITS)
    steward.confirm_links()
    steward.classify_all()
    save_recipe(team.steward, team.study, "Unprotected.", impute=None, synthesize=None)
    digest = hashlib.sha256(archive_of(finished_run(team))).hexdigest()
    back_up(backup := tmp_path / "backup.tar")

    (home := tmp_path / "home").mkdir()
    shutil.copy(Path(settings.HOME, "vault.key"), home)
    environment = os.environ | {"SDCPORTAL_HOME": str(home), "DJANGO_SETTINGS_MODULE": "sdcportal.settings"}
    command = [sys.executable, "-m", "django", "shell", "-v0", "--command", RESTORE.format(backup=str(backup))]
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.split() == [digest, "visit", "True", str(VISITS.sbp.sum()), str(len(VISITS))], done.stderr
