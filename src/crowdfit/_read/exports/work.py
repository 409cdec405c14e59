"""The common form into which each platform's records are put, and helpers for doing so."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from crowdfit._columns.cells import listed_labels
from crowdfit._columns.encode import is_blank
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._read.files.json_text import Record, cell_text
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.headers import find_name, is_aside

# Reasons to drop a record on which no annotator worked.
PREDICTION = "model prediction"
UNTOUCHED = "item that nobody answered"
MANIFEST_LINE = "manifest line"
NOBODYS_WORK = (PREDICTION, UNTOUCHED, MANIFEST_LINE)

# A spreadsheet that saves an export again writes truth values in its own language.
_TRUE = ("true", "t", "1", "1.0", "yes", "wahr", "vrai", "verdadero", "vero", "waar")


@dataclass(slots=True)
class Work:
    """What one person did with one item, or a record that is not a vote."""

    item: Any
    annotator: Any = None
    # By question. Several labels, or one, may come as a list.
    answers: Record = field(default_factory=dict)
    # Why this is no vote.
    dropped: str | None = None
    gold: Record = field(default_factory=dict)
    # The item's own fields, such as its text.
    data: Record = field(default_factory=dict)
    # Anything else that --item, --annotator or --label may name.
    fields: Record = field(default_factory=dict)


@dataclass
class Reading:
    """What a platform's reader knows beyond the document in hand."""

    options: ReadOptions
    log: ReadLog
    has_other_documents: bool
    _warned: set[str] = field(default_factory=set)

    def warn(self, message: str) -> None:
        """Warn once, however many records give cause."""
        if message not in self._warned:
            self._warned.add(message)
            warn(message)


def as_object(value: Any) -> Record:
    """The value if it is a JSON object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    """A list, also one that was saved as text. A blank is an empty list; a lone value, a member."""
    if isinstance(value, list):
        return value
    members = listed_labels(value)
    if members is not None:
        return members
    return [] if is_blank(value) else [value]


def objects(value: Any) -> list[Record]:
    """The JSON objects in a list."""
    return [member for member in as_list(value) if isinstance(member, dict)]


def keyword(value: Any) -> str:
    """A status or a flag, less case and outer spaces."""
    return (cell_text(value) or "").strip().lower()


def is_true(value: Any) -> bool:
    """Whether a flag is set, in JSON or in a table."""
    return keyword(value) in _TRUE


def first_filled(*values: Any) -> Any:
    """The first value that is not blank; 0 is a value."""
    return next((value for value in values if not is_blank(value)), None)


def joined(data: Record) -> str | None:
    """An item's inputs as one id, or None if all are blank."""
    texts = [cell_text(value) or "" for value in data.values()]
    return " | ".join(texts) if any(map(str.strip, texts)) else None


def prefixed(names: Iterable[str], prefix: str) -> dict[str, str]:
    """The columns that start with ``prefix``, by what follows it."""
    return {name[len(prefix) :].strip(): name for name in names if name.lower().startswith(prefix)}


def form_answers(form: Record) -> Record:
    """The answers in what a Crowd HTML form submits, on Mechanical Turk and in SageMaker."""
    answers: Record = {}
    switches = {}
    for question, value in form.items():
        if not isinstance(value, dict):
            answers[question] = value
        elif "label" in value or "labels" in value:
            answers[question] = value.get("label", value.get("labels"))
        elif list(value) == ["on"]:
            switches[question] = value["on"]
        elif all(keyword(state) in ("true", "false", "") for state in value.values()):
            answers[question] = [option for option, state in value.items() if is_true(state)]
        else:
            answers |= {f"{question}.{key}": inner for key, inner in form_answers(value).items()}
    if switches:
        # Radio buttons that each have a name of their own.
        answers["choice"] = [option for option, state in switches.items() if is_true(state)]
    return answers


def split_columns(
    rows: list[Record], item: str, names: list[str], label: str | None, known: Iterable[str] = ()
) -> tuple[list[str], list[str]]:
    """Tell answers from item data where a flat export does not: only answers vary within an item.

    ``known`` are columns that other evidence shows to be answers.
    """
    first_rows: dict[Any, Record] = {}
    varying = set(known)
    for row in rows:
        first = first_rows.setdefault(cell_text(row.get(item)), row)
        if first is not row:
            varying.update(
                name for name in names if keyword(row.get(name)) != keyword(first.get(name))
            )
    if label is not None and (chosen := find_name(names, label)) is not None:
        varying.add(chosen)
    data = [name for name in names if name not in varying]
    if all(map(is_aside, varying)):
        # Nobody disagreed, so any column may be the answer.
        return names, data
    return [name for name in names if name in varying], data
