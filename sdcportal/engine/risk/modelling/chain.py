"""Each key given the keys before it, so that the keys' chances multiply to a joint one.

Keys go together, as age and widowhood do. A sum over separate models would count a column that tells both twice, and
miss what one key says of how to read another.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from sdcportal.engine.core import FloatArray
from sdcportal.engine.risk.modelling.key_model import MAX_CHAINED_LABELS, KeyModel

MAX_EARLIER_COLUMNS = 80
MAX_STEPS = 30
PRECISION = 60.0
# The prior's spread for a number's classes beside its trend, and for an earlier key beside its error.
CLASS_SCALE, OWN_SCALE = 0.4, 0.6


@dataclass(frozen=True)
class ChainLink:
    """A tilt of one key's log chances. Each part is as (earlier keys' responses, values)."""

    by_person: FloatArray
    """From the person's earlier keys."""
    by_record: FloatArray
    """From what the record leads one to expect of those keys."""
    offsets: FloatArray
    power: float
    """Of the chances that the record alone gives."""


def fit_chain(models: Sequence[KeyModel]) -> list[ChainLink]:
    """A link for each model but the first. They must all have learnt from the same copies."""
    links: list[ChainLink] = []
    known, expected = np.empty((2, len(models[0].labels[:MAX_CHAINED_LABELS]), 0), dtype=np.float32)
    for model in models:
        chances = model.held_out_chances
        if known.size:
            links.append(_fit_link(model, chances, known, expected))
        responses = model.scale.responses
        known = with_responses(known, responses[model.labels[:MAX_CHAINED_LABELS]])
        expected = with_responses(expected, chances @ responses)
    return links


def with_responses(earlier: FloatArray, responses: FloatArray) -> FloatArray:
    return np.hstack([earlier, responses])[:, -MAX_EARLIER_COLUMNS:]


def _fit_link(model: KeyModel, chances: FloatArray, known: FloatArray, expected: FloatArray) -> ChainLink:
    """A conditional logit. Its prior favours the earlier keys' errors over the keys themselves, and smooth tilts."""
    scale, labels, rows = model.scale, model.labels[:MAX_CHAINED_LABELS], np.arange(len(known))
    basis = scale.responses.copy()
    if scale.amounts is not None:
        basis[:, 1 : scale.classes[-2] + 3] *= CLASS_SCALE
    x = np.column_stack([known - expected, OWN_SCALE * known, np.ones(len(known))]).astype(np.float32)
    logs = np.log(chances.T, order="C")
    ratios = logs - np.log(scale.margin, dtype=np.float32)[:, None]
    # In these units the curvature is about 1 in every direction, so a few steps are enough.
    variances, axes = np.linalg.eigh((x.T @ x).astype(float))
    spreads, turns = np.linalg.eigh(basis.T * scale.margin @ basis)
    units = 1 / np.sqrt(np.outer(spreads, variances).clip(0) / 2 + PRECISION)
    x, basis, unit = x @ axes.astype(np.float32), basis @ turns.astype(np.float32), 1 / np.sqrt(len(x) / 2)

    def loss(parameters: FloatArray) -> tuple[float, FloatArray]:
        slopes, extra = parameters[1:].reshape(units.shape) * units, parameters[0] * unit
        scores = basis @ (slopes.astype(np.float32) @ x.T) + logs + np.float32(extra) * ratios
        scores -= scores.max(axis=0)
        odds = np.exp(np.maximum(scores, -50))
        totals = odds.sum(axis=0)
        value = (np.log(totals) - scores[labels, rows]).sum(dtype=float) + PRECISION * (
            (slopes**2).sum() + extra**2
        ) / 2
        odds /= totals
        odds[labels, rows] -= 1
        gradient = (basis.T @ odds @ x + PRECISION * slopes) * units
        return value, np.append((np.vdot(odds, ratios) + PRECISION * extra) * unit, gradient)

    options = {"maxiter": MAX_STEPS, "ftol": 1e-4}
    found = minimize(loss, np.zeros(1 + units.size), jac=True, method="L-BFGS-B", options=options).x
    tilts, extra = (axes @ (found[1:].reshape(units.shape) * units).T @ basis.T).astype(np.float32), found[0] * unit
    errors, own = np.split(tilts[:-1], 2)
    offsets = (tilts[-1] - extra * np.log(scale.margin)).astype(np.float32)
    return ChainLink(errors + OWN_SCALE * own, -errors, offsets, float(1 + extra))
