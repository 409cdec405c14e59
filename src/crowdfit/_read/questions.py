"""The questions that the user asks for, and the reading options of each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from crowdfit._catalogue import KINDS
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.settings import check_choice
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.headers import find_name

Setting = TypeVar("Setting")
# The options that only some kinds take. In a run of several kinds, the others do without them.
_OF_CLASSES = ("nominal", "ordinal", "multi-label")
_TAKEN_BY = {
    "none": ("multi-label",),
    "left": ("pairwise",),
    "right": ("pairwise",),
    "classes": _OF_CLASSES,
    "multi_label": ("nominal", "ordinal", "numeric"),
    **dict.fromkeys(("item", "columns", "repeats"), (*_OF_CLASSES, "numeric")),
}


@dataclass(frozen=True)
class Questions:
    """Some questions by ``names``, or ``every`` one. With neither, the input's only question.

    ``options`` are the keywords of ``ReadOptions`` that they share, less the label and the kind.
    ``kinds`` and ``classes`` are those of single questions.
    """

    names: Sequence[str] = ()
    every: bool = False
    kind: str = "nominal"
    kinds: Mapping[str, str] = field(default_factory=dict)
    classes: Mapping[str, Sequence[Any] | None] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(dict.fromkeys(self.names)))
        for kind in (self.kind, *self.kinds.values()):
            check_choice("kind", kind, KINDS)
        if self.every and self.names:
            raise InputError(
                f"{option('label')} names some questions, and {option('all_questions', True)} "
                "takes them all. Give one of the two."
            )
        if self.kinds and not (self.every or self.names):
            raise InputError(
                f"{option('kind')} is given for the question {show_some(self.kinds)}, and no "
                f"question is chosen. Add {option('label')} or {option('all_questions', True)}."
            )

    @property
    def several(self) -> bool:
        """Whether the results are to come by question."""
        return self.every or len(self.names) > 1

    def only(self) -> ReadOptions:
        """The options of the one question, for a command that takes no more."""
        if self.several:
            raise InputError(
                f"This command takes one question at a time. Name it with one {option('label')}. "
                "Several are taken by aggregate, train, predict, agreement and convert."
            )
        return next(iter(self.readings(self.names).values())) if self.names else self.reading()

    def readings(self, names: Sequence[str]) -> dict[str, ReadOptions]:
        """The options of each of the questions ``names``, which are all that there are."""
        kinds = _by_question(self.kinds, names, "kind")
        classes = _by_question(self.classes, names, "classes")
        return {name: self.reading(name, kinds.get(name), classes.get(name)) for name in names}

    def reading(
        self,
        label: str | None = None,
        kind: str | None = None,
        classes: Sequence[Any] | None = None,
    ) -> ReadOptions:
        """The options for one label. One that no kind in the run takes stays, to be refused."""
        kind = kind or self.kind
        in_run = {self.kind, *self.kinds.values()} if self.several else {kind}
        options = {
            name: value
            for name, value in self.options.items()
            if kind in _TAKEN_BY.get(name, KINDS) or in_run.isdisjoint(_TAKEN_BY[name])
        }
        if classes is not None:
            options["classes"] = classes
        return ReadOptions(**options, label=label, kind=kind)


def find_question(names: Iterable[str], given: str) -> str | None:
    """The question that the user means. Of "T0: Any birds?", either part will do."""
    names = list(names)
    if (name := find_name(names, given)) is not None:
        return str(name)
    partly = [name for name in names if find_name(name.split(": ", 1), given) is not None]
    return partly[0] if len(partly) == 1 else None


def _by_question(
    settings: Mapping[str, Setting], names: Sequence[str], what: str
) -> dict[str, Setting]:
    found = {}
    for given, setting in settings.items():
        if (name := find_question(names, given)) is None:
            raise InputError(
                f"There is no question {show_some([given])} ({option(what)}). The questions are "
                f"{show_some(names, 50)}."
            )
        found[name] = setting
    return found
