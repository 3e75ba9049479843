"""Reference data beside the checkout. Read it only inside tests that carry the `reference` marker."""

import json
from pathlib import Path

import pandas as pd

SHARED = Path(__file__).resolve().parents[2] / "shared"


def reference_json(name):
    return json.loads((SHARED / "reference" / f"{name}.json").read_text())


def shared_frame(path):
    return pd.read_csv(SHARED / path, keep_default_na=False, na_values=[""])
