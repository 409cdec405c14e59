"""The reading options, declared once for the commands, the readers and the scales."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from crowdfit._catalogue import KINDS
from crowdfit._columns.cells import as_values
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.settings import check_choice
from crowdfit._read.tables.headers import name_key

REPEAT_RULES = ("last", "first", "all")
MULTI_LABEL_RULES = ("error", "drop", "combine")
SHAPES = ("long", "wide", "counts", "per-annotator")
# Each has a module of its name in ``exports``. They are detected in this order.
PLATFORM_NAMES = (
    *("label-studio", "mturk", "toloka", "prodigy", "argilla", "doccano", "sagemaker"),
    *("zooniverse", "appen"),
)
# Every spelling of a format, by its ``name_key``. A file's type needs none: its content shows it.
_FORMATS = (
    {name_key(name): name for name in (*SHAPES, *PLATFORM_NAMES)}
    | {"crowdflower": "appen", "figureeight": "appen", "mechanicalturk": "mturk"}
    | dict.fromkeys(("auto", "table", "csv", "tsv", "xlsx", "excel", "parquet", "json", "jsonl"))
)


class SeveralQuestions(InputError):
    """The input holds several questions. Each of ``questions`` works as ``label``.

    ``cause`` says what shows them, and ``advice`` is a further sentence on another mend.
    Under ``all_questions``, a reader raises this to list them, even if there is one. It then adds
    what it ``passed_over``, and any ``doubt`` that these are questions at all.
    """

    def __init__(
        self,
        questions: Sequence[str],
        cause: str = "",
        advice: str = "",
        *,
        passed_over: Sequence[str] = (),
        doubt: str = "",
    ) -> None:
        self.questions, self.passed_over, self.doubt = list(questions), list(passed_over), doubt
        super().__init__(
            f"{cause or 'There are several questions'}: {show_some(self.questions, 20)}. Choose "
            f"one with {option('label')}, or take each in turn with "
            f"{option('all_questions', True)}. {advice}".rstrip()
        )

    def reworded(self, message: str) -> "SeveralQuestions":
        """The same questions under another message."""
        error = SeveralQuestions(self.questions, passed_over=self.passed_over, doubt=self.doubt)
        error.args = (message,)
        return error

    def __reduce__(self) -> tuple[Any, ...]:
        return SeveralQuestions, (self.questions,), {"args": self.args}


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of ``read_annotations``, which documents them."""

    # A column, or a tuple of several.
    item: Any = None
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
    left: str | None = None
    right: str | None = None
    columns: Sequence[Any] = ()
    no_header: bool = False
    sheet: Sequence[str] = ()
    exclude: Any = ()
    none: Any = None
    # The categories of the label column, if its type puts them in order.
    column_order: Any = None
    # Whether to list the questions, by raising ``SeveralQuestions``, rather than choose one.
    all_questions: bool = False

    def __post_init__(self) -> None:
        for name in ("columns", "sheet", "exclude"):
            given = getattr(self, name)
            object.__setattr__(self, name, () if given is None else tuple(as_values(given)))
        if isinstance(item := self.item, list | tuple):
            object.__setattr__(
                self, "item", tuple(item) if len(item) > 1 else next(iter(item), None)
            )
        if (given := self.input_format) is not None:
            if name_key(given) not in _FORMATS:
                check_choice(option("input_format").rstrip("="), given, (*SHAPES, *PLATFORM_NAMES))
            object.__setattr__(self, "input_format", _FORMATS[name_key(given)])
        check_choice("repeats", "last" if self.repeats is None else self.repeats, REPEAT_RULES)
        check_choice(option("kind").rstrip("="), self.kind, KINDS)
        check_choice("multi_label", self.multi_label, MULTI_LABEL_RULES)
        if self.none is not None and self.kind != "multi-label":
            raise InputError(
                f"{option('none')} names the answer that no class applies, and needs "
                f"{option('kind', 'multi-label')}."
            )
        if self.kind == "multi-label" and self.multi_label != "error":
            raise InputError(
                f"{option('multi_label', self.multi_label)} makes one class of an answer, and "
                f"{option('kind', 'multi-label')} keeps them all. Give one of the two."
            )
        if self.kind == "multi-label" and self.input_format == "counts":
            raise InputError(
                "Counts of votes do not say which classes were named together. For "
                f"{option('kind', 'multi-label')}, give each annotator's answer."
            )
        if self.kind != "pairwise" and (self.left is not None or self.right is not None):
            raise InputError(
                f"{option('left')} and {option('right')} name the two things compared, and need "
                f"{option('kind', 'pairwise')}."
            )

    def chosen(self) -> dict[str, Any]:
        """The options that say how a file is laid out and spelled, where they are not defaults."""
        # A model has its own classes, and a new batch its own annotators.
        skipped = ("classes", "exclude", "with_item_data", "column_order")
        values = {each: getattr(self, each.name) for each in fields(self)}
        return {
            each.name: value
            for each, value in values.items()
            if each.name not in skipped and repr(value) not in (repr(each.default), "[]")
        }
