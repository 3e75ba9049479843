from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models


class User(AbstractBaseUser):
    email = models.EmailField(unique=True)
    name = models.CharField(max_length=150, blank=True)
    is_active = models.BooleanField(default=True)
    is_superuser = models.BooleanField(default=False, help_text="Manages accounts. It gives no right in any study.")
    may_create_studies = models.BooleanField(default=False)

    USERNAME_FIELD = "email"
    objects: BaseUserManager["User"] = BaseUserManager()

    def __str__(self) -> str:
        return self.name or self.email
