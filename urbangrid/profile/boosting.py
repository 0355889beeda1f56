"""Gradient boosting on clues, fold by fold, so that no region is judged by a model that saw its label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import Ridge

from urbangrid.geodesy import Floats
from urbangrid.profile.clues import Clues
from urbangrid.profile.panel import Mask
from urbangrid.profile.scale import TOP_SCORE
from urbangrid.profile.splitting import NO_FOLD

FEWEST_EXAMPLES = 10


@dataclass
class Estimates:
    prediction: Floats
    expected_error: Floats
    effects: dict[str, Floats]
    """By origin, how far its clues moved the prediction from what typical ones would give."""

    @property
    def confidence(self) -> Floats:
        return np.exp(-self.expected_error.clip(min=0) / 2)


def can_learn(labels: Floats, folds: NDArray[np.int64]) -> bool:
    known = folds[(folds != NO_FOLD) & np.isfinite(labels)]
    return len(known) >= FEWEST_EXAMPLES and len(set(known)) >= 3


def cross_fit(
    clues: Sequence[Clues], labels: Floats, folds: NDArray[np.int64], *, explain: bool = True
) -> Estimates:
    """A region of a fold gets the model that left its fold out; any other, the mean of all those models."""
    known = (folds != NO_FOLD) & np.isfinite(labels)
    figures = pd.DataFrame(
        [
            {(origin, name): x for origin, found in c.figures.items() for name, x in found.items()}
            for c in clues
        ]
    )
    figures = figures[sorted(figures.columns[figures[known].notna().any()])]
    spoken = sorted({origin for row in np.flatnonzero(known).tolist() for origin in clues[row].words})
    words = [_word_counts([c.words.get(origin, "") for c in clues], known) for origin in spoken]
    origins = np.array([*(origin for origin, _ in figures.columns), *spoken])
    explained = sorted(set(origins.tolist())) if explain else []
    totals, votes = np.zeros((2 + len(explained), len(clues))), np.zeros(len(clues))
    for fold in np.unique(folds[known]):
        learning = known & (folds != fold)
        asked = (folds == fold) | ~np.isin(folds, folds[known])
        scores = [_word_score(counts, labels, folds, learning) for counts in words]
        features = np.column_stack([figures.to_numpy(float), *scores])
        usable = np.isfinite(features[learning]).any(axis=0)
        seen, new = features[learning][:, usable], features[asked][:, usable]
        model = _trees(len(seen), rounds=80).fit(seen, labels[learning])
        predicted = model.predict(new)
        totals[0, asked] += predicted
        votes[asked] += 1
        if not explain:
            continue
        fitted = model.predict(seen)
        spread = _trees(len(seen), rounds=20).fit(np.c_[seen, fitted], np.abs(fitted - labels[learning]))
        totals[1, asked] += spread.predict(np.c_[new, predicted])
        for index, origin in enumerate(explained, 2):
            typical = np.where(origins[usable] == origin, np.nanmedian(seen, axis=0), new)
            totals[index, asked] += predicted - model.predict(typical)
    prediction, error, *effects = totals / votes
    return Estimates(prediction.clip(0, TOP_SCORE), error, dict(zip(explained, effects, strict=True)))


def _trees(examples: int, rounds: int) -> HistGradientBoostingRegressor:
    return HistGradientBoostingRegressor(
        max_iter=rounds,
        learning_rate=0.08,
        max_depth=3,
        min_samples_leaf=int(np.clip(examples // 20, 2, 20)),
        max_bins=64,
        early_stopping=False,
        random_state=0,
    )


def _word_counts(texts: list[str], known: Mask) -> csr_matrix:
    vectorizer = HashingVectorizer(token_pattern=r"[^\W\d]{2,}", alternate_sign=False, binary=True)
    counts = vectorizer.transform(texts)
    return counts[:, np.union1d(counts[known].indices, [0])]


def _word_score(counts: csr_matrix, labels: Floats, folds: NDArray[np.int64], learning: Mask) -> Floats:
    """What the words alone suggest. Place names would give their own block away, so this too is by fold."""

    def fit(rows: Mask) -> Ridge:
        return Ridge(alpha=1, solver="lsqr").fit(counts[rows], labels[rows])

    score = fit(learning).predict(counts)
    for fold in np.unique(folds[learning]):
        score[folds == fold] = fit(learning & (folds != fold)).predict(counts[folds == fold])
    return score
