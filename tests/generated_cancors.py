"""A made-up study with the shape of CanCORS: four instruments, nested skips in half of all cells, and non-response."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import tomli_w

INSTRUMENTS = {"full": 0.57, "brief": 0.14, "surrogate_live": 0.11, "surrogate_deceased": 0.18}
# The sections that each shorter instrument lacks.
LACKS = {"brief": range(4, 12), "surrogate_live": range(3, 12, 4), "surrogate_deceased": (7,)}
SECTIONS = 12
SCALE = ("never", "rarely", "sometimes", "often", "always")
# A block of questions: each one's kind, and the position of its gate in the block.
BLOCK = (
    ("gate", None),
    ("scale", 0),
    ("count", 0),
    ("gate", 0),
    ("number", 3),
    ("choice", 3),
    ("score", None),
    ("amount", 0),
    ("yes_no", 0),
    ("onset", 0),
)


@dataclass(frozen=True)
class Study:
    frame: pd.DataFrame
    truth: pd.DataFrame
    """The answers before non-response and the shorter instruments hid some."""
    plan: dict

    def csv(self):
        return self.frame.to_csv(index=False, float_format="%.10g").encode()

    def toml(self):
        return tomli_w.dumps(self.plan).encode()


def generated_cancors(people=10_000, variables=535, seed=2014):
    """`variables` counts every column, and is at least 12."""
    rng = np.random.default_rng(seed)
    truth, entries, frailty = _core(people, rng)
    frame, rules = dict(truth), []
    instrument = truth["instrument"]
    for name in ("race", "education", "marital_status", "stage", "discussed_hospice", "quality_of_life"):
        frame[name] = truth[name].mask(rng.random(people) < 0.02 + 0.04 * (truth["age"] > 75))
    factors = 0.5 * frailty + 0.85 * rng.normal(size=(SECTIONS, people))
    names = []
    for number in range(variables - len(truth)):
        block, position = divmod(number, len(BLOCK))
        (kind, gate), section = BLOCK[position], block % SECTIONS
        name = f"s{section + 1:02}_{block // SECTIONS + 1}{chr(ord('a') + position)}_{kind}"
        names.append(name)
        values, entry = _question(kind, 0.6 * factors[section] + 0.8 * rng.normal(size=people), truth["age"])
        entry |= {"role": "sensitive" if section % 2 else "clinical", "section": f"Section {section + 1}"}
        hidden = rng.random(people) < rng.exponential(0.02) * np.where(truth["age"] > 75, 1.8, 0.8)
        if gate is not None:
            gate = names[number - position + gate]
            entry["asked_when"] = f"{gate} == 'yes'"
            values = values.where(truth[gate] == "yes")
            hidden |= frame[gate].isna()
        if lacking := [form for form, sections in LACKS.items() if section in sections]:
            entry["not_on"] = lacking
            hidden |= instrument.isin(lacking)
        if kind == "onset":
            rules.append(f"{name} <= age")
        truth[name], frame[name], entries[name] = values, values.mask(hidden), entry
    plan = {
        "rules": rules,
        "variables": entries,
        "design": {"instrument": "instrument"},
        "impute": {"m": 5, "within": ["cancer"]},
        "synthesize": {},
        "analyses": [
            {
                "name": "Hospice discussion",
                "model": "logistic",
                "outcome": "discussed_hospice",
                "event": "yes",
                "predictors": ["age", "sex", "race", "stage"],
            },
            {"name": "Quality of life by stage", "model": "mean", "outcome": "quality_of_life", "by": "stage"},
        ],
        "policy": {"intruders": {"set1": ["age", "sex", "marital_status", "race"]}},
    }
    return Study(pd.DataFrame(frame), pd.DataFrame(truth), plan)


def _core(people, rng):
    frailty = rng.normal(size=people)

    def by_frailty(levels, shares, loading):
        ranks = (loading * frailty + rng.normal(size=people)).argsort().argsort() / people
        return np.array(levels)[np.searchsorted(np.cumsum(shares)[:-1], ranks)]

    stages, races = ["I", "II", "III", "IV"], ["White", "Black", "Hispanic", "Asian", "Other"]
    schooling = ["college", "some college", "high school", "less"]
    columns = {
        "id": np.arange(1, people + 1),
        "instrument": by_frailty(list(INSTRUMENTS), list(INSTRUMENTS.values()), 0.6),
        "cancer": by_frailty(["colorectal", "lung"], [0.5, 0.5], 0.4),
        "site": rng.choice(list("ABCDEFG"), people),
        "age": (66 + 4 * frailty + 10 * rng.normal(size=people)).clip(21, 90).round(),
        "sex": rng.choice(["female", "male"], people),
        "race": by_frailty(races, [0.7, 0.12, 0.07, 0.06, 0.05], 0.15),
        "education": by_frailty(schooling, [0.25, 0.28, 0.3, 0.17], 0.3),
        "marital_status": by_frailty(["married", "single", "divorced", "widowed"], [0.6, 0.07, 0.15, 0.18], 0.3),
        "stage": by_frailty(stages, [0.25, 0.18, 0.3, 0.27], 0.8),
        "discussed_hospice": by_frailty(["no", "yes"], [0.7, 0.3], 0.9),
        "quality_of_life": (72 - 9 * frailty + 12 * rng.normal(size=people)).clip(0, 100).round(),
    }
    entries = {name: {"role": "clinical", "section": "Core"} for name in columns if name != "instrument"}
    for name in ("age", "sex", "race", "education", "marital_status"):
        entries[name]["role"] = "quasi"
    entries["id"]["role"] = "direct"
    entries["race"]["levels"] = races
    entries["stage"] |= {"type": "ordinal", "levels": stages}
    entries["quality_of_life"] |= {"min": 0, "max": 100}
    return {name: pd.Series(values) for name, values in columns.items()}, entries, frailty


def _question(kind, latent, age):
    def cut(levels, edges):
        return pd.Series(np.array(levels)[np.searchsorted(edges, latent)])

    match kind:
        case "gate" | "yes_no":
            return cut(["no", "yes"], [0.27 if kind == "gate" else 0.0]), {}
        case "scale":
            return cut(SCALE, [-0.7, 0, 0.6, 1.3]), {"type": "ordinal", "levels": list(SCALE)}
        case "choice":
            return cut(["home", "clinic", "hospital", "other"], [-0.3, 0.5, 1.4]), {}
        case "count":
            return pd.Series(np.floor(np.exp(0.8 + 0.6 * latent))), {"min": 0}
        case "amount":
            return pd.Series(np.where(latent < 0.2, 0, np.exp(4 + latent)).round()), {"min": 0}
        case "onset":
            return (age - np.exp(1.5 + 0.7 * latent)).clip(lower=1).round(), {"min": 0}
        case _:
            return pd.Series((50 + 10 * latent).round(1)), {}
