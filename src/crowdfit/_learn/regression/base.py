"""What every regressor shares: intervals, the consensus, the held-out error and the score.

    value ~ Normal(f(features), tau^2),   label ~ Normal(value + bias, noise^2)

A method supplies f and its held-out predictions. The annotators are those of ``NumericAggregator``.
"""

from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy import sparse, stats
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from crowdfit._aggregate.numeric.estimator import batch_values
from crowdfit._aggregate.numeric.fitted import FittedNumbers
from crowdfit._aggregate.numeric.rule import Rule
from crowdfit._catalogue import check_kind
from crowdfit._columns.wording import count, figure
from crowdfit._core.arrays import Z_95, Array
from crowdfit._core.errors import InputError
from crowdfit._core.notices import collecting_warnings, warn
from crowdfit._features.join import item_ids
from crowdfit._labels.annotations import Annotations, LabelsLike, as_annotations, votes_of
from crowdfit._labels.consensus import numeric_table
from crowdfit._labels.fitting import has_evidence, recode_annotators
from crowdfit._learn.learner import CrowdLearner, FeaturesLike, Matrix, is_truth
from crowdfit._learn.regression.held_out import HeldOutError
from crowdfit._learn.regression.spread import combine
from crowdfit._learn.regression.targets import Targets, Units, on_label_scale
from crowdfit._store.consistency import SHARED_AXES
from crowdfit._store.estimator import Tags

_FEWEST_ITEMS = 5
# A feature may pass the training range by this share of it before the interval widens.
_SLACK = 0.1
# Of the Student distribution that scores labels, so that a typo cannot decide between models.
_SCORE_DOF = 5


class CrowdRegressor(RegressorMixin, FittedNumbers, CrowdLearner):
    """A regressor trained straight from crowd labels."""

    _state_fields: ClassVar[tuple[str, ...]] = (
        *("held_out_rmse_", "constant_rmse_", "_helps"),
        *("_values", "_spread", "_range", "_why"),
    )
    _state_axes = {**SHARED_AXES, "_values": ("item", "figure")}  # noqa: RUF012
    _tags = Tags(kinds=("numeric",), uses_features=True)

    def predict(self, X: FeaturesLike) -> Array:
        """Predict the value from features alone.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (item, feature)
            Features like those of the fit.

        Returns
        -------
        ndarray of shape (item,)
        """
        features = self._features(X)
        return self._units.native(self._predict(features))

    def predict_interval(self, X: FeaturesLike) -> Array:
        """Predict 95% intervals for the values, from features alone.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (item, feature)
            Features like those of the fit.

        Returns
        -------
        ndarray of shape (item, 2)
            Without gold, they cannot include an error that all annotators share.
        """
        return self._rows(X, None)[:, 1:]

    def predict_consensus(self, X: "FeaturesLike | None", y: LabelsLike) -> Array:
        """Combine the regressor with a new batch of labels.

        Parameters
        ----------
        X : data frame, array, sparse matrix or None
            The batch's features, joined as in ``fit``. With None the labels stand alone.
        y : Annotations, long data frame, or array of shape (item, annotator)
            The labels, which may come from new annotators.

        Returns
        -------
        ndarray of shape (item, 3)
            The value and the ends of its 95% interval, with rows that follow ``y.items``.
        """
        batch = self._batch(y)
        if X is None:
            return batch_values(self._rule, self.annotators_, batch)
        return self._rows(self._align(X, batch), batch)

    def score(
        self, X: FeaturesLike, y: LabelsLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Score the regressor against crowd labels, which needs no gold, or against true values.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (item, feature)
            Features like those of the fit.
        y : Annotations, long data frame, or array
            Crowd labels, or a plain (item,) array of true values. An (item, 1) array is one
            annotator's labels, and comes with a warning.
        sample_weight : array of shape (item,), optional
            Weights for R². Crowd labels are not weighted.

        Returns
        -------
        float
            The log-likelihood per crowd label or, for true values, R².
        """
        if is_truth(y):
            return float(super().score(X, y, sample_weight))
        batch = self._batch(y)
        expected = on_label_scale(self._rule, self.predict(self._align(X, batch)))
        crowd = self._rule.crowd.with_newcomer()
        codes = recode_annotators(batch, self.annotators_).annotator_codes
        error = self.held_out_rmse_ / (1 + self._rule.correction.stretch) / crowd.unit
        scale = np.sqrt(crowd.variance + crowd.bias_variance + error**2)[codes] * crowd.unit
        misses = (
            votes_of(batch).values - expected[batch.item_codes] - crowd.bias[codes] * crowd.unit
        )
        return float(stats.t.logpdf(misses, _SCORE_DOF, scale=scale).mean())

    def _fit_targets(self, features: Matrix, targets: Targets) -> Array:
        """Train, and return held-out predictions in standard units; NaN for an item without."""
        raise NotImplementedError

    def _refit_targets(self, features: Matrix, targets: Targets, held_out: Array) -> Array:
        """As ``_fit_targets``, for a method that trains again once the annotators are known."""
        return held_out

    def _predict(self, features: Matrix) -> Array:
        """In standard units."""
        raise NotImplementedError

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        if (n_items := int(np.count_nonzero(has_evidence(y)))) < _FEWEST_ITEMS:
            raise InputError(
                f"A regressor needs {_FEWEST_ITEMS} labelled items to measure its error, and got "
                f"{n_items}. Label more items, or aggregate the labels without features."
            )

    def _fit(self, features: Matrix, y: Annotations) -> Array:
        self._why: list[str] = []
        with collecting_warnings(quietly=True) as of_labels:
            first = final = Targets.fit(y)
        self._units = first.units
        held_out = self._fit_targets(features, first)
        if (error := HeldOutError.measure(first, first, held_out)).helps:
            # The features are one more opinion on each item. They tell two annotators apart, and
            # measure one who never meets another.
            final = Targets.fit(y, first.units, error.as_prior(first, held_out))
        for message in [] if error.helps else of_labels:
            warn(message)
        held_out = self._refit_targets(features, final, held_out)
        self._rule, self._why = final.rule, self._why + final.why
        self._record_error(HeldOutError.measure(first, final, held_out), final, held_out)
        return held_out

    def _record_error(self, error: HeldOutError, targets: Targets, held_out: Array) -> None:
        likely, constant, self._spread = error.with_gold(targets, held_out)
        self._helps = bool(error.helps and likely < constant)
        self.held_out_rmse_ = float(np.sqrt(likely) * self._units.scale)
        self.constant_rmse_ = float(np.sqrt(constant) * self._units.scale)
        if not self._helps:
            warn(
                "The features add nothing that this method can find: on held-out items it is not "
                f"clearly better than a constant guess (an error of {figure(self.held_out_rmse_)} "
                f"against {figure(self.constant_rmse_)}). Do not predict from features alone. "
                "Check that they belong to these items, or try other features or more items."
            )

    def _fit_consensus(self, features: Matrix, y: Annotations, held_out: Array | None) -> None:
        assert held_out is not None
        table = self._table(features)
        self._range = None if table is None else np.array([table.min(axis=0), table.max(axis=0)])
        labels, predicted = batch_values(self._rule, self.annotators_, y), held_out.copy()
        if (seen := np.isnan(held_out)).any():
            predicted[seen] = self._predict(features)[seen]
        self._values = self._combined(predicted, self._spreads(features, predicted), labels, y)
        # A prediction that has learned from an item's labels is no second opinion on them.
        seen &= has_evidence(y)
        self._values[seen, 1:] = (labels + (self._values - labels)[:, :1])[seen, 1:]

    def _rows(self, X: FeaturesLike, batch: Annotations | None) -> Array:
        """(item, 3): the value and its interval, from features and any labels."""
        features = self._features(X)
        predicted = self._predict(features)
        spreads = self._spreads(features, predicted)
        if batch is None:
            return self._intervals(predicted, spreads)
        labels = batch_values(self._rule, self.annotators_, batch)
        return self._combined(predicted, spreads, labels, batch)

    def _spreads(self, features: Matrix, predicted: Array) -> Array:
        """The variance of each prediction's error."""
        line, units = self._rule.correction, self._units
        away = predicted - units.standard(np.array(line.centre + line.shift))
        spreads = (
            np.interp(predicted, *self._spread)
            + (away * line.stretch_error / (1 + line.stretch)) ** 2
        )
        if self._range is not None and (table := self._table(features)) is not None:
            low, high = self._range
            beyond = np.maximum(low - table, table - high) - _SLACK * (high - low)
            # Features and values are both in standard deviations, so this allows a slope of one.
            beyond = beyond.max(axis=1, initial=0)
            spreads += beyond**2
            if n_far := int(np.count_nonzero(beyond > 1)):
                warn(
                    f"The features of {count(n_far, 'item')} lie far outside the range that the "
                    "model was trained on. Their intervals were widened, but are a guess."
                )
        return np.asarray(spreads)

    def _table(self, features: Matrix) -> Array | None:
        """The columns that came from a table of numbers and categories."""
        if self._featurizer is None or self._featurizer.table is None:
            return None
        table = features[:, self._featurizer.blocks["table"]]
        return np.asarray(sparse.csr_array(table).toarray() if sparse.issparse(table) else table)

    def _combined(self, predicted: Array, spreads: Array, labels: Array, y: Annotations) -> Array:
        values, variances = self._units.from_intervals(labels)
        lone = y.labels_per_item() == 1
        rows = self._intervals(*combine(values, variances, predicted, spreads, lone))
        # Gold stands to the last digit, and so does a value too large for standard units.
        exact = (variances == 0) | ~np.isclose(
            self._units.native(values), labels[:, 0], 0.1, self._units.scale
        )
        return np.where((exact & ~np.isnan(values))[:, None], labels, rows)

    def _intervals(self, values: Array, variances: Array) -> Array:
        margins = Z_95 * np.sqrt(variances)
        return self._units.native(np.column_stack([values, values - margins, values + margins]))

    def _batch(self, y: LabelsLike) -> Annotations:
        check_is_fitted(self)
        batch = as_annotations(y, kind="numeric")
        check_kind(type(self).__name__, self._tags.kinds, batch.kind)
        return batch

    def _consensus_table(self) -> pl.DataFrame:
        return numeric_table(self.items_, self._values, self._n_votes)

    def _prediction_table(self, X: pl.DataFrame | None, y: Annotations | None) -> pl.DataFrame:
        if y is not None:
            return numeric_table(y.items, self.predict_consensus(X, y), y.labels_per_item())
        assert X is not None
        if not self._helps:
            warn("In training, this model was not clearly better than a constant guess.")
        return numeric_table(item_ids(X), self._rows(X, None), np.zeros(len(X), int))

    def _summary(self) -> dict[str, Any]:
        errors = {"rmse": self.held_out_rmse_, "constant_rmse": self.constant_rmse_}
        held_out = errors | {"features_help": self._helps}
        return super()._summary() | {"held_out": held_out, "auto": {"why": self._why}}

    def _get_state(self) -> dict[str, Any]:
        return super()._get_state() | {"rule": asdict(self._rule), "units": asdict(self._units)}

    def _set_state(self, state: dict[str, Any]) -> None:
        super()._set_state(state)
        self._rule = Rule.from_state(state["rule"], self.annotators_)
        self._units = Units(**state["units"])
