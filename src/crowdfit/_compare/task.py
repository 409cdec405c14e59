"""The data of a comparison: how a split is drawn, and how a fit is scored on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdfit._columns.ids import match_classes
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, option
from crowdfit._core.notices import warn
from crowdfit._labels.annotations import Annotations, keep_labels, votes_of
from crowdfit._labels.scales.ordinal import Ordinal
from crowdfit._metrics.grades import GRADE_METRICS, score_grades
from crowdfit._metrics.metrics import evaluate

GOLD_METRICS = ("accuracy", "auc", "f1_weighted", "f1_macro", "brier", "ece")
# For grades, "distance" is the mean absolute difference from the held-out labels.
CROWD_METRICS = ("agreement", "distance")
ON_CROWD_LABELS = (*CROWD_METRICS, "label_rmse", "label_mae", "label_f1")
LOWER_IS_BETTER = ("brier", "ece", "mae", "distance", "rmse", "label_rmse", "label_mae")
_FEW_GOLD_ITEMS = 30


@dataclass(frozen=True)
class Split:
    """Fit on ``train``; then score the items at ``rows`` against ``targets``.

    ``train_rows`` are the items of ``train``. An item stands in ``rows`` once for each target.
    """

    train: Annotations
    train_rows: Array
    rows: Array
    targets: Array


@dataclass(frozen=True)
class Task:
    """``y`` carries no gold, so no fit can see any. ``features`` is None for aggregators."""

    y: Annotations
    gold: dict[Any, Any]
    features: Any
    test_size: float
    fit_options: dict[str, Any]

    @property
    def metrics(self) -> tuple[str, ...]:
        if self.y.kind == "ordinal":
            return GOLD_METRICS + GRADE_METRICS if self.gold else CROWD_METRICS
        return GOLD_METRICS if self.gold else CROWD_METRICS[:1]

    def check(self) -> None:
        """Refuse data that leaves nothing to fit or nothing to score."""
        count = len(self._candidates())
        if count < 2:
            if self.gold:
                lack = "two items with gold. Add gold, or leave it out to score on crowd labels"
            elif self.features is None:
                lack = f"two items with labels from several annotators. Give {option('gold')}"
            else:
                lack = "two labelled items"
            raise InputError(f"A comparison needs at least {lack}.")
        if self.gold and count < _FEW_GOLD_ITEMS:
            warn(
                f"Only {count} items have gold, so the scores are rough. Without gold, methods "
                "are scored on held-out crowd labels."
            )

    def split(self, seed: int) -> Split:
        """Draw one split. Every method gets the same one from the same seed."""
        y, votes, rng = self.y, votes_of(self.y), np.random.default_rng(seed)
        candidates = rng.permutation(self._candidates())
        if self.gold:
            candidates = candidates[np.argsort(self._truth(candidates).astype(str), kind="stable")]
        # Evenly spaced picks from the shuffled, then sorted, items keep the classes' shares.
        count = int(np.clip(round(self.test_size * len(candidates)), 1, len(candidates) - 1))
        picks = (np.arange(count) * len(candidates) + rng.integers(len(candidates))) // count
        held = np.zeros(len(y), dtype=bool)
        held[candidates[picks]] = True
        kept, item_codes = np.flatnonzero(~held), y.item_codes
        if self.gold:
            # An aggregator's job is the consensus of the very items that it is fitted on.
            rows = np.sort(candidates[held[candidates] == (self.features is not None)])
            return Split(y[kept], kept, rows, self._truth(rows))
        hidden = held[item_codes]
        if self.features is None:
            hidden &= self._labels_of_one_annotator(rng)
            train, kept = keep_labels(y, ~hidden), np.arange(len(y))
        else:
            train = y[kept]
        return Split(train, kept, item_codes[hidden], votes.scale.labels(votes.values[hidden]))

    def fit_and_score(self, model: Any, split: Split) -> dict[str, float | None]:
        proba = self._predict(model, split)
        classes = np.asarray(model.classes_)
        if self.gold:
            scores = evaluate(split.targets, proba, classes, kind=self.y.kind)
            return {name: scores[name] for name in self.metrics}
        predicted, given = proba.argmax(axis=1), match_classes(split.targets, classes)
        scores = {"agreement": float(np.mean(predicted == given))}
        if self.y.kind == "ordinal":
            scores["distance"] = score_grades(Ordinal(classes), given, predicted)["mae"]
        return scores

    def _predict(self, model: Any, split: Split) -> Array:
        """Fit, and return the probabilities of the split's rows or, for numbers, their values."""
        numeric = self.y.kind == "numeric"
        if self.features is None:
            model.fit(split.train)
            found = model.labels_ if numeric else model.proba_
            positions = np.searchsorted(split.train_rows, split.rows)
        else:
            model.fit(self.features[split.train_rows], split.train, **self.fit_options)
            distinct, positions = np.unique(split.rows, return_inverse=True)
            found = (model.predict if numeric else model.predict_proba)(self.features[distinct])
        if not np.isfinite(found := np.asarray(found)[positions]).all():
            raise InputError(f"Its {'predictions' if numeric else 'probabilities'} are not finite.")
        return found

    def _candidates(self) -> Array:
        """The items that can be scored."""
        y = self.y
        usable = y.labels_per_item() > 0
        if self.gold:
            has_gold = np.array([item in self.gold for item in y.items.tolist()])
            usable = has_gold & (usable | (self.features is not None))
        elif self.features is None:
            item_codes = y.item_codes
            others = y.annotator_codes != y.annotator_codes[y.indptr[item_codes]]
            usable = np.bincount(item_codes[others], minlength=len(y)) > 0
        return np.flatnonzero(usable)

    def _truth(self, rows: Array) -> Array:
        return np.array([self.gold[item] for item in self.y.items[rows].tolist()], dtype=object)

    def _labels_of_one_annotator(self, rng: np.random.Generator) -> Array:
        """Mark one label of each item, with its repeats, which would otherwise give it away."""
        y = self.y
        chosen = y.indptr[:-1] + rng.integers(np.maximum(y.labels_per_item(), 1))
        marked: Array = y.annotator_codes == y.annotator_codes[chosen[y.item_codes]]
        return marked
