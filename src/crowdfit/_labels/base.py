"""What every container of labels offers, whether they are on single items or on pairs."""

from abc import ABC, abstractmethod
from typing import Any, Self, TypeVar

import polars as pl

from crowdfit._core.arrays import Array
from crowdfit._core.read_log import ReadLog


class Labels(ABC):
    """The base of ``Annotations`` and ``Preferences``: all that the workflow asks of either."""

    _log: ReadLog

    @property
    def notes(self) -> list[str]:
        """How the input was understood: columns chosen, spellings merged and the like."""
        return list(self._log.notes)

    @property
    def warnings(self) -> list[str]:
        """What looked wrong in the input."""
        return list(self._log.warnings)

    @property
    @abstractmethod
    def kind(self) -> str: ...

    @property
    @abstractmethod
    def items(self) -> Array: ...

    @property
    @abstractmethod
    def annotators(self) -> Array: ...

    @property
    @abstractmethod
    def n_labels(self) -> int: ...

    @abstractmethod
    def labels_per_item(self) -> Array: ...

    @abstractmethod
    def labels_per_annotator(self) -> Array: ...

    @abstractmethod
    def to_frame(self) -> pl.DataFrame: ...

    @abstractmethod
    def with_gold(self, gold: Any) -> Self: ...

    @abstractmethod
    def _count_gold(self) -> int: ...

    @abstractmethod
    def _scale_text(self) -> str: ...

    def _check_fittable(self) -> None:  # noqa: B027
        """Refuse labels that, though there are some, can teach nothing."""

    def __len__(self) -> int:
        return len(self.items)


AnyLabels = TypeVar("AnyLabels", bound=Labels)


def scale_text(y: Labels) -> str:
    """A few words on what the labels are, such as "3 classes"."""
    return y._scale_text()
