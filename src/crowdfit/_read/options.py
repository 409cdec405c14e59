"""The reading options, declared once for the commands, the readers and the scales."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from crowdfit._catalogue import KINDS
from crowdfit._core.settings import check_choice

REPEAT_RULES = ("last", "first", "all")
MULTI_LABEL_RULES = ("error", "drop", "combine")


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of ``read_annotations``, which documents them."""

    item: str | None = None
    annotator: str | None = None
    label: str | None = None
    classes: Sequence[Any] | None = None
    input_format: str | None = None
    repeats: str | None = None
    missing: Sequence[Any] = ()
    multi_label: str = "error"
    kind: str = "nominal"
    # Whether to keep the text and other data that came with the items.
    with_item_data: bool = False
    encoding: str | None = None

    def __post_init__(self) -> None:
        check_choice("repeats", "last" if self.repeats is None else self.repeats, REPEAT_RULES)
        check_choice("kind", self.kind, KINDS)
        check_choice("multi_label", self.multi_label, MULTI_LABEL_RULES)

    def chosen(self) -> dict[str, Any]:
        """The options that say how a file is laid out and spelled, where they are not defaults."""
        # A model has its own classes, and a new batch its own annotators.
        skipped = ("classes", "exclude", "with_item_data")
        values = {each: getattr(self, each.name) for each in fields(self)}
        return {
            each.name: value
            for each, value in values.items()
            if each.name not in skipped and repr(value) not in (repr(each.default), "[]")
        }
