from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "apps.accounts"

    def ready(self) -> None:
        from allauth.mfa import signals

        from apps.accounts.middleware import forget_second_factor, note_second_factor

        signals.authenticator_added.connect(note_second_factor)
        signals.authenticator_used.connect(note_second_factor)
        signals.authenticator_removed.connect(forget_second_factor)
