"""What the neural classifiers add to the neural base: everything that needs classes."""

from copy import copy
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._core.notices import collecting_warnings
from crowdfit._core.settings import make_rng
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_evidence
from crowdfit._learn.base import CrowdClassifier
from crowdfit._learn.learner import Matrix
from crowdfit._learn.neural.base import NeuralLearner
from crowdfit._learn.neural.batches import Split
from crowdfit._learn.neural.class_trainer import ClassTrainer
from crowdfit._learn.neural.trainer import Trainer
from crowdfit._learn.out_of_fold import can_cross_validate, check_cv, deal_folds
from crowdfit._learn.tuning import Tuning

_FOLDS = 3


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralClassifier(NeuralLearner, CrowdClassifier):
    """The mean of its networks' class probabilities."""

    _trainer = ClassTrainer

    cv: int | str = "auto"

    def _prepare(self, features: Any, y: Annotations) -> None:
        """Choose settings from the data, before the network that will be kept is trained."""

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_cv(self.cv, also=["auto"])

    def _fit(self, features: Any, y: Annotations) -> Array | None:
        self._prepare(features, y)
        trainer, design, losses = self._train(features, y, Split.none(len(y), self._n_members()))
        self._keep(trainer.network, design, losses, self._choose_members(trainer))
        automatic = _FOLDS if self.backbone is None else 0
        n_folds, known = automatic if self.cv == "auto" else int(self.cv), has_evidence(y)
        if not can_cross_validate(int(known.sum()), n_folds):
            return None
        votes = y.vote_counts()
        strata = np.where(known, votes.argmax(axis=1), -1)
        folds = deal_folds(strata, n_folds, make_rng(self.random_state))
        kept = self._predict_proba(features)
        held_out = np.where(known[:, None], copy(self)._out_of_fold(features, y, folds), kept)
        # A network that fits even its own items worse has collapsed or is inverted, and must not be
        # credited with what the folds' networks achieved.
        wins = [votes[np.arange(len(y)), one.argmax(axis=1)].sum() for one in (kept, held_out)]
        return kept if wins[0] < wins[1] else held_out

    def _n_outputs(self, y: Annotations) -> int:
        return len(y.classes)

    def _choose_members(self, trainer: Trainer) -> Array:
        """Which restarts to average."""
        return cast(ClassTrainer, trainer).eligible_members()

    def _predict_proba(self, features: Matrix) -> Array:
        return self._map_rows(features, lambda _, logs: logs.exp().mean(dim=(0, 2)))

    def _fit_folds(self, features: Matrix, y: Annotations, folds: Array) -> Array:
        """Train one member without each fold, and return out-of-fold probabilities.

        ``folds`` numbers each item's fold from 0. The estimator is left as the average of the
        members, with a consensus that rests on the out-of-fold probabilities.
        """
        self._prepare(features, y)
        self._record_axes(y)
        self.warnings_ = []
        held_out = self._out_of_fold(features, y, folds)
        # The default classifier models the annotators itself, so one round is enough here.
        self._tuning = Tuning(max_iter=1)
        with collecting_warnings(quietly=True):
            self._fit_consensus(features, y, held_out)
        return held_out

    def _out_of_fold(self, features: Matrix, y: Annotations, folds: Array) -> Array:
        self._train_folds(features, y, folds, folds.max() + 1)
        by_member = self._map_rows(features, lambda _, logs: logs.exp().mean(dim=2).transpose(0, 1))
        return by_member[np.arange(len(y)), :, folds]
