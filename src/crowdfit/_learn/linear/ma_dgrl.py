"""MA-DGRL: telling good labelers from random ones (Rodrigues, Pereira & Ribeiro, PRL 34, 2013)."""

from typing import Any

import numpy as np

from crowdfit._core.arrays import TINY, Array
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import clamp_gold
from crowdfit._learn.linear.linear_em import AnnotatorModel, LinearEM

_START_RELIABILITY = 0.9


class MADGRL(LinearEM):
    """Each label is a draw from a logistic regression, or else a uniform guess.

    There is no hidden true class. EM learns the regression together with how often each annotator
    draws from it. The parameters are ``penalty``, ``max_iter`` and ``tol``, as for ``MALFC``.

    Attributes
    ----------
    reliability_ : (annotator,)
        The chance that a label is not a guess.

    >>> y = Annotations.from_wide([["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"], ["b"] * 3])
    >>> MADGRL().fit([[0.0], [1.0], [4.0], [5.0]], y).predict([[0.5], [4.5]]).tolist()
    ['a', 'b']
    """

    _state_fields = ("reliability_",)

    def _fit_labelled(self, features: Any, y: Annotations) -> None:
        annotators = Guessers(y)
        self._climb(features, annotators, y.n_labels)
        self.reliability_ = annotators.reliability

    def _predict_reliability(self, features: Any) -> Array:
        return np.tile(self.reliability_, (features.shape[0], 1))


class Guessers(AnnotatorModel):
    """The hidden variable is whether each label is earnest.

    Gold counts as one earnest label, and stands in for the classifier in judging its item's labels.
    """

    def __init__(self, y: Annotations) -> None:
        self.y, self.cells = y, y.item_codes * len(y.classes) + y.label_codes
        self.gold = clamp_gold(np.zeros((len(y), len(y.classes))), y.gold_codes)
        self._expect(np.full(y.n_labels, _START_RELIABILITY))

    def m_step(self) -> float:
        earnest = np.bincount(self.y.annotator_codes, self.earnest, len(self.y.annotators))
        self.reliability = earnest / np.maximum(self.y.labels_per_annotator(), 1)
        return 0.0

    def e_step(self, class_logs: Array) -> float:
        drawn = clamp_gold(np.exp(class_logs), self.y.gold_codes).ravel()[self.cells]
        reliability = self.reliability[self.y.annotator_codes]
        likelihood = np.maximum(reliability * drawn + (1 - reliability) / len(self.y.classes), TINY)
        self._expect(reliability * drawn / likelihood)
        return float(np.log(likelihood).sum() + np.sum(self.gold * class_logs))

    def _expect(self, earnest: Array) -> None:
        self.earnest = earnest
        weights = np.bincount(self.cells, earnest, self.gold.size).reshape(self.gold.shape)
        self.targets = clamp_gold(weights, self.y.gold_codes)
