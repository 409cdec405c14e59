"""``MultiLabelClassifier``: the classes of an item from its features, its answers or both.

    P(class | features) = expit(intercept[class] + slope[class] * score[class])
    log-odds given the answers too = their own log-odds + lift
    lift = logit(P(class | features)) - logit(the class's share)

The link is Platt's ("Probabilistic outputs for support vector machines", 1999), fitted to held-out
scores. Annotators are learned against those scores, so no answer vouches for itself.
"""

from functools import partial
from typing import Any, ClassVar

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import expit, logit
from sklearn.utils.validation import check_is_fitted

from crowdfit._aggregate.sets.rule import Rule, fit_rule
from crowdfit._annotators.detection import DetectionSteps, Strengths
from crowdfit._annotators.pooled_logistic import WeightPrior, fit_pooled, weigh
from crowdfit._columns.encode import encode, is_frame
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.notices import warn, warn_first
from crowdfit._core.settings import Seed, make_rng
from crowdfit._em.set_blocks import SetBlocks
from crowdfit._features.join import item_ids
from crowdfit._labels.annotations import Annotations, LabelsLike, as_annotations
from crowdfit._labels.consensus import set_labels, set_table
from crowdfit._labels.fitting import has_evidence, has_gold
from crowdfit._labels.scales.set_rows import fill_blanks
from crowdfit._labels.scales.sets import ClassSets
from crowdfit._labels.sets import in_set_classes
from crowdfit._learn.learner import CrowdLearner, FeaturesLike, Matrix, is_truth
from crowdfit._learn.sets.scores import fit_scorer, model_from_state
from crowdfit._metrics.sets import score_sets
from crowdfit._store.consistency import SHARED_AXES
from crowdfit._store.estimator import Tags

# On the class's own log-odds, a constant and the score.
_LINK_PRIORS = (WeightPrior(1, 0, 0), WeightPrior(0, 2, 1), WeightPrior(6, 5, 3))
_LINK_ROUNDS = 4
_MOST_LINK_CELLS = 400_000
# Features that remove less than this share of the held-out squared error tell nothing.
_LEAST_EXPLAINED = 0.01


class MultiLabelClassifier(CrowdLearner):
    """Learns which classes apply to an item from its features and the crowd's answers.

    It needs no torch. The annotators are modelled as in :class:`MultiLabelAggregator`, and the
    features help to judge them, even where each item has a single answer.

    Parameters
    ----------
    random_state : int, Generator or None, default=None
        Seeds the folds, and the choice of landmarks in a large table.

    Attributes
    ----------
    items_, annotators_, classes_ : ndarray
        The ids and classes that the axes below follow.
    proba_ : ndarray of shape (n_items, n_classes)
        The chance that each class applies to each training item, from features and answers.
    labels_ : ndarray of shape (n_items,)
        The classes whose chance is above one half, joined by "|"; "" if there are none.
    class_prior_ : ndarray of shape (n_classes,)
        The share of the items that have each class.
    consensus_ : polars.DataFrame
        The columns ``item``, ``label``, ``confidence``, ``votes`` and ``p_<class>``.
    n_gold_ : int
        How many gold labels matched an item.
    warnings_ : list of str
        What the fit warned of.

    Examples
    --------
    >>> from crowdfit import simulate
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> y = simulate.multi_label_annotators(X > 0, [0.9] * 3, classes=["a", "b"], random_state=0)
    >>> MultiLabelClassifier().fit(X, y).predict([[1, 1], [-1, 1], [-1, -1]]).tolist()
    ['a|b', 'b', '']
    """

    _state_fields: ClassVar[tuple[str, ...]] = (
        *("classes_", "proba_", "class_prior_"),
        *("_link", "_explained"),
    )
    _state_axes = {**SHARED_AXES, "_link": ("term", "class")}  # noqa: RUF012
    _summary_fields = ("classes_", "class_prior_")
    _accepts_sparse = True
    _tags = Tags(kinds=("multi-label",), uses_features=True)

    def __init__(self, *, random_state: Seed = None) -> None:
        self.random_state = random_state

    @property
    def labels_(self) -> Array:
        """The consensus of the training items."""
        return set_labels(self.classes_, self.proba_)

    def predict_proba(self, X: FeaturesLike) -> Array:
        """Predict the chance that each class applies, from features alone.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (item, feature)
            Features like those of the fit.

        Returns
        -------
        ndarray of shape (item, class)
            Rows follow ``X``, and columns follow ``classes_``.
        """
        return expit(self._log_odds(self._scores(X)))

    def predict(self, X: FeaturesLike) -> Array:
        """Predict the classes from features alone.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (item, feature)
            Features like those of the fit.

        Returns
        -------
        ndarray of shape (item,)
            As ``labels_``.
        """
        proba = self.predict_proba(X)
        return set_labels(self.classes_, proba)

    def predict_consensus(self, X: "FeaturesLike | None", y: LabelsLike) -> Array:
        """Combine the classifier with a new batch of answers.

        Parameters
        ----------
        X : data frame, array, sparse matrix or None
            The batch's features, joined as in ``fit``. With None the answers stand alone.
        y : Annotations, long data frame, or array of shape (item, annotator)
            The answers, which may come from new annotators.

        Returns
        -------
        ndarray of shape (item, class)
            Probabilities, with rows that follow ``y.items``; NaN for an item with no evidence.
        """
        batch = self._batch(y)
        if X is None:
            return SetBlocks(batch).rows(self._rule_for(batch).proba)
        return self._combine(self._scores(self._align(X, batch)), batch)

    def score(self, X: FeaturesLike, y: LabelsLike) -> float:
        """Score the classifier against the crowd's answers, which needs no gold, or the truth.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (item, feature)
            Features like those of the fit.
        y : Annotations, long data frame, or array
            The crowd's answers, or the true classes. Those are either an (item,) array written as
            ``predict`` or gold is, in which a blank says that no class applies, or an (item, class)
            array of 0 and 1 whose columns follow ``classes_``. Any other two-dimensional array,
            such as a list of equally long lists, holds answers, with a column for each annotator.

        Returns
        -------
        float
            The log-likelihood per answer or, for true classes, the micro-F1.
        """
        check_is_fitted(self)
        if (truth := _true_sets(y, self.classes_)) is not None:
            return _micro_f1(truth, self.predict_proba(X) > 0.5)
        batch = self._batch(y)
        if not batch.n_labels:
            raise InputError("There are no answers to score. Give at least one answered item.")
        rates = self._rule_for(batch).rates
        lift = self._log_odds(self._scores(self._align(X, batch))) - logit(rates.share)
        counts = SetBlocks(batch, lift).total(partial(DetectionSteps(Strengths()).e_step, rates))
        return float(counts.log_likelihood / counts.answers.sum())

    def _batch(self, y: LabelsLike) -> Annotations:
        check_is_fitted(self)
        return in_set_classes(as_annotations(y, kind=ClassSets.kind), self.classes_)

    def _rule_for(self, batch: Annotations) -> Rule:
        return self._rule.for_batch(batch.annotators, self.annotators_)

    def _scores(self, X: FeaturesLike) -> Array:
        features = self._features(X)
        return self._model.scores(features)

    def _record_axes(self, y: Annotations) -> None:
        super()._record_axes(y)
        self.classes_, self._gold_rows = y.classes, np.flatnonzero(has_gold(y))

    def _fit(self, features: Matrix, y: Annotations) -> Array:
        rng, known = make_rng(self.random_state), has_evidence(y)
        labelled, rows = y[known], features[known]
        blocks, fit = SetBlocks(labelled), fit_rule(labelled)
        for _ in range(2):
            # Targets take nothing from the features, which would leak an item's answers back.
            targets = blocks.rows(fit.rule.proba)
            self._model, held_out = fit_scorer(rows, targets, rng)
            self._fit_link(held_out, targets, rng)
            fit = fit_rule(labelled, self._lift(held_out))
        self._rule = fit.rule
        centred = targets - targets.mean(axis=0)
        error, spread = np.sum((centred - held_out) ** 2), np.sum(centred**2)
        self._explained = float(max(1 - error / spread, 0)) if spread > 1e-9 else 0.0
        warn_first(fit.warnings)
        if self._explained < _LEAST_EXPLAINED:
            warn(
                "The features tell nothing of the classes of held-out items, so predictions from "
                "them are only the classes' shares. Check that the ids of the features and the "
                "labels line up, or give other features or more items."
            )
        scores = np.empty((len(y), len(y.classes)))
        scores[known] = held_out
        scores[~known] = self._model.scores(features[~known])
        return scores

    def _fit_link(self, scores: Array, targets: Array, rng: np.random.Generator) -> None:
        """EM, since targets from a few noisy answers are less sure than the truth is."""
        self.class_prior_ = (targets.sum(axis=0) + 0.5) / (len(targets) + 1)
        rows = rng.permutation(len(targets))[: max(_MOST_LINK_CELLS // targets.shape[1], 2_000)]
        scores, posterior, own = scores[rows], targets[rows], logit(targets[rows])
        for _ in range(_LINK_ROUNDS):
            self._link = fit_pooled(self._terms(scores), posterior, _LINK_PRIORS)
            posterior = expit(own + self._lift(scores))

    def _fit_consensus(self, features: Matrix, y: Annotations, held_out: Array | None) -> None:
        assert held_out is not None
        self.proba_ = self._combine(held_out, y)

    def _terms(self, scores: Array) -> Array:
        return np.array(np.broadcast_arrays(logit(self.class_prior_), 1.0, scores))

    def _log_odds(self, scores: Array) -> Array:
        return weigh(self._terms(scores), self._link)

    def _lift(self, scores: Array) -> Array:
        return self._log_odds(scores) - logit(self.class_prior_)

    def _combine(self, scores: Array, batch: Annotations) -> Array:
        proba = SetBlocks(batch, self._lift(scores)).rows(self._rule_for(batch).proba)
        return np.where(np.isnan(proba), expit(self._log_odds(scores)), proba)

    def _consensus_table(self) -> pl.DataFrame:
        return set_table(self.items_, self.classes_, self.proba_, self._n_votes)

    def _prediction_table(self, X: pl.DataFrame | None, y: Annotations | None) -> pl.DataFrame:
        if y is None:
            assert X is not None
            return set_table(
                item_ids(X), self.classes_, self.predict_proba(X), np.zeros(len(X), int)
            )
        return set_table(y.items, self.classes_, self.predict_consensus(X, y), y.labels_per_item())

    def _get_state(self) -> dict[str, Any]:
        return super()._get_state() | {"rule": self._rule.to_state(), "model": vars(self._model)}

    def _set_state(self, state: dict[str, Any]) -> None:
        super()._set_state(state)
        self._rule = Rule.from_state(state["rule"], self.annotators_, self.classes_)
        self._model = model_from_state(state["model"])

    def _summary(self) -> dict[str, Any]:
        why = (
            f"On held-out items, the features explain {self._explained:.0%} of the variance of "
            "the probabilities that the answers give."
        )
        return {"auto": {"explained": self._explained, "why": [why]}}


def _true_sets(y: Any, classes: Array) -> Array | None:
    """(item, class) booleans, any new classes coming last; or None if ``y`` is crowd answers."""
    if not (isinstance(y, Annotations) or is_frame(y)):
        cells = np.asarray(y.toarray() if sparse.issparse(y) else y, dtype=object)
        if cells.shape[1:] == classes.shape and np.isin(cells, (0, 1)).all():
            return cells.astype(bool)
    if not is_truth(y):
        return None
    label = encode(y)
    label = fill_blanks(label, label.codes < 0)
    scale, values = ClassSets(classes, np.zeros((0, len(classes)), bool)).parse_gold(label.values)
    return scale.members[values[label.codes]]


def _micro_f1(truth: Array, predicted: Array) -> float:
    """1 if no class is true or predicted anywhere."""
    if len(truth) != len(predicted):
        raise InputError(
            f"There are {len(predicted):,} rows of features and {len(truth):,} true sets of "
            "classes. Give one for each row, in the same order."
        )
    unknown = truth.shape[1] - predicted.shape[1]
    f1 = score_sets(truth, np.pad(predicted, ((0, 0), (0, unknown))))["f1_micro"]
    return 1.0 if f1 is None else float(f1)
