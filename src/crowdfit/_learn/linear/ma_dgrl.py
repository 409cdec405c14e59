"""MA-DGRL: telling good labelers from random ones (Rodrigues, Pereira & Ribeiro, PRL 34, 2013).

    P(label | item, annotator) = r * softmax(features @ W)[label] + (1 - r) / K

``r`` is the annotator's reliability, and K the number of classes.
"""

import numpy as np

from crowdfit._core.arrays import TINY, Array
from crowdfit._em.blocks import Block
from crowdfit._em.posterior import posterior
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import clamp_gold
from crowdfit._learn.learner import Matrix
from crowdfit._learn.linear.linear_em import Expectations, LinearEM, LinearSteps

_START_RELIABILITY = 0.9


class MADGRL(LinearEM):
    """Each label is a draw from a logistic regression, or else a uniform guess.

    There is no hidden true class. EM learns the regression together with how often each annotator
    draws from it.

    Parameters
    ----------
    penalty : float, default=1.0
        The precision of a Gaussian prior on the classifier's slopes.
    max_iter, tol : int and float, default=100 and 1e-4
        Stop when a round gains less than ``tol`` per label. ``tol=0`` runs ``max_iter`` rounds.
    cv : int, default=3
        Folds for the held-out predictions that calibrate the consensus and give ``held_out_``.
        They do not change the classifier. 0 saves their time.

    Attributes
    ----------
    reliability_ : ndarray of shape (annotator,)
        The chance that a label is not a guess. ``predict_reliability`` repeats it for each row.
    objectives_ : list of float
        The penalised log-likelihood after each round.
    n_iter_, converged_ : int and bool
        The iterations that were run, and whether they sufficed.
    items_, annotators_, classes_ : ndarray
        The ids and class values that other axes follow.
    labels_, proba_ : ndarray of shape (item,) and (item, class)
        The consensus of the training items: the classifier combined with the votes.
    confusion_ : ndarray of shape (annotator, true class, given label)
        The matrices with which labels are weighed. ``newcomer_confusion_`` stands for others.
    class_prior_ : ndarray of shape (class,)
        The share of each class.
    held_out_ : dict
        The estimated ``accuracy`` on new items, that of a ``constant_guess``, and the ``method``.
    n_gold_ : int
        How many gold labels matched an item.
    warnings_ : list of str
        The warnings that the fit gave.

    References
    ----------
    Rodrigues, Pereira & Ribeiro, Pattern Recognition Letters 34, 2013.

    Examples
    --------
    >>> y = Annotations.from_wide([["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"], ["b"] * 3])
    >>> MADGRL().fit([[0.0], [1.0], [4.0], [5.0]], y).predict([[0.5], [4.5]]).tolist()
    ['a', 'b']
    """

    _state_fields = ("reliability_",)

    def _fit_model(self, features: Matrix, y: Annotations) -> None:
        self.reliability_ = self._climb(GuessingSteps(features, y, self.penalty))

    def _predict_reliability(self, features: Matrix) -> Array:
        return np.tile(self.reliability_, (features.shape[0], 1))


class GuessingSteps(LinearSteps):
    """The hidden variable is whether each label is earnest.

    Gold counts as one earnest label, and stands in for the classifier in judging its item's labels.
    """

    def start(self) -> Expectations:
        return self._given(np.full(self.y.n_labels, _START_RELIABILITY), 0.0)

    def fit_annotators(self, statistics: Expectations) -> Array:
        earnest = np.bincount(self.y.annotator_codes, statistics.by_label, len(self.y.annotators))
        return earnest / np.maximum(self.y.labels_per_annotator(), 1)

    def expect(self, annotators: Array, class_logs: Array, block: Block) -> Expectations:
        y, reliability = self.y, annotators[block.annotator_codes]
        proba, of_gold = posterior(class_logs, y.gold_codes)
        drawn = reliability * proba[y.item_codes, y.label_codes]
        likelihood = np.maximum(drawn + (1 - reliability) / block.n_classes, TINY)
        return self._given(drawn / likelihood, float(np.log(likelihood).sum() + of_gold.sum()))

    def _given(self, earnest: Array, log_likelihood: float) -> Expectations:
        y, n_classes = self.y, len(self.y.classes)
        weights = np.bincount(y.item_codes * n_classes + y.label_codes, earnest, len(y) * n_classes)
        targets = clamp_gold(weights.reshape(-1, n_classes), y.gold_codes)
        return Expectations(targets, log_likelihood, by_label=earnest)
