import pytest
from django.core.management import call_command


@pytest.mark.django_db
def test_every_change_to_a_model_has_its_migration():
    call_command("makemigrations", "--check", "--dry-run")
