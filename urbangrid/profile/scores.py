"""Predictions with their conformal intervals, and the table that scores each method."""

from math import ceil

import numpy as np
import pandas as pd

from urbangrid import metrics
from urbangrid.geodesy import Floats
from urbangrid.profile.scale import TOP_SCORE, RankScale
from urbangrid.profile.splitting import TEST, UNSEEN, VALIDATION

COLLABORATION = "collaboration"
WEIGHTED_BLEND = "agent_blender_weighted"
COVERAGE_PERCENT = 90


def conformal_margin(labels: pd.DataFrame, predictions: Floats) -> float:
    """Split conformal, on the validation regions. With under nine of them, only the whole scale will do."""
    errors = np.sort((labels["label"] - predictions)[labels["split"] == VALIDATION].abs().dropna())
    rank = ceil((len(errors) + 1) * COVERAGE_PERCENT / 100)
    return float(errors[rank - 1]) if rank <= len(errors) else TOP_SCORE


def with_intervals(predictions: Floats, margin: float, scale: RankScale) -> dict[str, Floats]:
    """Scores and their bounds, and the same three in the indicator's unit."""
    lower, upper = (predictions - margin).clip(min=0), (predictions + margin).clip(max=TOP_SCORE)
    scores = {"prediction": predictions, "lower": lower, "upper": upper}
    return scores | {f"{name}_value": scale.value(column) for name, column in scores.items()}


def score_table(predictions: pd.DataFrame) -> pd.DataFrame:
    """R² and Spearman's rho with 95 % intervals over blocks. A method is scored where it gave an answer."""
    held_out = predictions[predictions["split"].isin([TEST, UNSEEN])].dropna(subset="label")
    rows = []
    for (indicator, split, method), group in held_out.groupby(["indicator", "split", "method"], sort=False):
        answered = group.dropna(subset="prediction")
        row = {"indicator": indicator, "split": split, "method": method}
        row |= {"regions": len(answered), "unanswered": len(group) - len(answered)}
        for name, metric in (("r2", metrics.r2), ("spearman", metrics.spearman)):
            found = metrics.interval(metric, answered["label"], answered["prediction"], answered["block"])
            row |= dict(zip((name, f"{name}_low", f"{name}_high"), found, strict=True))
        row["coverage"] = answered["label"].between(answered["lower"], answered["upper"]).mean()
        rows.append(row | {"synthetic": bool(group["synthetic"].any())})
    if not rows:
        return pd.DataFrame(columns=["indicator", "split", "method", "regions", "r2"])
    order = ["indicator", "split", "r2"]
    return pd.DataFrame(rows).sort_values(order, ascending=[True, True, False], ignore_index=True)
