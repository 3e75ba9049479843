"""Each method of synthesis: its name, and what it does."""

from sdcportal.engine.plan.synthesis import Method

METHOD_WORDS: dict[Method, tuple[str, str]] = {
    "calibrated": ("Calibrated", "Draws from models that never saw the record, picked so that analyses agree."),
    "logit": ("Logit", "Draws from regressions with main effects only."),
    "cart": ("CART", "Values lent by similar records, found with decision trees."),
    "dpmpm": ("Latent classes", "Draws from each record's class of similar records."),
    "suppress": ("Suppression", "Values are blanked, not drawn."),
}
