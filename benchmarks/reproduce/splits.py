"""The papers' training and test splits, and how one method is scored on one of them."""

import warnings
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import crowdfit
from benchmarks.datasets import load_learning
from crowdfit import simulate
from crowdfit._catalogue import TRAIN_METHODS, make_estimator
from crowdfit._core.errors import CrowdfitWarning

GOLD_METHODS = ("gpc-gold", "lr-gold")
CROWD_METHODS = (
    "gpc-mv",
    "ma-lfc",
    "ma-dgrl",
    "ma-mae",
    "ma-gpc",
    "kaar",
    "lkaar-lr",
    "lkaar-svm",
    "lkaar-gpc",
    "rcdnn",
    "rcdnn-paper",
)
METHODS = GOLD_METHODS + CROWD_METHODS
REAL_SETS = ("polarity", "music")
SIMULATORS = {4: simulate.non_homogeneous, 5: simulate.biased_coin}
_LSA_FEATURES = 1200


@dataclass
class Split:
    """Features and crowd labels to train on. Only the gold references train on true labels."""

    train: np.ndarray
    y: crowdfit.Annotations
    train_truth: np.ndarray
    test: np.ndarray
    test_truth: np.ndarray
    seed: int = 0
    # The results of steps that several methods have in common.
    shared: dict = field(default_factory=dict, init=False)

    def fit(self, method: str) -> Any:
        """Train the method, with its default settings."""
        if method == "lr-gold":
            model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
            return model.fit(self.train, self.train_truth)
        if method == "gpc-gold":
            oracle = crowdfit.Annotations.from_wide(self.train_truth[:, None])
            return crowdfit.GPCMV().fit(self.train, oracle)
        model = make_estimator(TRAIN_METHODS, method, seed=self.seed)
        # Only test items are scored, so the consensus needs no out-of-fold predictions.
        if "cv" in model.get_params():
            model.set_params(cv=0)
        # KAAR and LKAAR-GPC have the same members, and the three forms of LKAAR the same weights.
        if method in ("kaar", "lkaar-gpc"):
            self._share(model, "_fit_members")
        if method.startswith("lkaar"):
            self._share(model, "_fit_weights")
        with warnings.catch_warnings(action="ignore", category=CrowdfitWarning):
            return model.fit(self.train, self.y)

    def score(self, method: str) -> dict:
        """Train the method, and give its AUC and accuracy on the test items in percent."""
        model = self.fit(method)
        scores = crowdfit.evaluate(self.test_truth, model.predict_proba(self.test), model.classes_)
        return {name: 100 * scores[name] for name in ("auc", "accuracy")}

    def _share(self, model: Any, step: str) -> None:
        compute = getattr(model, step)

        def once(*arguments: Any) -> Any:
            if step not in self.shared:
                self.shared[step] = compute(*arguments)
            return self.shared[step]

        setattr(model, step, once)


def simulate_crowd(
    features: np.ndarray, truth: np.ndarray, table: int, repeat: int
) -> tuple[np.ndarray, crowdfit.Annotations]:
    """Each item's region, and five simulated annotators. Both are drawn anew for each repeat."""
    regions = simulate.clusters(features, random_state=np.random.default_rng([repeat, 1]))
    rng = np.random.default_rng([repeat, table])
    return regions, SIMULATORS[table](truth, regions, random_state=rng)


def split_rows(n_items: int, repeat: int) -> list[np.ndarray]:
    """The training and the test rows of a 70/30 split."""
    return np.split(np.random.default_rng([repeat, 2]).permutation(n_items), [ceil(0.7 * n_items)])


def simulated_split(features: np.ndarray, truth: np.ndarray, table: int, repeat: int) -> Split:
    """One repeat of Table 4 or 5. The two tables divide the items alike."""
    _, y = simulate_crowd(features, truth, table, repeat)
    train, test = split_rows(len(truth), repeat)
    return Split(features[train], y[train], truth[train], features[test], truth[test], repeat)


def real_split(data: Path, name: str) -> Split:
    """A fixed split with the annotators who labelled at least 15% of the training items."""
    learning = load_learning(data, name)
    if "text" in learning.train.columns:
        train, test = _latent_semantics(learning.train["text"], learning.test["text"])
    else:
        train, test = (table.drop("item").to_numpy() for table in (learning.train, learning.test))
    y = learning.y.with_min_share(0.15)
    return Split(train, y, learning.train_truth, test, learning.test_truth)


def _latent_semantics(train: Any, test: Any) -> tuple[np.ndarray, np.ndarray]:
    words = TfidfVectorizer(sublinear_tf=True, dtype=np.float32)
    counts = words.fit_transform(train)
    size = min(_LSA_FEATURES, min(counts.shape) - 1)
    reduction = TruncatedSVD(size, n_iter=2, random_state=0).fit(counts)
    return reduction.transform(counts), reduction.transform(words.transform(test))
