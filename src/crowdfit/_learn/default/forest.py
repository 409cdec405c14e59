"""Extremely randomised trees on soft labels (Geurts et al., 2006), kept as plain arrays.

scores = log(mean over trees of the leaf's mean target + floor)
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from crowdfit._core.arrays import Array, normalize
from crowdfit._learn.default.budget import Budget
from crowdfit._learn.learner import row_chunks
from crowdfit._learn.tuning import Tuning

_FEWEST_TREES = 20
_ROW_SHARE = 0.75
_MAX_ROWS = 20_000
# Bounds a tree's nodes times the classes, and with it the size of the model file.
_MAX_TREE_CELLS = 12_000
_CHUNK_CELLS = 2**22


@dataclass(frozen=True)
class Forest:
    """The nodes of all the trees, end to end. A leaf's children are itself."""

    roots: Array
    feature: Array
    threshold: Array
    children: Array  # (node, 2): at most the threshold, and above it
    proba: Array  # (node, class)
    depth: int
    floor: float

    @classmethod
    def fit(
        cls,
        features: Array,
        targets: Array,
        rng: np.random.Generator,
        budget: Budget,
        tuning: Tuning,
    ) -> tuple[Self, Array]:
        """Grow each tree on a sample of the items. Also return every item's out-of-bag scores."""
        features, (n_items, n_classes) = _single(features), targets.shape
        n_rows = min(max(int(_ROW_SHARE * n_items), 1), _MAX_ROWS)
        leaf_size = max(2, n_rows * n_classes // _MAX_TREE_CELLS)
        n_tried = max(int(np.sqrt(features.shape[1])), min(features.shape[1] // 2, 10), 1)
        totals = np.tile(targets.mean(axis=0) * 1e-6, (n_items, 1))
        trees: list[Any] = []
        while len(trees) < _FEWEST_TREES or (len(trees) < tuning.n_trees and not budget.spent()):
            grown_on, out_of_bag = np.split(rng.permutation(n_items), [n_rows])
            tree = ExtraTreeRegressor(
                max_features=n_tried, min_samples_leaf=leaf_size, random_state=rng.integers(2**31)
            ).fit(features[grown_on], targets[grown_on])
            totals[out_of_bag] += tree.tree_.value[tree.tree_.apply(features)[out_of_bag], :, 0]
            trees.append(tree.tree_)
        floor = tuning.forest_floor
        return cls.from_trees(trees, floor), np.log(normalize(totals) + floor)

    def scores(self, features: Array) -> Array:
        """(item, class) log-probabilities."""
        return np.log(self.means(features) + self.floor)

    def means(self, features: Array) -> Array:
        """(item, target): the mean over trees of the leaf's mean target."""
        size = max(_CHUNK_CELLS // (len(self.roots) * self.proba.shape[1]), 1)
        return np.vstack([self._proba(_single(chunk)) for chunk in row_chunks(features, size)])

    def _proba(self, features: Array) -> Array:
        nodes = np.tile(self.roots, (len(features), 1))
        for _ in range(self.depth):
            above = np.take_along_axis(features, self.feature[nodes], 1) > self.threshold[nodes]
            nodes = self.children[nodes, above.astype(int)]
        return self.proba[nodes].mean(axis=1, dtype=float)

    @classmethod
    def from_trees(cls, trees: list[Any], floor: float) -> Self:
        """From the ``tree_`` of each of scikit-learn's regression trees."""
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        below = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
        below = np.where(
            below < 0, np.arange(len(below))[:, None], below + roots.repeat(sizes)[:, None]
        )
        return cls(
            roots,
            np.concatenate([np.maximum(tree.feature, 0) for tree in trees], dtype=np.int32),
            np.concatenate([tree.threshold for tree in trees]),
            below.astype(np.int32),
            np.vstack([tree.value[:, :, 0] for tree in trees], dtype=np.float32),
            max(tree.max_depth for tree in trees),
            floor,
        )


def _single(features: Array) -> Array:
    """scikit-learn's trees compare in single precision."""
    limit = np.finfo(np.float32).max
    return np.clip(features, -limit, limit).astype(np.float32, order="C")
