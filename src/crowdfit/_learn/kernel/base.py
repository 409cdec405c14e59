"""What the kernel methods share: the training rows, a kernel search and a limit on size."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.settings import check_choice, check_number
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_evidence
from crowdfit._learn.base import CrowdClassifier
from crowdfit._learn.kernel.kernel import KernelSearch
from crowdfit._learn.kernel.process import Processes, ProcessFit
from crowdfit._learn.learner import IterativeLearner, Matrix


@dataclass(kw_only=True, eq=False, repr=False)
class KernelBaseline(IterativeLearner, CrowdClassifier):
    """A method that keeps its training rows, and whose cost grows faster than their number."""

    _state_fields: ClassVar[tuple[str, ...]] = ("_points",)

    per_feature: bool = False
    search_items: int | None = None
    max_items: int = 5_000

    def _fit_points(self, y: Annotations, search: KernelSearch) -> Array:
        """Train on ``_points``, which follow ``y``; return their held-out probabilities."""
        raise NotImplementedError

    def _check(self, y: Annotations) -> None:
        """Refuse bad settings, and data that would take too long."""
        super()._check(y)
        check_choice("per_feature", self.per_feature, [False, True])
        check_number("search_items", self.search_items, 2, integer=True, also=[None])
        check_item_limit(type(self).__name__, y, self.max_items)

    def _fit_labelled(self, features: Matrix, y: Annotations) -> Array:
        self._points = np.asarray(features, dtype=float)
        return self._fit_points(y, KernelSearch(self.per_feature, self.search_items))


class ProcessBaseline(KernelBaseline):
    """A method whose classifier is one set of Gaussian processes."""

    _state_fields: ClassVar[tuple[str, ...]] = ("_processes",)

    def _record(self, fit: ProcessFit) -> Array:
        self._processes = fit.processes._asdict()
        self.n_iter_, self.converged_ = fit.iterations, fit.converged
        return fit.held_out

    def _predict_proba(self, features: Matrix) -> Array:
        return Processes(**self._processes).predict_proba(self._points, np.asarray(features, float))

    def _summary(self) -> dict[str, Any]:
        return super()._summary() | {"kernel": Processes(**self._processes).summary()}


def check_item_limit(method: str, y: Annotations, max_items: int) -> None:
    """Refuse more labelled items than the setting ``max_items`` allows."""
    check_number("max_items", max_items, 1, integer=True)
    if (n_items := np.count_nonzero(has_evidence(y))) > max_items:
        raise InputError(
            f"{method} builds an item-by-item matrix and takes at most {max_items:,} labelled "
            f"items; there are {n_items:,}. Use a method that scales, such as ma-lfc, rcdnn or "
            "auto, or raise the setting max_items."
        )
