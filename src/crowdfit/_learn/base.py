"""What every classifier shares: predictions, the consensus and the score.

    P(class | item, labels) ~ P(class | features) * prod confusion[annotator, class, label]

That posterior is then tempered, by ``tempering``.
"""

from functools import partial
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils.validation import check_is_fitted

from crowdfit._aggregate.corrections import without_corrections
from crowdfit._annotators.calibration import Calibration
from crowdfit._checks.check import check_fit
from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._core.errors import InputError
from crowdfit._em.blocks import LocalBlocks
from crowdfit._em.counts import Channel, class_posterior
from crowdfit._em.posterior import softmax
from crowdfit._em.scoring import confusion_channel, mean_log_likelihood
from crowdfit._features.join import item_ids
from crowdfit._labels.annotations import Annotations, LabelsLike, as_annotations
from crowdfit._labels.consensus import consensus_table
from crowdfit._labels.fitting import clamp_gold, has_evidence, has_gold, recode_batch
from crowdfit._learn.alternation import Alternation
from crowdfit._learn.annotator_model import AnnotatorFit, fit_annotators
from crowdfit._learn.held_out import assess, not_estimated, says_nothing, shows_good_annotators
from crowdfit._learn.learner import CrowdLearner, FeaturesLike, Matrix, is_truth
from crowdfit._learn.stacking import stack
from crowdfit._learn.teams import fit_team_mix, team_logits
from crowdfit._learn.tempering import Tempering
from crowdfit._learn.tuning import Tuning
from crowdfit._learn.votes import sum_by_item, vote_start
from crowdfit._metrics.metrics import matched_accuracy

# A classifier is too sure of the items it was trained on. Mixing in this much of the uniform
# distribution leaves the votes able to overrule it.
_DOUBT = 0.02
_MAX_CLASSES = 500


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
    held_out_ : dict
        The estimated ``accuracy`` on new items, that of a ``constant_guess``, and the ``method``.
    n_gold_ : int
        How many gold labels matched an item.
    warnings_ : list of str
        The warnings that the fit gave.
    """

    _state_fields: ClassVar[tuple[str, ...]] = (
        *("classes_", "proba_", "class_prior_"),
        *("confusion_", "newcomer_confusion_", "_doubt"),
        *("held_out_", "_pooling", "_tempering"),
    )
    _summary_fields = ("classes_", "class_prior_", "held_out_")
    _tuning = Tuning()
    # How the classifier's scores and the labels are scaled before they are added, and the fields of
    # a ``Tempering``. A file of format version 1 has neither.
    _pooling: dict[str, Any] | None = None
    _tempering: dict[str, float] | None = None
    # Whether held-out predictions show good annotators. Only the fit's own check reads it.
    _informative = False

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
            prior = np.tile(self.class_prior_, (len(batch), 1))
            return self._combine_with_votes(self._doubting_log(prior), batch)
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
            Crowd labels, or a plain (item,) array of true classes. Those are matched to
            ``classes_`` as gold is, so 1 is the class "1". Blank ones are left out. An
            (item, 1) array is one annotator's labels, and comes with a warning.
        sample_weight : array of shape (item,), optional
            Weights for the accuracy. Crowd labels are not weighted.

        Returns
        -------
        float
            The log-likelihood per crowd label or, for true classes, the accuracy.

        Raises
        ------
        InputError
            If none of the true classes is a class of the model.
        """
        if is_truth(y):
            return matched_accuracy(
                self.predict_proba(X).argmax(axis=1), self.classes_, y, sample_weight
            )
        batch = self._recode(y)
        log_prior = safe_log(self.predict_proba(self._align(X, batch)))
        return mean_log_likelihood(self._channel(), batch, log_prior)

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        if len(y.classes) > _MAX_CLASSES:
            raise InputError(
                f"A classifier takes at most {_MAX_CLASSES} classes, since it keeps a "
                f"class-by-class matrix for each annotator; there are {len(y.classes):,}. Merge "
                "classes, or aggregate the labels and train a model of your own on the consensus."
            )

    def _learn(self, features: Matrix, y: Annotations) -> None:
        super()._learn(features, without_corrections(y))
        clamp_gold(self.proba_, y.gold_codes)

    def _fit(self, features: Matrix, y: Annotations) -> Array | None:
        known = has_evidence(y)
        if known.all():
            return self._fit_labelled(features, y)
        held_out = self._fit_labelled(take_rows(features, np.flatnonzero(known)), y[known])
        if held_out is None:
            return None
        proba = np.empty((len(y), len(y.classes)))
        proba[known] = held_out
        proba[~known] = self._predict_proba(take_rows(features, np.flatnonzero(~known)))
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
        check_fit(y, self.classes_, self.proba_, self._informative)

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
        """Model the annotators as the default classifier does, with these scores held fixed."""
        prior = self._predict_proba(features) if held_out is None else held_out
        known, tuning = has_evidence(y), self._tuning
        labelled, scores = y[known], self._doubting_log(prior[known])
        team_mix = fit_team_mix(labelled)
        crowd = Alternation(labelled, lambda _: scores, tuning, team_mix).run(vote_start(labelled))
        calibration = stack([scores], crowd.class_prior, crowd.evidence)
        self._pooling = {
            "calibration": vars(calibration),
            "softening": tuning.softening,
            "team_mix": team_mix,
        }
        posterior = softmax(crowd.logits + crowd.evidence)
        annotators = fit_annotators(labelled, posterior, crowd.by_votes, None, tuning)
        logits, weights = calibration.logits([scores]), np.ones(y.n_labels)
        self.proba_ = np.array(prior, dtype=float)
        self.proba_[known] = self._calibrate(labelled, logits, annotators, weights)
        if why_not := self._why_not_held_out(held_out):
            self.held_out_, self._informative = not_estimated(why_not), False
        else:
            self._assess(labelled, scores, crowd.evidence)

    def _assess(self, y: Annotations, held_out: Array, evidence: Array) -> None:
        """Record what held-out logits show of the classifier and of the labels."""
        self.held_out_ = assess(y, held_out, evidence)
        self._informative = shows_good_annotators(y, held_out)

    def _why_not_held_out(self, held_out: Array | None) -> str | None:
        """Why the classifier's view of a training item depends on that item's labels, if so."""
        return "the classifier was not cross-validated (cv)" if held_out is None else None

    def _calibrate(
        self, y: Annotations, logits: Array, annotators: AnnotatorFit, weights: Array
    ) -> Array:
        """Keep the matrices, fit the tempering, and return the consensus of the labelled items."""
        confusion, tuning = annotators.model.confusion, self._tuning
        self.confusion_, self.newcomer_confusion_ = confusion[:-1], confusion[-1]
        plain, logits = logits, self._with_teams(logits, y)
        evidence = sum_by_item(y, weights[:, None] * np.log(annotators.chances))
        proba = softmax(logits + tuning.softening * evidence, y.gold_codes)
        self.class_prior_ = normalize(proba.sum(axis=0))
        if says_nothing(y, plain):
            self._tempering = Tempering.to_chance(tuning)._asdict()
        else:
            fitted = Tempering.fit(y, logits, annotators.chances, weights, tuning)
            self._tempering = fitted._asdict()
        return self._tempered(proba, sum_by_item(y, weights), y)

    def _with_teams(self, logits: Array, y: Annotations) -> Array:
        return logits + team_logits((self._pooling or {}).get("team_mix"), y)

    def _tempered(self, proba: Array, votes: Array, y: Annotations) -> Array:
        if self._tempering is None:
            return proba
        return Tempering(**self._tempering).apply(proba, votes, y.gold_codes)

    def _summary(self) -> dict[str, Any]:
        # Unless it is held out, the classifier repeats an item's labels, and they count twice.
        calibrated = self.held_out_["accuracy"] is not None
        return super()._summary() | {"consensus_calibrated": calibrated}

    def _consensus(self, features: Matrix, batch: Annotations) -> Array:
        """Combine features with labels in the model's codes, newcomers having the last code."""
        prior = self._predict_proba(features)
        if self._pooling is None:
            return self._combine_with_votes(self._doubting_log(prior), batch)
        logits = Calibration(**self._pooling["calibration"]).logits([self._doubting_log(prior)])
        return np.where(
            has_evidence(batch)[:, None], self._combine_with_votes(logits, batch), prior
        )

    def _combine_with_votes(self, logits: Array, batch: Annotations) -> Array:
        channel = self._channel()
        if self._pooling is not None:
            channel.log_table[:] *= self._pooling["softening"]
        blocks = LocalBlocks(batch, self._with_teams(logits, batch))
        proba = blocks.rows(partial(class_posterior, channel))
        return self._tempered(proba, batch.labels_per_item(), batch)

    def _channel(self) -> Channel:
        no_prior = np.zeros(len(self.classes_))
        return confusion_channel(no_prior, self.confusion_, self.newcomer_confusion_)

    def _recode(self, y: LabelsLike) -> Annotations:
        check_is_fitted(self)
        return recode_batch(as_annotations(y), self.annotators_, self.classes_)

    def _doubting_log(self, proba: Array) -> Array:
        return np.log((1 - self._doubt) * proba.astype(float) + self._doubt / proba.shape[1])
