"""MA-MAE: modelling annotator expertise (Yan et al., AISTATS 2010).

P(class | item) = softmax(features @ W),    P(label is right) = sigmoid(features @ v[annotator])
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from crowdfit._core.arrays import Array
from crowdfit._core.settings import check_number
from crowdfit._em.blocks import Block
from crowdfit._em.posterior import posterior
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.learner import Matrix
from crowdfit._learn.linear.linear_em import STEPS_PER_ROUND, Expectations, LinearEM, LinearSteps
from crowdfit._learn.linear.softmax import fit_softmax, log_prior, log_proba
from crowdfit._learn.votes import labels_by_annotator


@dataclass(kw_only=True, eq=False, repr=False)
class MAMAE(LinearEM):
    """Logistic regression for the true class, and another for each annotator's being right.

    A wrong label is uniform over the other classes. ``predict_reliability`` gives the chance of a
    right one.

    Parameters
    ----------
    penalty : float, default=1.0
        The precision of a Gaussian prior on the classifier's slopes.
    max_iter, tol : int and float, default=100 and 1e-4
        Stop when a round gains less than ``tol`` per label. ``tol=0`` runs ``max_iter`` rounds.
    annotator_penalty : float, default=10.0
        As ``penalty``, for each annotator's regression.
    cv : int, default=3
        Folds for the held-out predictions that calibrate the consensus and give ``held_out_``.
        They do not change the classifier. 0 saves their time.

    Attributes
    ----------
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
    Yan et al., AISTATS 2010.

    Examples
    --------
    >>> y = Annotations.from_wide([["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"], ["b"] * 3])
    >>> MAMAE().fit([[0.0], [1.0], [4.0], [5.0]], y).predict([[0.5], [4.5]]).tolist()
    ['a', 'b']
    """

    _state_fields = ("_expertise",)
    # A slope for every annotator and every word of a vocabulary would not fit in memory.
    _accepts_sparse = False

    annotator_penalty: float = 10.0

    def _fit_model(self, features: Matrix, y: Annotations) -> None:
        check_number("annotator_penalty", self.annotator_penalty, above=True)
        coefficients = self._climb(
            ExpertiseSteps(features, y, self.penalty, self.annotator_penalty)
        )
        # (feature + 1, annotator) coefficients of the log odds of being right.
        self._expertise = (coefficients[..., 1] - coefficients[..., 0]).T

    def _predict_reliability(self, features: Matrix) -> Array:
        return expit(features @ self._expertise[:-1] + self._expertise[-1])


@dataclass(frozen=True)
class ExpertiseSteps(LinearSteps):
    """Each annotator has a regression on the features, with the outcomes wrong and right."""

    annotator_penalty: float

    def fit_annotators(self, statistics: Expectations) -> Array:
        items, last = self.y.item_codes, statistics.parameters
        right = statistics.targets[items, self.y.label_codes]
        outcomes, fitted = np.column_stack([1 - right, right]), []
        for code, own in enumerate(labels_by_annotator(self.y)):
            seen, start = self.features[items[own]], last.annotators[code] if last else None
            fitted.append(
                fit_softmax(seen, outcomes[own], self.annotator_penalty, start, STEPS_PER_ROUND)
            )
        return np.array(fitted)

    def annotator_log_prior(self, annotators: Array) -> float:
        return sum(log_prior(one, self.annotator_penalty) for one in annotators)

    def expect(self, annotators: Array, class_logs: Array, block: Block) -> Expectations:
        items, logs = self.y.item_codes, np.empty((self.y.n_labels, 2))
        for coefficients, own in zip(annotators, labels_by_annotator(self.y), strict=True):
            logs[own] = log_proba(coefficients, self.features[items[own]])
        wrong = logs[:, 0] - np.log(block.n_classes - 1)
        # Every class pays for every label as if it were wrong; the named class gets that back.
        refunds = np.bincount(
            items * block.n_classes + block.label_codes, logs[:, 1] - wrong, class_logs.size
        )
        targets, fits = posterior(class_logs + refunds.reshape(class_logs.shape), block.gold_codes)
        return Expectations(targets, float(fits.sum() + wrong.sum()))
