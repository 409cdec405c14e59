"""The base of every estimator: what it must declare in order to be saved."""

from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from crowdfit._core.files import PathLike
from crowdfit._store.archive import write_archive
from crowdfit._store.codec import encode_model


class Saveable(BaseEstimator):
    """An estimator whose settings and fitted state are plain values.

    Plain values are None, numbers, text, lists, tuples, dicts with text keys, NumPy and sparse
    arrays, and other public estimators. The names of state fields are part of the file format:
    renaming one needs a migration.
    """

    # The attributes that this class adds to those saved by its bases.
    _state_fields: ClassVar[tuple[str, ...]] = ()

    def save(self, path: PathLike) -> None:
        """Write the fitted model to ``path``, atomically. :func:`crowdfit.load` opens it."""
        check_is_fitted(self)
        write_archive(path, *encode_model(self))

    def _get_settings(self) -> dict[str, Any]:
        """The constructor arguments to save."""
        return dict(self.get_params(deep=False))

    def _get_state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._all_state_fields()}

    def _set_state(self, state: dict[str, Any]) -> None:
        for name in self._all_state_fields():
            setattr(self, name, state[name])

    def _summary(self) -> dict[str, Any]:
        """What the fit adds to ``summary.json``, as JSON values."""
        return {}

    @classmethod
    def _all_state_fields(cls) -> list[str]:
        return [name for base in cls.__mro__[::-1] for name in vars(base).get("_state_fields", ())]
