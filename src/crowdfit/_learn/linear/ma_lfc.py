"""MA-LFC: learning from crowds (Raykar et al., JMLR 11, 2010).

P(labels | item) = sum_k softmax(features @ W)[k] * prod confusion[annotator, k, label]
"""

from dataclasses import dataclass

import numpy as np

from crowdfit._annotators.confusion import shrunk_confusion
from crowdfit._core.arrays import Array, safe_log
from crowdfit._core.settings import check_number
from crowdfit._em.blocks import Block
from crowdfit._em.posterior import posterior
from crowdfit._em.scoring import counts_under
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.learner import Matrix
from crowdfit._learn.linear.linear_em import Expectations, LinearEM, LinearSteps


@dataclass(kw_only=True, eq=False, repr=False)
class MALFC(LinearEM):
    """Logistic regression for the true class, and a confusion matrix per annotator, by EM.

    Parameters
    ----------
    penalty : float, default=1.0
        The precision of a Gaussian prior on the classifier's slopes.
    max_iter, tol : int and float, default=100 and 1e-4
        Stop when a round gains less than ``tol`` per label. ``tol=0`` runs ``max_iter`` rounds.
    smoothing : float, default=0.01
        The pseudo-count of every cell of a confusion matrix.
    cv : int, default=3
        Folds for the held-out predictions that calibrate the consensus and give ``held_out_``.
        They do not change the classifier. 0 saves their time.

    Attributes
    ----------
    sensitivity_ : ndarray of shape (annotator, class)
        The chance of naming the class when it is true.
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
    Raykar et al., "Learning From Crowds", JMLR 11, 2010.

    Examples
    --------
    >>> y = Annotations.from_wide([["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"], ["b"] * 3])
    >>> MALFC().fit([[0.0], [1.0], [4.0], [5.0]], y).predict([[0.5], [4.5]]).tolist()
    ['a', 'b']
    """

    _state_fields = ("sensitivity_",)

    smoothing: float = 0.01

    def _fit_model(self, features: Matrix, y: Annotations) -> None:
        check_number("smoothing", self.smoothing)
        confusion = self._climb(ConfusionSteps(features, y, self.penalty, self.smoothing))
        self.sensitivity_ = confusion.diagonal(axis1=1, axis2=2).copy()

    def _predict_reliability(self, features: Matrix) -> Array:
        return self._predict_proba(features) @ self.sensitivity_.T


@dataclass(frozen=True)
class ConfusionSteps(LinearSteps):
    """Each label is drawn from its annotator's row for the true class."""

    smoothing: float

    def fit_annotators(self, statistics: Expectations) -> Array:
        counts = counts_under(self.y, statistics.targets).labels
        return shrunk_confusion(counts, np.ones(1), self.smoothing)

    def annotator_log_prior(self, annotators: Array) -> float:
        return float(self.smoothing * np.sum(safe_log(annotators)))

    def expect(self, annotators: Array, class_logs: Array, block: Block) -> Expectations:
        table = safe_log(annotators).transpose(0, 2, 1).reshape(-1, block.n_classes)
        targets, fits = posterior(class_logs + block.incidence @ table, block.gold_codes)
        return Expectations(targets, float(fits.sum()))
