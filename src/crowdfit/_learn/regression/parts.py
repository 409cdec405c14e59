"""The default regressor's parts. Each learns weighted values, and predicts every one held out."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.tree import ExtraTreeRegressor

from crowdfit._core.arrays import Array
from crowdfit._learn.default.forest import Forest
from crowdfit._learn.kernel_ridge import KernelRidge, Smoother, mean_squared_distance
from crowdfit._learn.learner import Matrix
from crowdfit._learn.out_of_fold import deal_folds
from crowdfit._learn.regression.process import search_kernel, start_kernel

_FOLDS = 5
# With more rows and columns than this, ridge regression iterates.
_MOST_TO_FACTOR = 300
# Ridge penalties, in mean squared distances between rows, from the strongest down.
_RIDGE_PENALTIES = np.geomspace(3000, 0.003, 13)
_SHARPNESS = np.geomspace(0.02, 640, 16)
_FIRST_SHARPNESS = (2, 7, 11)
_KERNEL_PENALTIES = np.geomspace(1e-5, 1e3, 49)
_SEARCH_ITEMS, _LENGTH_ITEMS, _MOST_LANDMARKS, _MOST_KERNEL_ITEMS = 500, 400, 1_500, 20_000
_TREES, _ROW_SHARE, _MOST_TREE_ROWS, _MOST_LEAVES = 100, 0.75, 20_000, 1_000


class Sample(NamedTuple):
    """What a part learns from. The values have a weighted mean of zero."""

    features: Any
    values: Array
    variances: Array  # of the values about what the features can explain

    @property
    def weights(self) -> Array:
        """With a mean of one."""
        return 1 / self.variances / np.mean(1 / self.variances)

    def rows(self, rows: Array) -> "Sample":
        return Sample(self.features[rows], self.values[rows], self.variances[rows])


@dataclass(frozen=True)
class Linear:
    """Ridge regression."""

    weights: Array
    intercept: float

    @classmethod
    def fit(
        cls, sample: Sample, rng: np.random.Generator, *, focused: bool = False
    ) -> tuple[Self, Array]:
        """If ``focused``, a column that correlates with the values is penalised less."""
        folds = deal_folds(sample.values, _FOLDS, rng)
        splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(_FOLDS)]
        prepared = [_scaled(sample.rows(kept), focused) for kept, _ in splits]
        tests = [sample.features[held] for _, held in splits]
        least, chosen, best = np.inf, 0.0, sample.values
        for penalty in _RIDGE_PENALTIES:
            held_out = np.empty(len(folds))
            for (_, held), fold, test in zip(splits, prepared, tests, strict=True):
                held_out[held] = cls._solve(*fold, penalty).predict(test)
            loss = float(sample.weights @ (sample.values - held_out) ** 2)
            if loss > 1.005 * least:
                break
            if loss < least:
                least, chosen, best = loss, penalty, held_out
        return cls._solve(*_scaled(sample, focused), chosen), best

    def predict(self, features: Matrix) -> Array:
        return np.asarray(features @ self.weights) + self.intercept

    @classmethod
    def _solve(cls, sample: Sample, scales: Array, penalty: float) -> Self:
        solver = "auto" if min(sample.features.shape) <= _MOST_TO_FACTOR else "sparse_cg"
        ridge = Ridge(penalty, tol=1e-3, solver=solver)
        ridge.fit(sample.features, sample.values, sample.weights)
        return cls(ridge.coef_ * scales, float(ridge.intercept_))


def _scaled(sample: Sample, focused: bool) -> tuple[Sample, Array]:
    """The sample with rows about one apart, and the factor on each column."""
    features, scales = sample.features, np.ones(sample.features.shape[1])
    if focused:
        weights = sample.weights
        values = sample.values - np.average(sample.values, weights=weights)
        sizes = np.sqrt((features * features).T @ weights)
        scales = np.sqrt(np.abs(features.T @ (weights * values)) / np.maximum(sizes, 1e-12))
    scales = scales / np.sqrt(mean_squared_distance(features * scales))
    features = (
        sparse.csr_array(features * scales) if sparse.issparse(features) else features * scales
    )
    return sample._replace(features=features), scales


@dataclass(frozen=True)
class Smooth:
    """Gaussian-kernel ridge regression, with the width and penalty of the highest evidence."""

    landmarks: Any
    gamma: float
    weights: Array
    lengths: Array | None

    @classmethod
    def fit(
        cls, sample: Sample, rng: np.random.Generator, *, per_feature: bool = False
    ) -> tuple[Self, Array]:
        """With ``per_feature``, each column gets a length of its own."""
        order, lengths = rng.permutation(len(sample.values)), None
        if per_feature:
            points, values, variances = sample.rows(order[:_LENGTH_ITEMS])
            start = start_kernel(points, values, variances, per_feature=True)
            kernel = search_kernel(points, values, variances / 2, start, variances.min() / 2)
            lengths = kernel.lengths
            sample = sample._replace(features=sample.features / lengths)
        gamma = _best_gamma(sample.rows(order[:_SEARCH_ITEMS]))
        rows = np.sort(order[:_MOST_KERNEL_ITEMS])
        used = sample.rows(rows)
        few = len(rows) <= _MOST_LANDMARKS
        landmarks = used.features if few else sample.features[order[: _MOST_LANDMARKS * 2 // 3]]
        roots = np.sqrt(used.weights)
        smoother, targets = Smoother(used.features, landmarks, gamma, roots), roots * used.values
        penalty = _best_evidence(smoother, targets)[1]
        fitted = smoother.fit(targets[:, None], penalty)
        held_out = np.empty(len(order))
        held_out[rows] = smoother.held_out(targets[:, None], penalty)[:, 0] / roots
        if len(rest := order[_MOST_KERNEL_ITEMS:]):
            held_out[rest] = fitted.scores(sample.features[rest])[:, 0]
        return cls(landmarks, gamma, fitted.weights, lengths), held_out

    def predict(self, features: Matrix) -> Array:
        features = features if self.lengths is None else features / self.lengths
        return KernelRidge(self.landmarks, self.gamma, self.weights).scores(features)[:, 0]


def _best_gamma(sample: Sample) -> float:
    """Climb the grid of widths from the best of a few."""
    gammas, roots = _SHARPNESS / mean_squared_distance(sample.features), np.sqrt(sample.weights)
    evidence: dict[int, float] = {}
    untried = set(_FIRST_SHARPNESS)
    while untried:
        for step in untried:
            smoother = Smoother(sample.features, sample.features, gammas[step], roots)
            evidence[step] = _best_evidence(smoother, roots * sample.values)[0]
        best = max(evidence, key=evidence.__getitem__)
        untried = {max(best - 1, 0), min(best + 1, len(gammas) - 1)} - evidence.keys()
    return float(gammas[best])


def _best_evidence(smoother: Smoother, targets: Array) -> tuple[float, float]:
    """The highest log evidence, with the noise at its best for each penalty; and that penalty."""
    ratios = smoother.values / _KERNEL_PENALTIES[:, None]
    misfit = targets @ targets - (ratios / (1 + ratios)) @ (smoother.basis.T @ targets) ** 2
    evidence = -(len(targets) * np.log(np.maximum(misfit, 1e-12)) + np.log1p(ratios).sum(1)) / 2
    return float(evidence.max()), float(_KERNEL_PENALTIES[evidence.argmax()])


@dataclass(frozen=True)
class Trees:
    """Extremely randomised trees, each grown on a sample of the items."""

    forest: dict[str, Any]

    @classmethod
    def fit(cls, sample: Sample, rng: np.random.Generator) -> tuple[Self, Array]:
        features = sample.features.astype(np.float32)
        values, weights = sample.values, sample.weights
        n_rows = min(int(_ROW_SHARE * len(values)), _MOST_TREE_ROWS)
        (totals, counts), trees = np.zeros((2, len(values))), []
        for _ in range(_TREES):
            grown_on, unseen = np.split(rng.permutation(len(values)), [n_rows])
            tree = ExtraTreeRegressor(
                max_features=min(features.shape[1], 30),
                min_samples_leaf=2,
                max_leaf_nodes=_MOST_LEAVES,
                random_state=rng.integers(2**31),
            ).fit(features[grown_on], values[grown_on], weights[grown_on])
            totals[unseen] += tree.predict(features[unseen])
            counts[unseen] += 1
            trees.append(tree.tree_)
        return cls(vars(Forest.from_trees(trees, 0.0))), totals / np.maximum(counts, 1)

    def predict(self, features: Matrix) -> Array:
        return Forest(**self.forest).means(np.asarray(features))[:, 0]
