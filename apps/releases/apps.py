from django.apps import AppConfig

from apps.studies.signals import policy_changed, role_ended


class ReleasesConfig(AppConfig):
    name = "apps.releases"

    def ready(self) -> None:
        from apps.releases.services import follow_policy, follow_team

        policy_changed.connect(follow_policy)
        role_ended.connect(follow_team)
