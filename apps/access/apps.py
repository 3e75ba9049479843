from django.apps import AppConfig

from apps.releases.signals import release_moved
from apps.studies.signals import member_removed, study_created


class AccessConfig(AppConfig):
    name = "apps.access"

    def ready(self) -> None:
        from apps.access import notices, services

        study_created.connect(services.add_first_agreement)
        member_removed.connect(services.revoke_with_membership)
        release_moved.connect(notices.announce)
