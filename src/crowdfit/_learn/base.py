"""What every classifier shares: predictions, the consensus and the score.

P(class | item, labels) ~ P(class | features) * prod confusion[annotator, class, label]
"""

from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from crowdfit._annotators.confusion import CROWD_PSEUDO_LABELS, crowd_confusion
from crowdfit._annotators.noisy_channel import NoisyChannel
from crowdfit._checks.check import check_fit
from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._em.blocks import LocalBlocks
from crowdfit._em.counts import Channel, class_posterior, vote_counts
from crowdfit._em.driver import run_em
from crowdfit._em.scoring import confusion_channel, counts_under, mean_log_likelihood
from crowdfit._features.join import item_ids
from crowdfit._labels.annotations import Annotations, LabelsLike, as_annotations
from crowdfit._labels.consensus import consensus_table
from crowdfit._labels.fitting import has_evidence, has_gold, recode_batch
from crowdfit._learn.learner import CrowdLearner, FeaturesLike, Matrix

# A classifier is too sure of the items it was trained on. Mixing in this much of the uniform
# distribution leaves the votes able to overrule it.
_DOUBT = 0.02


class CrowdClassifier(ClassifierMixin, CrowdLearner):
    """A classifier trained straight from crowd labels.

    Attributes
    ----------
    items_, annotators_, classes_ : ndarray
        The ids and class values that the axes below follow.
    labels_ : ndarray of shape (item,)
        The consensus of the training items: the classifier combined with the votes.
    proba_ : ndarray of shape (item, class)
        The probabilities of that consensus.
    confusion_ : ndarray of shape (annotator, true class, given label)
        The matrices with which labels are weighed.
    newcomer_confusion_ : ndarray of shape (true class, given label)
        Stands for annotators who were not in the fit.
    class_prior_ : ndarray of shape (class,)
        The share of each class.
    n_gold_ : int
        How many gold labels matched an item.
    warnings_ : list of str
        The warnings that the fit gave.
    """

    _state_fields: ClassVar[tuple[str, ...]] = (
        *("classes_", "proba_", "class_prior_"),
        *("confusion_", "newcomer_confusion_", "_doubt"),
    )
    _summary_fields = ("classes_", "class_prior_")

    @property
    def labels_(self) -> Array:
        """The consensus of the training items, as an (item,) array of classes."""
        return self.classes_[self.proba_.argmax(axis=1)]

    def predict_proba(self, X: FeaturesLike) -> Array:
        """Predict the probability of each class from features alone.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (item, feature)
            Features like those of the fit.

        Returns
        -------
        ndarray of shape (item, class)
            Rows follow ``X``, and columns follow ``classes_``.
        """
        return self._predict_proba(self._features(X))

    def predict(self, X: FeaturesLike) -> Array:
        """Predict the class from features alone.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (item, feature)
            Features like those of the fit.

        Returns
        -------
        ndarray of shape (item,)
            The most probable class of each row.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_reliability(self, X: FeaturesLike) -> Array:
        """Predict how far each annotator can be trusted on each row.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (item, feature)
            Features like those of the fit.

        Returns
        -------
        ndarray of shape (item, annotator)
            From 0 to 1: the chance of a right label, unless the method says otherwise.
        """
        return self._predict_reliability(self._features(X))

    def predict_consensus(self, X: "FeaturesLike | None", y: LabelsLike) -> Array:
        """Combine the classifier with a new batch of labels.

        Parameters
        ----------
        X : data frame, array, sparse matrix or None
            The batch's features, joined as in ``fit``. With None the votes stand alone.
        y : Annotations, long data frame, or array of shape (item, annotator)
            The labels, which may come from new annotators.

        Returns
        -------
        ndarray of shape (item, class)
            Probabilities, with rows that follow ``y.items``.
        """
        batch = self._recode(y)
        if X is None:
            return self._combine_with_votes(np.tile(self.class_prior_, (len(batch), 1)), batch)
        return self._consensus(self._features(self._align(X, batch)), batch)

    def score(
        self, X: FeaturesLike, y: LabelsLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Score the classifier against crowd labels, which needs no gold, or against true classes.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (item, feature)
            Features like those of the fit.
        y : Annotations, long data frame, or array
            Crowd labels, or a plain (item,) array of true classes.
        sample_weight : array of shape (item,), optional
            Weights for the accuracy. Crowd labels are not weighted.

        Returns
        -------
        float
            The log-likelihood per crowd label or, for true classes, the accuracy.
        """
        if not isinstance(y, Annotations) and np.ndim(y) == 1:
            weights = None if sample_weight is None else np.asarray(sample_weight)
            return float(np.average(self.predict(X) == np.asarray(y), weights=weights))
        batch = self._recode(y)
        log_prior = safe_log(self.predict_proba(self._align(X, batch)))
        return mean_log_likelihood(self._channel(), batch, log_prior)

    def _fit(self, features: Matrix, y: Annotations) -> Array | None:
        known = has_evidence(y)
        held_out = self._fit_labelled(features[known], y[known])
        if held_out is None or known.all():
            return held_out
        proba = np.empty((len(y), len(y.classes)))
        proba[known], proba[~known] = held_out, self._predict_proba(features[~known])
        return proba

    def _fit_labelled(self, features: Matrix, y: Annotations) -> Array | None:
        """As ``_fit``, for the items that have a label or gold."""
        raise NotImplementedError

    def _predict_proba(self, features: Matrix) -> Array:
        raise NotImplementedError

    def _predict_reliability(self, features: Matrix) -> Array:
        """By default, each annotator's chance of being right given the item's likely class."""
        accuracy = np.diagonal(self.confusion_, axis1=1, axis2=2)
        return self._predict_proba(features) @ accuracy.T

    def _check_fit(self, y: Annotations) -> None:
        check_fit(y, self.classes_, self.proba_)

    def _consensus_table(self) -> pl.DataFrame:
        return consensus_table(
            self.items_, self.classes_, self.proba_, self._n_votes, kind=self._kind
        )

    def _prediction_table(self, X: pl.DataFrame | None, y: Annotations | None) -> pl.DataFrame:
        if y is None:
            assert X is not None
            proba = self.predict_proba(X)
            return consensus_table(
                item_ids(X), self.classes_, proba, np.zeros(len(proba), int), kind=self._kind
            )
        # With features, an item without votes has a class too.
        proba, labelled = self.predict_consensus(X, y), has_evidence(y) if X is None else None
        return consensus_table(
            y.items, self.classes_, proba, y.labels_per_item(), labelled, kind=self._kind
        )

    def _record_axes(self, y: Annotations) -> None:
        super()._record_axes(y)
        self._gold_rows = np.flatnonzero(has_gold(y))
        self.classes_, self._doubt = y.classes, _DOUBT

    def _fit_consensus(self, features: Matrix, y: Annotations, held_out: Array | None) -> None:
        """Fit confusion matrices by EM, with the classifier as each item's prior."""
        prior = self._predict_proba(features) if held_out is None else held_out
        blocks = LocalBlocks(y, self._doubting_log(prior))
        typical, start = blocks.total(vote_counts), counts_under(y, prior)
        # By the vote a lone label is always right, and a prior that believed that would flatter
        # every annotator. So the first fit only serves to centre the prior of the second.
        for _ in range(2):
            pseudo_counts = CROWD_PSEUDO_LABELS * crowd_confusion(typical.labels)
            steps = NoisyChannel(
                pseudo_counts, np.zeros(len(y.annotators), bool), learns_prior=False
            )
            run = run_em(steps, blocks, [start], max_iter=20, tol=1e-5)
            typical = start = run.statistics
        self.confusion_ = np.exp(run.parameters.log_table).transpose(0, 2, 1)
        self.newcomer_confusion_ = crowd_confusion(run.statistics.labels)
        self.class_prior_ = normalize(run.statistics.states)
        self.proba_ = blocks.rows(partial(class_posterior, run.parameters))

    def _consensus(self, features: Matrix, batch: Annotations) -> Array:
        """Combine features with labels in the model's codes, newcomers having the last code."""
        return self._combine_with_votes(self._predict_proba(features), batch)

    def _combine_with_votes(self, prior: Array, batch: Annotations) -> Array:
        blocks = LocalBlocks(batch, self._doubting_log(prior))
        return blocks.rows(partial(class_posterior, self._channel()))

    def _channel(self) -> Channel:
        no_prior = np.zeros(len(self.classes_))
        return confusion_channel(no_prior, self.confusion_, self.newcomer_confusion_)

    def _recode(self, y: LabelsLike) -> Annotations:
        check_is_fitted(self)
        return recode_batch(as_annotations(y), self.annotators_, self.classes_)

    def _doubting_log(self, proba: Array) -> Array:
        return np.log((1 - self._doubt) * proba.astype(float) + self._doubt / proba.shape[1])
