from django.apps import AppConfig

from apps.accounts.signals import account_closed


class StudiesConfig(AppConfig):
    name = "apps.studies"

    def ready(self) -> None:
        from apps.studies.services import end_roles

        account_closed.connect(end_roles)
