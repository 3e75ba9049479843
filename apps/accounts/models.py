from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils import timezone


class Users(BaseUserManager["User"]):
    def create_superuser(self, email: str, password: str | None = None) -> "User":
        """For Django's `createsuperuser`."""
        from apps.accounts.services import create_administrator

        user = create_administrator(email)
        user.set_password(password)
        user.save()
        return user


class User(AbstractBaseUser):
    email = models.EmailField(unique=True)
    name = models.CharField(max_length=150, blank=True)
    is_active = models.BooleanField(default=True)
    is_superuser = models.BooleanField(default=False, help_text="Manages accounts. It gives no right in any study.")
    may_create_studies = models.BooleanField(default=False)
    invitation_hash = models.CharField(max_length=64, blank=True)
    invited_at = models.DateTimeField(null=True)

    USERNAME_FIELD = "email"
    objects = Users()

    def __str__(self) -> str:
        return self.name or self.email

    @property
    def invited(self) -> bool:
        """Nobody has taken up the account yet."""
        return self.last_login is None and not self.has_usable_password()


class Mail(models.Model):
    """An e-mail that has not gone out yet. It is written in its act's transaction, so an outage cannot lose it."""

    to = models.EmailField()
    subject = models.TextField()
    body = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)
    due_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.subject


class CacheEntry(models.Model):
    key = models.TextField(primary_key=True)
    value = models.JSONField()
    expires = models.FloatField()

    def __str__(self) -> str:
        return self.key
