"""The base of every estimator: its tags, its warnings, and what it declares to be saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import signature
from typing import Any, ClassVar, NamedTuple, cast

import polars as pl

from crowdfit._catalogue import check_kind
from crowdfit._core.arrays import Array
from crowdfit._core.files import PathLike
from crowdfit._core.notices import collecting_warnings
from crowdfit._labels.annotations import Annotations, read_log
from crowdfit._labels.base import Labels
from crowdfit._store.archive import write_archive
from crowdfit._store.codec import encode_model, is_fitted
from crowdfit._store.consistency import SHARED_AXES, Axes, check_state
from crowdfit._store.migrations import migrate_attributes

_is_inner_fit = ContextVar("is_inner_fit", default=False)


class Tags(NamedTuple):
    """What other layers may ask of a model."""

    kinds: tuple[str, ...] = ("nominal", "ordinal")  # of label, that it can be fitted to
    uses_features: bool = False
    calibrated: bool = False  # its probabilities can be taken at their word
    discounts_copies: bool = False  # and lists them in ``near_copies_``
    updates: bool = False  # by ``partial_fit``
    predicts_noise: bool = False  # for each item and annotator, by ``predict_noise``


class Estimator:
    """An estimator whose settings and fitted state are plain values.

    Plain values are None, numbers, text, lists, tuples, dicts with text keys, NumPy and sparse
    arrays, and other public estimators. The names of state fields are part of the file format:
    renaming one needs a migration. ``estimator_class`` makes it a scikit-learn estimator.
    """

    # The attributes that this class adds to those saved by its bases.
    _state_fields: ClassVar[tuple[str, ...]] = (
        "warnings_",
        "_n_votes",
        "_gold_rows",
        "_kind",
        "_reading",
    )
    # The fitted attributes that go into ``summary.json``.
    _summary_fields: ClassVar[tuple[str, ...]] = ()
    # The axes of saved arrays, which loading checks against each other.
    _state_axes: ClassVar[Axes] = SHARED_AXES
    _tags: ClassVar[Tags] = Tags()
    warnings_: list[str]
    classes_: Array
    n_gold_: int
    _kind = "nominal"
    # The options with which a command read the labels.
    _reading: dict[str, Any] | None = None
    # For each fitted item. Files of format version 1 do not have it.
    _n_votes: Array | None = None
    # The fitted items whose consensus is gold, where the model keeps them.
    _gold_rows: Array | None = None

    @property
    def consensus_(self) -> pl.DataFrame:
        """The consensus of the fitted items, with their ids, as in ``consensus.csv``."""
        check_fitted(self)
        return self._consensus_table()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in sorted(signature(type(self)).parameters)}

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, which holds no code and no pickle.

        Parameters
        ----------
        path : str or path-like
            Where to write, by custom ``model.crowdfit``. A file that is already there is replaced
            only once the new one is complete.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If the model has not been fitted.
        InputError
            If the model holds an estimator of your own, or is past a model file's size limit.

        See Also
        --------
        crowdfit.load : Opens the file, in this release or any later one.

        Notes
        -----
        The file holds the item and annotator ids and the consensus, and for some methods training
        rows or a vocabulary. Share it as you would the data.
        """
        check_fitted(self)
        write_archive(path, *encode_model(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """skops and pickle restore attributes directly, and those may be an older release's."""
        self.__dict__.update(state)
        if is_fitted(self):
            self.__dict__.update(migrate_attributes(self.__dict__))

    @contextmanager
    def _fitting(self, y: Labels) -> Iterator[None]:
        """Refuse labels that the model cannot take, check the fit, and keep its warnings."""
        check_kind(type(self).__name__, self._tags.kinds, y.kind)
        with collecting_warnings() as collected:
            with inner_fits():
                yield
            if not _is_inner_fit.get():
                self._check_fit(y)
        self.warnings_, self._n_votes, self._kind = collected, y.labels_per_item(), y.kind
        self._reading = read_log(y).options

    def _check_fit(self, y: Any) -> None:
        """Warn if the consensus of ``y``, which has just been fitted, should not be believed."""

    def _consensus_table(self) -> pl.DataFrame:
        raise NotImplementedError

    def _consensus_parts(self) -> Iterator[pl.DataFrame]:
        """The rows of that table, in parts if the whole would take much memory."""
        yield self._consensus_table()

    def _prediction_table(self, X: pl.DataFrame | None, y: Annotations | None) -> pl.DataFrame:
        """The same columns for new items, from their features, their labels or both."""
        raise NotImplementedError

    def _get_settings(self) -> dict[str, Any]:
        """The constructor arguments to save."""
        return dict(self.get_params(deep=False))

    def _get_state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._all_state_fields()}

    def _set_state(self, state: dict[str, Any]) -> None:
        check_state(state, self._state_axes)
        for name in self._all_state_fields():
            setattr(self, name, state[name])

    def _summary(self) -> dict[str, Any]:
        """What the fit adds to ``summary.json``, as JSON values."""
        return {}

    @classmethod
    def _all_state_fields(cls) -> list[str]:
        return [name for base in cls.__mro__[::-1] for name in vars(base).get("_state_fields", ())]


@contextmanager
def inner_fits() -> Iterator[None]:
    """Fits inside are steps of a larger job, such as its folds, and are not checked one by one."""
    token = _is_inner_fit.set(True)
    try:
        yield
    finally:
        _is_inner_fit.reset(token)


def check_fitted(model: Estimator) -> None:
    """Raise scikit-learn's ``NotFittedError`` unless the model has been fitted."""
    if not is_fitted(model):
        from sklearn.exceptions import NotFittedError

        raise NotFittedError(f"This {type(model).__name__} is not fitted yet. Call fit first.")


def tags_of(model: object) -> Tags | None:
    """A crowdfit estimator's tags; None for anything else."""
    return model._tags if isinstance(model, Estimator) else None


def gold_rows(model: Estimator) -> Array | None:
    """The positions of the fitted items that had gold, if the model kept them."""
    return model._gold_rows


def fitted_votes(model: Estimator) -> Array | None:
    """How many labels each fitted item had, if the model kept that."""
    return model._n_votes


def fitted_kind(model: Estimator) -> str:
    """The kind of label that a model was fitted to."""
    return model._kind


def fitted_reading(model: Estimator) -> dict[str, Any]:
    """The reading options that were chosen for a model's labels."""
    return model._reading or {}


def fitted_grades(model: Estimator) -> list[Any] | None:
    """A model's classes if they are in order, which new labels then need not state again."""
    return model.classes_.tolist() if model._kind == "ordinal" else None


def fit_summary(model: Estimator) -> dict[str, Any]:
    """What a fit adds to ``summary.json``."""
    fields = {name.rstrip("_"): getattr(model, name) for name in model._summary_fields}
    return fields | {"gold_matched": model.n_gold_, "convergence": None} | model._summary()


def consensus_parts(model: Estimator) -> Iterator[pl.DataFrame]:
    """``consensus_``, to be written a part at a time."""
    return model._consensus_parts()


def prediction_table(model: Estimator, X: pl.DataFrame | None, y: Labels | None) -> pl.DataFrame:
    """What ``predict`` writes. Given both, the rows of ``X`` follow the items of ``y``."""
    return model._prediction_table(X, cast("Annotations | None", y))
