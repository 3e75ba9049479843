"""Simulated census tracts, for the demo and the tests. No such place exists, and no figure comes from the census."""

import numpy as np
import pandas as pd
from scipy.special import expit

LABEL = "Simulated tracts, not census data"
# The Census Bureau has given these codes to no state.
STATES = ("03", "07", "14", "43", "52")
FEATURES = (
    "fraction_assisted_income",
    "fraction_high_school_edu",
    "median_income",
    "fraction_no_health_ins",
    "fraction_poverty",
    "fraction_vacant_housing",
)
TRACTS_PER_COUNTY = 40
COUNTIES_PER_ZIP3 = 2


def simulated_tracts(count: int = 1200, states: int = 3, seed: int = 0) -> pd.DataFrame:
    """A tract table with the oddities of a real one: some tracts lack an income, and some have no people."""
    rng = np.random.default_rng(seed)
    position = np.arange(count)
    state = position * states // count
    county = (position - np.searchsorted(state, state)) // TRACTS_PER_COUNTY
    place = np.unique(state * 1000 + county, return_inverse=True)[1]
    hardship = 0.5 * rng.normal(size=place.max() + 1)[place] + 0.85 * rng.normal(size=count)

    def feature(centre: float, slope: float, noise: float) -> np.ndarray:
        return centre + slope * hardship + noise * rng.standard_t(8, size=count)

    values = (
        expit(feature(-2.0, 0.9, 0.35)),
        expit(feature(2.1, -0.8, 0.4)),
        np.exp(feature(10.9, -0.4, 0.15)).round(),
        expit(feature(-2.1, 0.55, 0.4)),
        expit(feature(-1.9, 0.85, 0.3)),
        expit(feature(-2.3, 0.3, 0.7)),
    )
    table = pd.DataFrame(
        {
            "tract": [f"{STATES[s]}{c + 1:03d}{t + 1:06d}" for s, c, t in zip(state, county, position, strict=True)],
            "population": rng.gamma(5, 850, count).astype(int),
            "zip3": [f"{200 * s + c // COUNTIES_PER_ZIP3:03d}" for s, c in zip(state, county, strict=True)],
            **{name: column.round(4) for name, column in zip(FEATURES, values, strict=True)},
            "source": LABEL,
        }
    )
    table.loc[rng.random(count) < 0.007, "median_income"] = np.nan
    table.loc[rng.random(count) < 0.007, ["population", *FEATURES]] = [0] + [np.nan] * len(FEATURES)
    return table


def simulated_homes(tracts: pd.DataFrame, count: int, seed: int = 0) -> list[str]:
    """The tracts of `count` people drawn at random from the population."""
    share = tracts["population"] / tracts["population"].sum()
    return np.random.default_rng(seed).choice(tracts["tract"].to_numpy(), count, p=share).tolist()
