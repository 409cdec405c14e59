"""What every model of features shares, whatever the kind of label: joining, featurising, saving."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from crowdfit._columns.encode import is_frame
from crowdfit._core.arrays import Array
from crowdfit._core.errors import FeatureError, InputError
from crowdfit._core.notices import warn
from crowdfit._em.threads import within_thread_count
from crowdfit._features.featurizer import Featurizer
from crowdfit._features.images import DEFAULT_ENCODER
from crowdfit._features.join import align_features
from crowdfit._features.reuse import fit_once, transform_once
from crowdfit._labels.annotations import Annotations, GoldLike, LabelsLike, as_annotations
from crowdfit._labels.fitting import check_fittable, count_gold
from crowdfit._store.estimator import Estimator, Tags

if TYPE_CHECKING:
    import pandas as pd
    from torch.utils.data import Dataset

Matrix: TypeAlias = Array | sparse.csr_array
FeaturesLike: TypeAlias = "pl.DataFrame | pd.DataFrame | ArrayLike | sparse.sparray | Dataset[Any]"


class CrowdLearner(BaseEstimator, Estimator):
    """A model that is trained on features, straight from crowd labels."""

    _state_fields: ClassVar[tuple[str, ...]] = ("items_", "annotators_", "n_gold_")
    # Whether the model takes a CSR matrix as well as an array.
    _accepts_sparse: ClassVar[bool] = False
    _tags = Tags(uses_features=True)
    # None for a model that was fitted on a ready matrix, or whose backbone reads its input.
    _featurizer: Featurizer | None = None

    def fit(
        self,
        X: FeaturesLike,
        y: LabelsLike,
        gold: GoldLike = None,
        *,
        text: str | None = None,
        embed: str | None = None,
        image: str | None = None,
    ) -> Self:
        """Train on the items' features and the crowd's labels.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (item, feature)
            A frame with an ``item`` column is joined by id. Other rows follow ``y.items``.
            A list of strings is text.
            Categories, missing values and scaling are handled, and saved with the model.
        y : Annotations, long data frame, or array of shape (item, annotator)
            The crowd's labels.
        gold : dict, series or data frame, optional
            Known true labels, as for ``Annotations.with_gold``.
        text : str, optional
            The column of ``X`` that holds text.
        embed : str, optional
            The name or folder of a sentence-transformers model to embed that text with.
            Given ``image``, that of the images' encoder instead: by default facebook/dinov2-small.
        image : str, optional
            The column of ``X`` that holds the path of each item's image.

        Returns
        -------
        self
            The fitted model.

        Raises
        ------
        InputError
            If the labels, the features or a setting cannot be used.
        """
        annotations = as_annotations(y, gold, self._tags.kinds[0])
        with within_thread_count(), self._fitting(annotations):
            check_fittable(annotations)
            # Featurising text can take minutes, so anything that can be refused is refused first.
            self._check(annotations)
            table = self._align(X, annotations)
            embed = embed or (image and DEFAULT_ENCODER)
            self._choose_input(table, annotations, text, embed)
            try:
                features = self._fit_features(table, text, embed, image)
            except InputError as error:
                raise FeatureError(str(error)) from error
            self._record_axes(annotations)
            self._learn(features, annotations)
        return self

    def _learn(self, features: Matrix, y: Annotations) -> None:
        self._fit_consensus(features, y, self._fit(features, y))

    def _check(self, y: Annotations) -> None:
        """Refuse bad settings, and labels that the method cannot take."""

    def _record_axes(self, y: Annotations) -> None:
        self.items_, self.annotators_, self.n_gold_ = y.items, y.annotators, count_gold(y)

    def _fit(self, features: Matrix, y: Annotations) -> Array | None:
        """Train on the scaled matrix. Return out-of-sample predictions if the method has them."""
        raise NotImplementedError

    def _fit_consensus(self, features: Matrix, y: Annotations, held_out: Array | None) -> None:
        """Combine the training items' labels with ``held_out``, or else with a prediction."""
        raise NotImplementedError

    def _training_curves(self) -> dict[str, list[float]]:
        """Named series, one value per epoch or round, for the report."""
        return {}

    def _align(self, X: FeaturesLike, y: Annotations) -> Any:
        return align_features(X, y)

    def _choose_input(
        self, table: Any, y: Annotations, text: str | None, embed: str | None
    ) -> None:
        """Decide whether the table is featurised, or goes to a user's own part as it is."""

    def _matrix(self, features: Any) -> Any:
        """The result of ``_features`` as numbers."""
        return features

    def _fit_features(
        self, table: Any, text: str | None, embed: str | None, image: str | None
    ) -> Any:
        dense = not self._accepts_sparse
        self._featurizer = fit_once(table, dense=dense, text=text, embed=embed, image=image)
        self.n_features_in_ = self._featurizer.n_inputs
        return transform_once(self._featurizer, table)

    def _features(self, X: FeaturesLike) -> Any:
        check_is_fitted(self)
        return X if self._featurizer is None else transform_once(self._featurizer, X)

    def _get_state(self) -> dict[str, Any]:
        featurizer = self._featurizer
        return super()._get_state() | {"featurizer": featurizer and featurizer.to_state()}

    def _set_state(self, state: dict[str, Any]) -> None:
        super()._set_state(state)
        if state["featurizer"] is not None:
            self._featurizer = Featurizer.from_state(state["featurizer"])
            self.n_features_in_ = self._featurizer.n_inputs


class IterativeLearner(CrowdLearner):
    """A learner that reports ``n_iter_`` and ``converged_``."""

    _state_fields: ClassVar[tuple[str, ...]] = ("n_iter_", "converged_")
    n_iter_: int
    converged_: bool

    def _summary(self) -> dict[str, Any]:
        convergence = {"converged": self.converged_, "iterations": self.n_iter_}
        return super()._summary() | {"convergence": convergence}


def is_truth(y: LabelsLike) -> bool:
    """Whether what ``score`` was given is one true label an item, and not crowd labels."""
    if isinstance(y, Annotations) or is_frame(y):
        return False
    shape = np.asarray(y, dtype=object).shape
    if shape[1:] == (1,):
        warn(
            "y is a table with one column, so it was read as one annotator's labels, and the score "
            "is their log-likelihood. If these are the true labels, pass np.ravel(y). If they are "
            "an annotator's, pass Annotations.from_wide(y)."
        )
    return len(shape) == 1


def featurizer_of(model: object) -> Featurizer | None:
    """How a crowdfit learner prepares a table; None for any other model."""
    return model._featurizer if isinstance(model, CrowdLearner) else None


def feature_matrix(model: CrowdLearner, X: FeaturesLike) -> Any:
    """The rows as the numbers that the model sees."""
    return model._matrix(model._features(X))


def training_curves(model: object) -> dict[str, list[float]]:
    """The series that a classifier recorded, one value an epoch or round."""
    return model._training_curves() if isinstance(model, CrowdLearner) else {}


def row_chunks(rows: Any, size: int = 4_096) -> Iterator[Any]:
    """Consecutive parts of a matrix, to bound the memory of a prediction. There is at least one."""
    return (rows[start : start + size] for start in range(0, max(rows.shape[0], 1), size))


def absolute_correlation(rows: Array) -> Array:
    """Between each two rows. One that is constant correlates with itself alone."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
    correlation = np.minimum(np.abs(unit @ unit.T), 1)
    np.fill_diagonal(correlation, 1)
    return correlation
