from django.apps import AppConfig

from apps.studies.signals import policy_changed


class ReleasesConfig(AppConfig):
    name = "apps.releases"

    def ready(self) -> None:
        from apps.releases.services import follow_policy

        policy_changed.connect(follow_policy)
