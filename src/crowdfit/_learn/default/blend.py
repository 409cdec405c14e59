"""Trains the families of learners that suit the data, and pools them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import Array
from crowdfit._core.progress import progress
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.default.budget import Budget
from crowdfit._learn.default.crowd import REGIONAL, CrowdChoice
from crowdfit._learn.default.forest import Forest
from crowdfit._learn.default.linear import Linear
from crowdfit._learn.default.network import Network, consensus_as_labels
from crowdfit._learn.default.rank_kernel import RankKernel
from crowdfit._learn.kernel_ridge import KernelLearner, KernelRidge
from crowdfit._learn.out_of_fold import deal_folds
from crowdfit._learn.stacking import Pool, log_likelihood

_FAMILIES = {
    "kernel": KernelRidge,
    "rank-kernel": RankKernel,
    "linear": Linear,
    "forest": Forest,
    "annot-mix": Network,
}
_N_FOLDS = 5
_MIN_ITEMS = 20
_MIN_NETWORK_ITEMS = 300
# Importing torch and timing one epoch take about this long.
_MIN_NETWORK_SECONDS = 8
_MAX_DENSE_COLUMNS = 1_000
_TOO_WIDE = "the features are wide and sparse"
_NO_TIME = "the time budget ran out"

# A fitted member with its held-out scores, or why the family was left out.
Outcome = tuple[Any, Array] | str


@dataclass(frozen=True)
class Blend:
    """The members that earned a weight, by family."""

    members: dict[str, Any]
    pool: Pool

    def logits(self, features: Any) -> Array:
        """(item, class) logits."""
        features = _dense_if_narrow(features)
        return self.pool.logits([member.scores(features) for member in self.members.values()])

    def to_state(self) -> dict[str, Any]:
        """Plain values for a model file."""
        members = [[name, vars(member)] for name, member in self.members.items()]
        return {"members": members, "pool": vars(self.pool)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of ``to_state``."""
        members = {name: _FAMILIES[name](**fields) for name, fields in state["members"]}
        return cls(members, Pool(**state["pool"]))


class Blender:
    """Trains every family on one consensus, and judges all of them by one model of the crowd.

    Since that model is fixed, a member cannot score well by learning a mirror image.
    """

    def __init__(
        self,
        features: Any,
        y: Annotations,
        crowd: CrowdChoice,
        rng: np.random.Generator,
        budget: Budget,
    ) -> None:
        self._features, self._y, self._crowd = _dense_if_narrow(features), y, crowd
        self._rng, self._budget = rng, budget
        self._targets, self._evidence = crowd.fit.targets(), crowd.fit.evidence
        self._folds = deal_folds(self._targets.argmax(axis=1), _N_FOLDS, rng)

    def fit(self, kernel: KernelLearner, device: str) -> tuple[Blend, Array, dict[str, Any]]:
        """Return the blend, its held-out logits, and a record of each family."""
        steps: dict[str, Callable[[], Outcome]] = {
            "kernel": lambda: self._kernel(kernel),
            "linear": self._linear,
            "forest": self._forest,
            "rank-kernel": self._rank_kernel,
            "annot-mix": lambda: self._network(device),
        }
        outcomes = {}
        with progress("Training classifiers", len(steps)) as advance:
            for name, step in steps.items():
                outcomes[name] = step() if name == "kernel" else self._too_little() or step()
                advance()
        trained = {name: value for name, value in outcomes.items() if not isinstance(value, str)}
        blend, logits, record = self._pool(trained)
        skipped = {name: value for name, value in outcomes.items() if isinstance(value, str)}
        return blend, logits, record | {"skipped": skipped}

    def _pool(self, trained: dict[str, tuple[Any, Array]]) -> tuple[Blend, Array, dict[str, Any]]:
        names, scores = list(trained), [held_out for _, held_out in trained.values()]
        pool = self._crowd.fit.calibrate(scores)
        spreads = pool.weights * [np.std(part - part.mean(axis=1)[:, None]) for part in scores]
        families = {
            name: {"weight": float(spread / max(spreads.sum(), 1e-12)), **self._judge([part])}
            for name, spread, part in zip(names, spreads, scores, strict=True)
        }
        record = {"families": families, **self._judge(scores)}
        kept = np.flatnonzero(pool.weights > 0) if pool.weights.any() else np.zeros(1, dtype=int)
        members = {names[index]: trained[names[index]][0] for index in kept}
        return Blend(members, Pool(pool.weights[kept], pool.offsets)), pool.logits(scores), record

    def _judge(self, scores: list[Array]) -> dict[str, float]:
        logits = Pool.fit(scores, self._crowd.fit.class_prior, self._evidence).logits(scores)
        return {
            "held_out_log_likelihood": log_likelihood(logits, self._evidence) / self._y.n_labels
        }

    def _too_little(self) -> str | None:
        if len(self._y) < _MIN_ITEMS:
            return f"fewer than {_MIN_ITEMS} labelled items"
        return _NO_TIME if self._budget.spent() else None

    def _kernel(self, kernel: KernelLearner) -> Outcome:
        kernel.tune(self._targets, self._evidence)
        return kernel.fit(self._targets), kernel.held_out(self._targets)

    def _linear(self) -> Outcome:
        if not sparse.issparse(self._features):
            return "on dense features the widest kernel stands for it"
        return Linear.fit(self._features, self._targets, self._evidence, self._folds)

    def _forest(self) -> Outcome:
        if sparse.issparse(self._features):
            return _TOO_WIDE
        return Forest.fit(self._features, self._targets, self._rng, self._budget.share(0.3))

    def _rank_kernel(self) -> Outcome:
        if sparse.issparse(self._features):
            return _TOO_WIDE
        return RankKernel.fit(self._features, self._targets, self._evidence, self._rng)

    def _network(self, device: str) -> Outcome:
        if sparse.issparse(self._features):
            return _TOO_WIDE
        if len(self._y) < _MIN_NETWORK_ITEMS:
            return f"fewer than {_MIN_NETWORK_ITEMS} labelled items"
        if self._budget.left < _MIN_NETWORK_SECONDS:
            return _NO_TIME
        y, seed = self._y, int(self._rng.integers(2**31))
        # Its own annotators are the same everywhere, and gold may have overruled their majority.
        if self._crowd.name == REGIONAL or y.gold_codes is not None:
            y = consensus_as_labels(y, self._targets, self._rng)
        return Network.fit(self._features, y, self._folds, device, seed, self._budget) or _NO_TIME


def _dense_if_narrow(features: Any) -> Any:
    narrow = sparse.issparse(features) and features.shape[1] <= _MAX_DENSE_COLUMNS
    return features.toarray() if narrow else features
