"""What every classifier shares: joining, featurising, the consensus, scoring and saving."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from crowdfit._annotators.confusion import CROWD_PSEUDO_LABELS, crowd_confusion
from crowdfit._annotators.noisy_channel import NoisyChannel
from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._core.errors import FeatureError, InputError
from crowdfit._em.blocks import LocalBlocks
from crowdfit._em.counts import Channel, class_posterior, vote_counts
from crowdfit._em.driver import run_em
from crowdfit._em.scoring import confusion_channel, counts_under, mean_log_likelihood
from crowdfit._features.featurizer import Featurizer
from crowdfit._features.join import align_features, item_ids
from crowdfit._labels.annotations import Annotations, as_annotations
from crowdfit._labels.consensus import consensus_table
from crowdfit._labels.fitting import check_fittable, count_gold, has_evidence, recode_batch
from crowdfit._store.estimator import Estimator, Tags

# A classifier is too sure of the items it was trained on. Mixing in this much of the uniform
# distribution leaves the votes able to overrule it.
_DOUBT = 0.02


class CrowdClassifier(ClassifierMixin, Estimator):
    """A classifier trained straight from crowd labels.

    Attributes
    ----------
    items_, annotators_, classes_
        The ids and class values that the axes below follow.
    labels_ : (item,)
    proba_ : (item, class)
        The consensus of the training items: the classifier combined with the votes.
    confusion_ : (annotator, true class, given label)
    newcomer_confusion_ : (true class, given label)
        Stands for annotators who were not in the fit.
    class_prior_ : (class,)
    n_gold_
        How many gold labels matched an item.
    """

    _state_fields: ClassVar[tuple[str, ...]] = (
        "items_",
        "annotators_",
        "classes_",
        "proba_",
        "confusion_",
        "newcomer_confusion_",
        "class_prior_",
        "n_gold_",
    )
    # Whether ``_fit`` and ``_predict_proba`` take a CSR matrix as well as an array.
    _accepts_sparse: ClassVar[bool] = False
    _tags = Tags(uses_features=True)
    _summary_fields = ("classes_", "class_prior_")
    # None for a model that was fitted on a ready matrix, or whose backbone reads its input.
    _featurizer: Featurizer | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        gold: Any = None,
        *,
        text: str | None = None,
        embed: str | None = None,
    ) -> Self:
        """Train on features ``X`` and ``Annotations`` ``y``.

        Parameters
        ----------
        X
            A frame with an ``item`` column is joined by id. Other rows follow ``y.items``.
            Categories, missing values and scaling are handled, and saved with the model.
        gold
            Known true labels, as for ``Annotations.with_gold``.
        text, embed
            The column of ``X`` that holds text, and the name or folder of a
            sentence-transformers model to embed it with.
        """
        annotations = as_annotations(y, gold)
        with self._fitting(annotations):
            check_fittable(annotations)
            table = self._align(X, annotations)
            try:
                features = self._fit_features(table, text, embed)
            except InputError as error:
                raise FeatureError(str(error)) from error
            return self._fit_matrix(features, annotations)

    @property
    def labels_(self) -> Array:
        """The consensus of the training items."""
        labels: Array = self.classes_[self.proba_.argmax(axis=1)]
        return labels

    def predict_proba(self, X: Any) -> Array:
        """(item, class) probabilities from features alone."""
        return self._predict_proba(self._features(X))

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[best]
        return labels

    def predict_reliability(self, X: Any) -> Array:
        """How far each annotator can be trusted on each row, as (item, annotator), 0 to 1."""
        return self._predict_reliability(self._features(X))

    def predict_consensus(self, X: Any, y: Any) -> Array:
        """(item, class) probabilities for a new batch of labels; rows follow ``y.items``.

        The classifier is combined with the votes. With ``X=None`` the votes stand alone.
        """
        batch = self._recode(y)
        if X is None:
            prior = np.tile(self.class_prior_, (len(batch), 1))
            return self._combine_with_votes(prior, batch)
        return self._consensus(self._features(self._align(X, batch)), batch)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The log-likelihood per crowd label, which needs no gold.

        If ``y`` is a plain array of true classes instead, the accuracy.
        """
        if not isinstance(y, Annotations) and np.ndim(y) == 1:
            return float(np.average(self.predict(X) == np.asarray(y), weights=sample_weight))
        batch = self._recode(y)
        log_prior = safe_log(self.predict_proba(self._align(X, batch)))
        return mean_log_likelihood(self._channel(), batch, log_prior)

    def _fit(self, features: Any, y: Annotations) -> Array | None:
        """Train on the scaled matrix.

        Return out-of-sample (item, class) probabilities if the method has them. They then stand
        for the classifier in the training consensus.
        """
        raise NotImplementedError

    def _predict_proba(self, features: Any) -> Array:
        raise NotImplementedError

    def _predict_reliability(self, features: Any) -> Array:
        """By default, each annotator's chance of being right given the item's likely class."""
        accuracy = np.diagonal(self.confusion_, axis1=1, axis2=2)
        reliability: Array = self._predict_proba(features) @ accuracy.T
        return reliability

    def _consensus_table(self) -> pl.DataFrame:
        return consensus_table(self.items_, self.classes_, self.proba_, self._n_votes)

    def _prediction_table(self, X: pl.DataFrame | None, y: Annotations | None) -> pl.DataFrame:
        if y is None:
            proba = self.predict_proba(X)
            return consensus_table(item_ids(X), self.classes_, proba, np.zeros(len(proba), int))
        # With features, an item without votes has a class too.
        proba, labelled = self.predict_consensus(X, y), has_evidence(y) if X is None else None
        return consensus_table(y.items, self.classes_, proba, y.labels_per_item(), labelled)

    def _training_curves(self) -> dict[str, list[float]]:
        """Named series, one value per epoch or round, for the report."""
        return {}

    def _fit_matrix(self, features: Any, y: Annotations) -> Self:
        """Fit on a matrix that is already aligned and scaled."""
        self.items_, self.annotators_, self.classes_ = y.items, y.annotators, y.classes
        self.n_gold_ = count_gold(y)
        held_out = self._fit(features, y)
        self._fit_consensus(features, y, held_out)
        return self

    def _fit_consensus(self, features: Any, y: Annotations, held_out: Array | None) -> None:
        """Fit confusion matrices by EM, with the classifier as each item's prior."""
        prior = self._predict_proba(features) if held_out is None else held_out
        blocks = LocalBlocks(y, _doubting_log(prior))
        steps = NoisyChannel(
            CROWD_PSEUDO_LABELS * crowd_confusion(blocks.total(vote_counts).labels),
            pooled=np.zeros(len(y.annotators), dtype=bool),
            learns_prior=False,
        )
        run = run_em(steps, blocks, [counts_under(y, prior)], max_iter=20, tol=1e-5)
        self.confusion_ = np.exp(run.parameters.log_table).transpose(0, 2, 1)
        self.newcomer_confusion_ = crowd_confusion(run.statistics.labels)
        self.class_prior_ = normalize(run.statistics.states)
        self.proba_ = blocks.rows(partial(class_posterior, run.parameters))

    def _consensus(self, features: Any, batch: Annotations) -> Array:
        """Combine features with labels in the model's codes, newcomers having the last code."""
        return self._combine_with_votes(self._predict_proba(features), batch)

    def _combine_with_votes(self, prior: Array, batch: Annotations) -> Array:
        blocks = LocalBlocks(batch, _doubting_log(prior))
        return blocks.rows(partial(class_posterior, self._channel()))

    def _channel(self) -> Channel:
        no_prior = np.zeros(len(self.classes_))
        return confusion_channel(no_prior, self.confusion_, self.newcomer_confusion_)

    def _recode(self, y: Any) -> Annotations:
        check_is_fitted(self)
        return recode_batch(as_annotations(y), self.annotators_, self.classes_)

    def _align(self, X: Any, y: Annotations) -> Any:
        return align_features(X, y)

    def _fit_features(self, table: Any, text: str | None, embed: str | None) -> Any:
        dense = not self._accepts_sparse
        self._featurizer = Featurizer.fit(table, dense=dense, text=text, embed=embed)
        self.n_features_in_ = self._featurizer.n_inputs
        return self._featurizer.transform(table)

    def _features(self, X: Any) -> Any:
        check_is_fitted(self)
        return X if self._featurizer is None else self._featurizer.transform(X)

    def _get_state(self) -> dict[str, Any]:
        featurizer = self._featurizer
        return super()._get_state() | {"featurizer": featurizer and featurizer.to_state()}

    def _set_state(self, state: dict[str, Any]) -> None:
        super()._set_state(state)
        if state["featurizer"] is not None:
            self._featurizer = Featurizer.from_state(state["featurizer"])
            self.n_features_in_ = self._featurizer.n_inputs


def featurizer_of(model: object) -> Featurizer | None:
    """How a crowdfit classifier prepares a table; None for any other model."""
    return model._featurizer if isinstance(model, CrowdClassifier) else None


def feature_matrix(model: CrowdClassifier, X: Any) -> Any:
    """The rows as the numbers that the classifier sees."""
    return model._features(X)


def training_curves(model: object) -> dict[str, list[float]]:
    """The series that a classifier recorded, one value an epoch or round."""
    return model._training_curves() if isinstance(model, CrowdClassifier) else {}


def _doubting_log(proba: Array) -> Array:
    return np.log((1 - _DOUBT) * proba.astype(float) + _DOUBT / proba.shape[1])
