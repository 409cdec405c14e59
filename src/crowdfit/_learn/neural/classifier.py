"""What the neural classifiers add to the neural base: everything that needs classes."""

from typing import cast

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.base import CrowdClassifier
from crowdfit._learn.learner import Matrix
from crowdfit._learn.neural.base import NeuralLearner
from crowdfit._learn.neural.batches import Split
from crowdfit._learn.neural.class_trainer import ClassTrainer
from crowdfit._learn.neural.trainer import Trainer


class NeuralClassifier(NeuralLearner, CrowdClassifier):
    """The mean of its networks' class probabilities."""

    _trainer = ClassTrainer

    def _n_outputs(self, y: Annotations) -> int:
        return len(y.classes)

    def _choose_members(self, trainer: Trainer) -> Array:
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
        members = np.arange(folds.max() + 1)
        trainer, design, losses = self._train(features, y, Split(folds, members))
        self._keep(trainer.network, design, losses, members)
        by_member = self._map_rows(features, lambda _, logs: logs.exp().mean(dim=2).transpose(0, 1))
        held_out: Array = by_member[np.arange(len(y)), :, folds]
        self._fit_consensus(features, y, held_out)
        return held_out
