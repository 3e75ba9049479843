"""The private folders and generated keys of the embedded set-up."""

import base64
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def remember_address(home: Path, address: str) -> None:
    (home / "address").write_text(address)


def last_address(home: Path) -> str:
    """Where the portal was last served, for the links that other commands print."""
    return (home / "address").read_text() if (home / "address").exists() else "http://127.0.0.1:8000"


def stored_secret(path: Path) -> str:
    """A key that is made on first use. Linking a finished file means that two starting processes agree on it."""
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(base64.urlsafe_b64encode(secrets.token_bytes(32)))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()
