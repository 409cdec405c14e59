"""Trains the families of classifier that suit the data, and stacks them.

logits = sum over families of weight * scores(features) + offsets
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from crowdfit._annotators.calibration import Calibration
from crowdfit._catalogue import estimator_class
from crowdfit._core.arrays import Array
from crowdfit._core.progress import progress
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.default.budget import Budget
from crowdfit._learn.default.crowd_search import REGIONAL, CrowdChoice
from crowdfit._learn.default.forest import Forest
from crowdfit._learn.default.linear import Linear
from crowdfit._learn.default.network import FoldNetworks, consensus_as_labels
from crowdfit._learn.default.rank_kernel import RankKernel
from crowdfit._learn.kernel_ridge import KernelLearner, KernelRidge
from crowdfit._learn.learner import Matrix
from crowdfit._learn.out_of_fold import deal_folds
from crowdfit._learn.stacking import best_scale, log_likelihood, stack

_FAMILIES = {
    "kernel": KernelRidge,
    "rank-kernel": RankKernel,
    "linear": Linear,
    "forest": Forest,
    "annot-mix": FoldNetworks,
}
_LINEAR_PENALTIES = (10, 3, 1, 0.3, 0.1, 0.03)
# Importing torch and timing one epoch take about this long.
_MIN_NETWORK_SECONDS = 8
_NO_TIME = "the time budget ran out"

# A fitted classifier with its held-out scores, or why the family was left out.
Outcome = tuple[Any, Array] | str


@dataclass(frozen=True)
class Ensemble:
    """The classifiers that earned a weight, by family."""

    classifiers: dict[str, Any]
    calibration: Calibration
    max_dense_columns: int

    def logits(self, features: Matrix) -> Array:
        """(item, class) logits."""
        features = _dense_if_narrow(features, self.max_dense_columns)
        return self.calibration.logits([one.scores(features) for one in self.classifiers.values()])

    def to_state(self) -> dict[str, Any]:
        """Plain values for a model file."""
        classifiers = {name: vars(one) for name, one in self.classifiers.items()}
        return vars(self) | {"classifiers": classifiers, "calibration": vars(self.calibration)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of ``to_state``."""
        classifiers = {name: _FAMILIES[name](**one) for name, one in state["classifiers"].items()}
        return cls(classifiers, Calibration(**state["calibration"]), state["max_dense_columns"])


class EnsembleTrainer:
    """Trains every family on one consensus, and judges all of them by one model of the crowd.

    Since that model is fixed, a classifier cannot score well by learning a mirror image.
    """

    def __init__(
        self, features: Matrix, y: Annotations, crowd: CrowdChoice, rng: np.random.Generator
    ) -> None:
        self._y, self._crowd, self._rng, self._tuning = y, crowd, rng, crowd.fit.tuning
        self._features = _dense_if_narrow(features, self._tuning.max_dense_columns)
        self._targets, self._evidence = crowd.fit.targets(), crowd.fit.evidence
        self._folds = deal_folds(self._targets.argmax(axis=1), self._tuning.n_folds, rng)

    def fit(
        self, kernel: KernelLearner, device: str, budget: Budget
    ) -> tuple[Ensemble, Array, dict[str, Any]]:
        """Return the ensemble, its held-out logits, and a record of each family."""
        outcomes: dict[str, Outcome] = {}
        with progress("Training classifiers", len(self._tuning.families)) as advance:
            for name in self._tuning.families:
                obstacle = None if name == "kernel" else self._obstacle(name, budget)
                outcomes[name] = obstacle or self._train(name, kernel, device, budget)
                advance()
        skipped = {name: value for name, value in outcomes.items() if isinstance(value, str)}
        trained = {name: value for name, value in outcomes.items() if not isinstance(value, str)}
        names, scores = list(trained), [held_out for _, held_out in trained.values()]
        stacked = self._crowd.fit.calibrate(scores)
        weights = stacked.weights
        spreads = weights * [np.std(part - part.mean(axis=1)[:, None]) for part in scores]
        families = {
            name: {"weight": float(spread / max(spreads.sum(), 1e-12)), **self._judge([part])}
            for name, spread, part in zip(names, spreads, scores, strict=True)
        }
        kept = np.flatnonzero(weights) if weights.any() else np.zeros(1, dtype=int)
        classifiers = {names[index]: trained[names[index]][0] for index in kept}
        calibration = Calibration(weights[kept], stacked.offsets)
        record = {"families": families, **self._judge(scores), "skipped": skipped}
        ensemble = Ensemble(classifiers, calibration, self._tuning.max_dense_columns)
        return ensemble, stacked.logits(scores), record

    def _judge(self, scores: list[Array]) -> dict[str, float]:
        logits = stack(scores, self._crowd.fit.class_prior, self._evidence).logits(scores)
        return {
            "held_out_log_likelihood": log_likelihood(logits, self._evidence) / self._y.n_labels
        }

    def _likelihood(self, scores: Array) -> float:
        return best_scale(scores, self._targets.mean(axis=0), self._evidence)[1]

    def _obstacle(self, family: str, budget: Budget) -> str | None:
        """Why the family is left out, if it is."""
        tuning, is_network = self._tuning, family == "annot-mix"
        if len(self._y) < tuning.min_items:
            return f"fewer than {tuning.min_items} labelled items"
        if budget.spent():
            return _NO_TIME
        if sparse.issparse(self._features):
            return None if family == "linear" else "the features are wide and sparse"
        if is_network and len(self._y) < tuning.min_network_items:
            return f"fewer than {tuning.min_network_items} labelled items"
        if is_network and len(self._y.classes) > tuning.max_network_classes:
            return f"more than {tuning.max_network_classes} classes"
        if is_network and budget.left < _MIN_NETWORK_SECONDS:
            return _NO_TIME
        return "on dense features the widest kernel stands for it" if family == "linear" else None

    def _train(self, family: str, kernel: KernelLearner, device: str, budget: Budget) -> Outcome:
        features, y, targets, rng = self._features, self._y, self._targets, self._rng
        match family:
            case "kernel":
                kernel.tune(targets, self._evidence)
                return kernel.fit(targets), kernel.held_out(targets)
            case "linear":
                return Linear.fit(
                    features, targets, self._folds, _LINEAR_PENALTIES, self._likelihood
                )
            case "forest":
                return Forest.fit(features, targets, rng, budget.share(0.3), self._tuning)
            case "rank-kernel":
                return RankKernel.fit(features, targets, self._evidence, rng)
        model = estimator_class("AnnotMix")(device=device, random_state=int(rng.integers(2**31)))
        # Its annotators are the same everywhere, and gold may have overruled their majority.
        if self._crowd.name == REGIONAL or y.gold_codes is not None:
            y = consensus_as_labels(y, targets, rng)
        floor = self._tuning.network_floor
        return FoldNetworks.fit(model, features, y, self._folds, budget, floor) or _NO_TIME


def _dense_if_narrow(features: Any, max_columns: int) -> Matrix:
    narrow = sparse.issparse(features) and features.shape[1] <= max_columns
    return features.toarray() if narrow else features
