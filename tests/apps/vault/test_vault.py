import errno
import uuid
from datetime import timedelta
from pathlib import Path

import pytest
from cryptography.fernet import Fernet
from django.core.files.storage import default_storage
from django.utils import timezone

from apps.jobs import services as jobs
from apps.vault import services as vault
from apps.vault.models import StoredFile

pytestmark = pytest.mark.django_db

CONTENT = b"name,diagnosis\nA patient,a secret\n" * 3


@pytest.fixture
def file(monkeypatch):
    monkeypatch.setattr(vault, "PIECE_BYTES", 32)
    return vault.store(uuid.uuid4(), CONTENT)


def test_a_file_is_unreadable_on_disk_and_whole_when_read(file):
    assert b"secret" not in Path(default_storage.path(file.path)).read_bytes()
    assert vault.read(file) == CONTENT


@pytest.mark.parametrize(
    "damage",
    [lambda stored: stored[:96], lambda stored: stored[48:96] + stored[:48] + stored[96:], lambda stored: stored[::-1]],
    ids=["cut short", "pieces swapped", "garbled"],
)
def test_damage_is_noticed(file, damage):
    path = Path(default_storage.path(file.path))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(vault.VaultError, match="damaged"):
        vault.read(file)


def test_a_wrong_key_is_named(file, settings):
    settings.VAULT_KEYS = [Fernet.generate_key()]
    with pytest.raises(vault.VaultError, match="key"):
        vault.read(file)


def test_the_sweep_takes_only_old_files_that_nothing_points_at(file):
    claimed = vault.store(file.study_id, b"claimed")
    jobs.start(file.study_id, [jobs.Step("Step", "unused")]).jobs.update(output=claimed)
    StoredFile.objects.update(kept_until=timezone.now() - timedelta(days=1))
    recent = vault.store(file.study_id, b"recent")
    vault.sweep()
    assert set(StoredFile.objects.all()) == {claimed, recent}
    assert not default_storage.exists(file.path)


def test_a_full_disk_leaves_nothing_half_written(monkeypatch):
    def fill_up(file, chunk_size=None):
        yield b"half"
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(vault.File, "chunks", fill_up)
    study_id = uuid.uuid4()
    with pytest.raises(vault.VaultError, match="No space left"):
        vault.store(study_id, CONTENT)
    assert (StoredFile.objects.count(), default_storage.listdir(str(study_id))[1]) == (0, [])
