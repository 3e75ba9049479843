"""Where the portal's own files lie."""

import os
from importlib.util import find_spec
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries these folders inside the package; a checkout has them beside it.
_ASSETS = _PACKAGE if (_PACKAGE / "static").is_dir() else _PACKAGE.parent

STATIC = _ASSETS / "static"
TEMPLATES = _ASSETS / "templates"


def home() -> Path:
    """The private folder for the embedded database, queue, keys and files."""
    return Path(os.environ.get("SDCPORTAL_HOME") or Path.home() / ".sdcportal").expanduser().resolve()


def package_folder(name: str) -> Path:
    """The folder of an installed package, found without the cost of importing it."""
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(name)
    return Path(spec.origin).parent


def plotly_scripts() -> Path:
    return package_folder("plotly") / "package_data"
