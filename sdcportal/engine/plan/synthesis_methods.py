"""The registry of synthesis methods. Other code asks a method for its words and traits, and never tests its name.

Plans and pages read this, so an entry only names the functions that do the work. They are imported when a run starts.
"""

from dataclasses import dataclass
from typing import Annotated

from sdcportal.engine.core import registered_in


@dataclass(frozen=True)
class SynthesisMethod:
    name: str
    """As a plan spells it."""
    label: str
    description: str
    """What it does, for the recipe form, the evidence and the release's README."""
    fit: str
    """The function that fits a model for each variable, as "module:function"."""
    calibrate: str = ""
    """The function that picks each file's values among several draws. Without one, the first draw stands."""
    settings: tuple[str, ...] = ()
    """The keys of `[synthesize]` that it reads, beyond those that all methods share."""
    blanks: bool = False
    """Whether it removes values instead of drawing new ones."""
    advice: str = ""
    """Helps a steward to choose."""
    uncongeniality: str = ""
    """Why it may lose a declared interaction or subgroup effect. If empty, plans get no such warning."""

    @property
    def calibrated(self) -> bool:
        return bool(self.calibrate)


CALIBRATED = SynthesisMethod(
    name="calibrated",
    label="Calibrated synthesis",
    description="Uses boosted trees fitted to other people’s records, and calibrates the draws to keep the main "
    "associations.",
    fit="sdcportal.engine.synthesize.methods.calibrated.boosted:fit_boosted",
    calibrate="sdcportal.engine.synthesize.methods.calibrated.calibration:calibrate",
    settings=("strength",),
    advice="Keeps declared and undeclared analyses best, at low risk.",
)
LOGIT = SynthesisMethod(
    name="logit",
    label="Logit synthesis",
    description="Draws from regressions with main effects only.",
    fit="sdcportal.engine.synthesize.methods.logit:fit_main_effects",
    settings=("forced",),
    advice="The CanCORS method. Very low risk, but it can lose effects in subgroups.",
    uncongeniality="Logit models only main effects across all records, so it would erase or distort that.",
)
CART = SynthesisMethod(
    name="cart",
    label="CART synthesis",
    description="Draws from classification and regression trees.",
    fit="sdcportal.engine.synthesize.methods.cart:fit_cart",
    settings=("min_leaf",),
    advice="Finds interactions, but stays closer to real records.",
    uncongeniality="CART keeps that only if its trees happen to split on it.",
)
DPMPM = SynthesisMethod(
    name="dpmpm",
    label="Latent-class synthesis",
    description="Draws from a mixture of multinomial distributions (DPMPM).",
    fit="sdcportal.engine.synthesize.methods.dpmpm.model:fit_dpmpm",
    advice="New York City’s method, for categorical surveys.",
    uncongeniality="The latent class model keeps that only if its classes happen to follow it.",
)
SUPPRESS = SynthesisMethod(
    name="suppress",
    label="Suppression",
    description="Blanks the values instead of replacing them.",
    fit="sdcportal.engine.synthesize.methods.suppress:fit_suppress",
    blanks=True,
)

METHODS = {method.name: method for method in (CALIBRATED, LOGIT, CART, DPMPM, SUPPRESS)}
MethodName = Annotated[str, registered_in(METHODS)]

HIGH_RISK_TRIALS = (DPMPM, CART, CALIBRATED, SUPPRESS)
"""The methods that the high-risk evidence compares. They share one random stream, so the order moves its figures."""
