"""``AutoRegressor``: a stack of regressors on the consensus, weighted by held-out items.

f(x) = intercept + sum_k weight_k f_k(x),   weight_k >= 0      (Breiman, Machine Learning 24, 1996)
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from crowdfit._core.arrays import Array
from crowdfit._core.progress import progress
from crowdfit._core.settings import Seed, make_rng
from crowdfit._learn.learner import Matrix
from crowdfit._learn.regression.base import CrowdRegressor
from crowdfit._learn.regression.parts import Linear, Sample, Smooth, Trees
from crowdfit._learn.regression.spread import prediction_spread
from crowdfit._learn.regression.targets import Targets

# The names are part of the file format.
_PARTS: dict[str, tuple[Any, dict[str, bool]]] = {
    "ridge": (Linear, {}),
    "focused ridge": (Linear, {"focused": True}),
    "kernel": (Smooth, {}),
    "kernel with a length for each column": (Smooth, {"per_feature": True}),
    "trees": (Trees, {}),
}
_MOST_LENGTHS = 100
# The standard deviation of the prior that the weights on one block of columns add to one.
_TOTAL_DOUBT = 0.15
# A lone label further than this from its prediction, in standard deviations, loses weight.
_FAR = 3.0


@dataclass(kw_only=True, eq=False, repr=False)
class AutoRegressor(CrowdRegressor):
    """The default for numbers with features. It needs no gold, no tuning and no torch.

    It learns each annotator's bias and noise, and fits ridge regression, Gaussian kernels and
    randomised trees to the consensus, each item counting by its precision. Held-out items decide
    how these are blended.

    Parameters
    ----------
    random_state : int, Generator or RandomState, optional
        Fixes the folds, the samples and the trees.

    Attributes
    ----------
    weights_ : dict
        The weight of each part that is in the blend, by name.
    held_out_rmse_, constant_rmse_ : float
        The estimated error of ``predict`` on new items, and of a constant guess. The labels' own
        noise is taken out, but without gold an error that all annotators share is not seen.
    items_, annotators_ : ndarray
        The ids that other axes follow.
    labels_, intervals_ : ndarray of shape (item,) and (item, 2)
        The consensus of the training items, from features and labels, and its 95% intervals.
    bias_, noise_ : ndarray of shape (annotator,)
        As for :class:`NumericAggregator`.
    consensus_ : polars.DataFrame
        The columns ``item``, ``label``, ``low``, ``high`` and ``votes``.
    n_gold_ : int
        How many gold labels matched an item.
    warnings_ : list of str
        The warnings that the fit gave.

    Examples
    --------
    >>> from crowdfit import simulate
    >>> X = np.linspace(0, 10, 100)[:, None]
    >>> y = simulate.numeric_annotators(X[:, 0] ** 2, [1, 2, 20], random_state=0)
    >>> AutoRegressor(random_state=0).fit(X, y).predict([[3.0], [7.0]]).round().tolist()
    [9.0, 49.0]
    """

    _state_fields = ("_members", "_intercept")
    _accepts_sparse = True

    random_state: Seed = None

    @property
    def weights_(self) -> dict[str, float]:
        """The weight of each part that is in the blend."""
        return {f"{each['part']} on the {each['block']}": each["weight"] for each in self._members}

    def _fit_targets(self, features: Matrix, targets: Targets) -> Array:
        return self._fit_stack(features, targets, None)

    def _refit_targets(self, features: Matrix, targets: Targets, held_out: Array) -> Array:
        held_out = self._fit_stack(features, targets, held_out)
        blend = ", ".join(f"{name} ({weight:.2f})" for name, weight in self.weights_.items())
        self._why.append(f"Held-out items chose these weights: {blend or 'a constant'}.")
        return held_out

    def _fit_stack(self, features: Matrix, targets: Targets, earlier: Array | None) -> Array:
        """Without ``earlier`` held-out predictions, only the quick parts are fitted."""
        rng, known = make_rng(self.random_state), np.flatnonzero(~np.isnan(targets.values))
        targets = targets.of_items(known)
        variances = _variances(targets, None if earlier is None else earlier[known])
        self._intercept = float(np.average(targets.values, weights=1 / variances))
        # Trees break ties by the last bits, which the labels' unit would otherwise decide.
        rounded = np.array([targets.values - self._intercept, variances], dtype=np.float32)
        (values, variances), members, columns = rounded.astype(float), [], []
        with progress("Fitting regressors"):
            for block in self._blocks():
                sample = Sample(self._columns(features[known], block), values, variances)
                for name in _suited(sample.features, quick=earlier is None):
                    part, settings = _PARTS[name]
                    fitted, held_out = part.fit(sample, rng, **settings)
                    members.append({"part": name, "block": block, "state": vars(fitted)})
                    columns.append(held_out)
        blocks = np.array([member["block"] for member in members])
        weights, stacked = stack(np.column_stack(columns), values, variances, blocks)
        self._members: list[dict[str, Any]] = [
            member | {"weight": float(weight)}
            for member, weight in zip(members, weights, strict=True)
            if weight > 0
        ]
        held_out = np.full(features.shape[0], np.nan)
        held_out[known] = self._intercept + stacked
        return held_out

    def _predict(self, features: Matrix) -> Array:
        predicted = np.full(features.shape[0], self._intercept)
        for member in self._members:
            part = _PARTS[member["part"]][0](**member["state"])
            predicted += member["weight"] * part.predict(self._columns(features, member["block"]))
        return predicted

    def _blocks(self) -> dict[str, slice]:
        """A table and a text are learned apart, since their columns are on different scales."""
        assert self._featurizer is not None
        blocks = self._featurizer.blocks
        if "tfidf" in blocks:
            words = blocks.pop("tfidf")
            blocks["text"] = slice(words.start, blocks.pop("embedding", words).stop)
        return blocks

    def _columns(self, features: Matrix, block: str) -> Matrix:
        table = self._table(features) if block == "table" else None
        return (features[:, self._blocks()[block]] if table is None else table).astype(float)


def _suited(features: Matrix, *, quick: bool) -> Iterator[str]:
    yield "ridge"
    if sparse.issparse(features):
        yield from () if quick else ("focused ridge", "kernel")
        return
    yield "kernel"
    if not quick:
        yield "trees"
        if features.shape[1] > 1:
            few = features.shape[1] <= _MOST_LENGTHS
            yield "kernel with a length for each column" if few else "focused ridge"


def _variances(targets: Targets, earlier: Array | None) -> Array:
    """Of each value about the best that features can do: its own, and what they cannot explain."""
    gaps = targets.values - (np.median(targets.values) if earlier is None else earlier)
    variances = targets.variances + prediction_spread(gaps, targets.variances, 0).likely
    lone = (targets.y.labels_per_item() == 1) & (targets.variances > 0)
    return np.where(lone, np.maximum(variances, (gaps / _FAR) ** 2), variances)


def stack(held_out: Array, values: Array, variances: Array, blocks: Array) -> tuple[Array, Array]:
    """The weight of each column of ``held_out``, and the blend with each item left out of it."""
    errors = np.sqrt(variances)
    totals = (np.unique(blocks)[:, None] == blocks) / _TOTAL_DOUBT
    design = np.vstack([held_out / errors[:, None], totals])
    weights = nnls(design, np.append(values / errors, np.full(len(totals), 1 / _TOTAL_DOUBT)))[0]
    leverage = np.sum(np.linalg.qr(design[:, weights > 0])[0][: len(values)] ** 2, axis=1)
    return weights, values - (values - held_out @ weights) / (1 - np.minimum(leverage, 0.9))
