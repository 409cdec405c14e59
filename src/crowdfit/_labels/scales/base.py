"""What every kind of label must say of itself. Nothing here knows who labelled what."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from crowdfit._catalogue import KINDS, kind_part
from crowdfit._columns.encode import Encoded
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, option
from crowdfit._core.read_log import ReadLog
from crowdfit._read.options import ReadOptions


class LabelError(InputError):
    """One of the labels given to a scale is at fault. The caller knows where it came from."""

    def __init__(self, position: int, message: str) -> None:
        super().__init__(position, message)
        self.position, self.message = position, message

    def __str__(self) -> str:
        return self.message


class Scale(ABC):
    """Turns labels into the values that models compute with, and back."""

    kind: ClassVar[str]
    # The value of a cell that is no vote, and of an item without gold.
    blank: ClassVar[Any]

    @classmethod
    def whole_labels(
        cls, item: Encoded, annotator: Encoded, label: Encoded, options: ReadOptions, log: ReadLog
    ) -> tuple[Encoded, Encoded, Encoded]:
        """The rows, with one for each label, where a label may take several or be a blank."""
        return item, annotator, label

    def whole_gold(self, item: Encoded, label: Encoded) -> tuple[Encoded, Encoded]:
        """The same for the rows of gold."""
        return item, label

    @classmethod
    @abstractmethod
    def parse(
        cls, labels: Array, counts: Array, options: ReadOptions, log: ReadLog
    ) -> tuple[Self, Array]:
        """The scale, and the value of each distinct label, given how many rows have each."""

    @abstractmethod
    def parse_gold(self, labels: Array) -> tuple[Self, Array]:
        """The scale, which gold may extend, and the value of each distinct gold label."""

    def carry_over(self, values: Array, earlier: "Scale") -> Array:
        """Values of the scale that ``parse_gold`` extended into this one, as values of this one."""
        return values

    @abstractmethod
    def known(self, values: Array) -> Array:
        """Mark the values that are not ``blank``."""

    @abstractmethod
    def labels(self, values: Array) -> Array:
        """Known values as the user writes them."""

    @abstractmethod
    def check_fittable(self) -> None:
        """Refuse a scale on which nothing can be learned."""

    @abstractmethod
    def __str__(self) -> str:
        """A few words, such as "3 classes"."""


def declare_missing(marker: str) -> str:
    """The advice for a label that may mean no vote. With "=", a command takes -1 for no flag."""
    return f"declare it with {option('missing').removesuffix('=')}={marker}"


def scale_type(kind: str) -> type[Scale]:
    """The scale of one kind of label."""
    if kind in KINDS and KINDS[kind].scale is None:
        raise not_on_single_items(kind)
    return kind_part(kind, "scale")


def not_on_single_items(kind: str) -> InputError:
    """The error for comparisons that were given to what needs labels on single items."""
    return InputError(
        f"This needs labels on single items, and these are {kind}. Rank them with crowdfit "
        "aggregate, or in Python with Preferences and AutoRanker."
    )
