"""Groups of flags, each declared once and handed to a command as one object."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from crowdfit._cli.options import (
    ENCODING_HELP,
    KIND_HELP,
    NONE_HELP,
    DropUnmatched,
    Images,
    parse_class_lists,
    parse_kinds,
)

if TYPE_CHECKING:
    from crowdfit._read.options import ReadOptions
    from crowdfit._read.questions import Questions
    from crowdfit._workflow.inputs import FeatureOptions

_reading = partial(Option, rich_help_panel="Reading labels")


class RepeatRule(StrEnum):
    last = "last"
    first = "first"
    all = "all"


class MultiLabelRule(StrEnum):
    error = "error"
    drop = "drop"
    combine = "combine"


def questions(
    item: Annotated[
        list[str] | None,
        _reading(
            metavar="COLUMN", help="The column of item ids. Repeat it if several name an item."
        ),
    ] = None,
    annotator: Annotated[
        str | None, _reading(metavar="COLUMN", help="The column of annotator ids.")
    ] = None,
    label: Annotated[
        list[str] | None,
        _reading(metavar="COLUMN", help="The column or question to read. Repeat it for several."),
    ] = None,
    all_questions: Annotated[
        bool, _reading("--all-questions", help="Take every question, each on its own.")
    ] = False,
    classes: Annotated[
        list[str] | None,
        _reading(
            metavar="A,B,C", help="Every class, in order. Q=A,B,C is for one of several questions."
        ),
    ] = None,
    input_format: Annotated[
        str | None,
        _reading(
            metavar="NAME",
            help="Detected by default. One of long, wide, counts, per-annotator, label-studio, "
            "mturk, toloka, prodigy, argilla, doccano, sagemaker, zooniverse, appen.",
        ),
    ] = None,
    repeats: Annotated[
        RepeatRule | None,
        _reading(
            help="Which of an annotator's votes on one item count. By default the last, but the "
            "first in Zooniverse exports."
        ),
    ] = None,
    missing: Annotated[
        list[str] | None, _reading(metavar="VALUE", help="A label that means no vote, such as NA.")
    ] = None,
    multi_label: Annotated[
        MultiLabelRule,
        _reading(help="What to do with several labels, short of --kind multi-label."),
    ] = MultiLabelRule.error,
    kind: Annotated[
        list[str] | None,
        _reading(
            metavar="KIND", help=f"{KIND_HELP} By default nominal. Q=KIND is for one question."
        ),
    ] = None,
    none: Annotated[str | None, _reading(metavar="VALUE", help=NONE_HELP)] = None,
    left: Annotated[
        str | None, _reading(metavar="COLUMN", help="With pairwise: the first thing compared.")
    ] = None,
    right: Annotated[
        str | None, _reading(metavar="COLUMN", help="With pairwise: the second thing compared.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        _reading(
            metavar="PATTERN", help="The columns of a wide table that hold labels, as in 'coder*'."
        ),
    ] = None,
    exclude: Annotated[
        list[str] | None, _reading(metavar="ANNOTATOR", help="An annotator to leave out.")
    ] = None,
    sheet: Annotated[
        list[str] | None, _reading(metavar="NAME", help="A sheet to read. By default all.")
    ] = None,
    no_header: Annotated[
        bool, _reading("--no-header", help="The first row is data. Columns are called 1, 2, ...")
    ] = False,
    encoding: Annotated[str | None, _reading(metavar="NAME", help=ENCODING_HELP)] = None,
) -> "Questions":
    """The flags of every command that reads labels."""
    from crowdfit._read.questions import Questions

    plain_kind, kinds = parse_kinds(kind)
    plain_classes, own_classes = parse_class_lists(classes, label or [], every=all_questions)
    options = {
        "item": item,
        "annotator": annotator,
        "classes": plain_classes,
        "input_format": input_format,
        "repeats": repeats and repeats.value,
        "missing": missing or (),
        "multi_label": multi_label.value,
        "none": none,
        "left": left,
        "right": right,
        "columns": columns or (),
        "exclude": exclude or (),
        "sheet": sheet or (),
        "no_header": no_header,
        "encoding": encoding,
    }
    return Questions(label or (), all_questions, plain_kind, kinds, own_classes, options)


@wraps(questions)
def _one_question(**flags: Any) -> "ReadOptions":
    return questions(**flags).only()


def feature_options(
    features: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A table with an item column. With --text, the labels' own file can supply it.",
        ),
    ] = None,
    text: Annotated[
        str | None, Option(metavar="COLUMN", help="A column of text to learn from.")
    ] = None,
    embed: Annotated[
        str | None,
        Option(
            metavar="MODEL", help="A pretrained encoder, by name or folder, for --images or --text."
        ),
    ] = None,
    min_share: Annotated[
        float | None,
        Option(
            metavar="FRACTION", help="Keep annotators who labelled at least this share of items."
        ),
    ] = None,
    drop_unmatched: DropUnmatched = False,
    images: Images = None,
) -> "FeatureOptions":
    """The flags of every command that learns from features."""
    from crowdfit._workflow.inputs import FeatureOptions

    return FeatureOptions(features, text, embed, min_share, drop_unmatched, images)


_GROUPS: dict[object, Callable[..., object]] = {
    "Questions": questions,
    "ReadOptions": _one_question,
    "FeatureOptions": feature_options,
}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a group's flags in place of each parameter that has the group's type."""
    own = inspect.signature(command).parameters.values()
    groups = {p.name: _GROUPS[p.annotation] for p in own if isinstance(p.annotation, str)}
    flags = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**arguments: Any) -> None:
        built = {
            name: group(**{flag: arguments.pop(flag) for flag in flags[name]})
            for name, group in groups.items()
        }
        command(**arguments, **built)

    shown = [p for p in own if p.name not in groups]
    shown += [flag for group in flags.values() for flag in group.values()]
    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in shown}
    return run
