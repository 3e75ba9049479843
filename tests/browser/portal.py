"""A real portal, with real workers, and a browser signed in to it."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from playwright.sync_api import Error, sync_playwright

PASSWORD = "a long test password"
# An app's code works once in half a minute, and the tests sign in more often than that.
RECOVERY_CODES = [f"{number:08}" for number in range(200)]


@dataclass
class Portal:
    address: str
    log: Path
    environment: dict
    codes: Iterator = field(default_factory=lambda: iter(RECOVERY_CODES))

    def shell(self, code):
        """Run Python against the portal's own database, for set-up that is not what a test is about."""
        command = [sys.executable, "-m", "django", "shell", "--verbosity=0", "--command", code]
        root = Path(__file__).parents[2]
        return subprocess.run(
            command, env=self.environment, cwd=root, check=True, stdout=subprocess.PIPE, text=True
        ).stdout


@contextmanager
def running_portal(folder, command="serve"):
    environment = os.environ | {"SDCPORTAL_HOME": str(folder / "home"), "DJANGO_SETTINGS_MODULE": "sdcportal.settings"}
    log = folder / "portal.log"
    arguments = [sys.executable, "-m", "sdcportal.cli.main", command, "--port", "0"]
    with log.open("w") as output, subprocess.Popen(arguments, env=environment, stdout=output, stderr=output) as server:
        try:
            while not (address := re.search(r"http://127\.0\.0\.1:\d+", log.read_text())):
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            yield Portal(address[0], log, environment)
        finally:
            server.terminate()


@contextmanager
def running_chromium():
    # The headless shell draws no toolbar for each new window, which saves much of the tests' time.
    names = (os.environ.get("CHROMIUM", "chromium-headless-shell"), "chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=next(filter(None, map(shutil.which, names)), None))
        except Error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
        yield chromium
        chromium.close()


def make_accounts(names):
    """Runs inside the portal's shell."""
    from allauth.mfa.utils import encrypt
    from django.contrib.auth.hashers import make_password

    from tests.apps.people import person

    password, codes = make_password(PASSWORD), [encrypt(code) for code in RECOVERY_CODES]
    for name in names:
        user = person(password=password, may_create_studies=name == "coordinator")
        user.email = f"{name}@example.org"
        user.save()
        user.authenticator_set.filter(type="recovery_codes").update(data={"migrated_codes": codes})


def sign_in(page, address, email, password=PASSWORD, code=None):
    """The demo asks for no code."""
    page.goto(address)
    page.get_by_label("Email").fill(email)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    if code:
        page.get_by_label("Code").fill(code)
        page.get_by_role("button", name="Continue").click()
    page.get_by_role("navigation", name="Account").wait_for()


def demo_passwords(demo):
    """What the demo printed for each account, once its studies are ready."""
    while "The sample studies are ready" not in (printed := demo.log.read_text()):
        assert "could not be prepared" not in printed, printed
        assert "Traceback" not in printed, printed
        time.sleep(0.5)
    return dict(re.findall(r"(\w+)@example\.org\s+(\S+)", printed))
