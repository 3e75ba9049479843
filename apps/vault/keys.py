"""The vault's keys. The first seals, and all can unseal. A column of sealed secrets is named `sealed_*`."""

from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from django.apps import apps
from django.db import transaction
from django.db.models import Model

from apps.vault.models import StoredFile
from apps.vault.services import VaultError, seal, unseal

_FACTOR_SECRETS = ("secret", "seed")


class SealedSecondFactors(DefaultMFAAdapter):
    """A copy of the database alone gives nobody's sign-in codes."""

    def encrypt(self, text: str) -> str:
        return seal(text.encode())

    def decrypt(self, encrypted_text: str) -> str:
        return unseal(encrypted_text).decode()


def sealed_columns() -> list[tuple[type[Model], str]]:
    fields = [(model, field.name) for model in apps.get_models() for field in model._meta.fields]
    return [(model, name) for model, name in fields if name.startswith("sealed_")]


def check_keys() -> None:
    """A process with the wrong keys must not start, or it would store files that the others cannot open."""
    sealed = list(StoredFile.objects.exclude(sealed_key="").values_list("sealed_key", flat=True)[:5])
    sealed += [each.data["secret"] for each in Authenticator.objects.filter(type=Authenticator.Type.TOTP)[:5]]
    try:
        for secret in sealed:
            unseal(secret)
    except VaultError:
        raise VaultError(
            "The vault keys are not the ones that this portal's data was encrypted with. "
            "Put the right ones back in SDCPORTAL_VAULT_KEYS, or in the file vault.key."
        ) from None


@transaction.atomic
def rotate() -> int:
    """Seal everything again under the first key, after which the others can go. Returns the number of secrets."""
    count = 0
    for model, column in sealed_columns():
        rows = model._base_manager.exclude(**{column: ""})
        for pk, sealed in rows.values_list("pk", column):
            count += rows.filter(pk=pk).update(**{column: seal(unseal(sealed))})
    for factor in Authenticator.objects.select_for_update():
        factor.data |= {name: seal(unseal(factor.data[name])) for name in _FACTOR_SECRETS if name in factor.data}
        factor.save(update_fields=["data"])
        count += 1
    return count
