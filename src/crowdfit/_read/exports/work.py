"""The common form into which each platform's records are put, and helpers for doing so."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from pathlib import PurePath
from typing import Any

from crowdfit._columns.cells import MISSING_MARKERS, listed_labels
from crowdfit._columns.encode import is_blank
from crowdfit._columns.ids import BETWEEN_PARTS
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._read.files.json_text import Record, cell_text
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.headers import is_index

# Reasons to drop a record on which no annotator worked.
PREDICTION = "model prediction"
UNTOUCHED = "item that nobody answered"
MANIFEST_LINE = "manifest line"
NOBODYS_WORK = (PREDICTION, UNTOUCHED, MANIFEST_LINE)

# A spreadsheet that saves an export again writes truth values in its own language.
_TRUE = ("true", "t", "1", "1.0", "yes", "wahr", "vrai", "verdadero", "vero", "waar")
_SWITCH_STATES = ("true", "false", "wahr", "falsch", "vrai", "faux", "verdadero", "falso")
_DRAWING_TOOLS = (
    *("boundingBoxes", "polygons", "polylines", "lines", "keypoints", "entities"),
    *("labeledImage", "inputImageProperties"),
)


class Form(Enum):
    """What the answers to a question are, in the words that messages use."""

    CHOICE = "classes"
    NUMBER = "numbers"
    PAIR = "choices between two things"
    TEXT = "free text"
    COMMENT = "comments"
    ASIDE = "how sure or how quick the annotator was"
    RANKING = "rankings"
    REGIONS = "spans, boxes or other marked regions"
    RECORDS = "records with several parts"


@dataclass(frozen=True)
class Lost:
    """Stands for an answer that was given, but that the export does not hold."""

    reason: str


@dataclass(slots=True)
class Work:
    """What one person did with one item, or a record that is not a vote."""

    item: Any
    annotator: Any = None
    # By question. Choices may come as a list, which is empty if the annotator submitted none.
    # None is no answer.
    answers: Record = field(default_factory=dict)
    # Why this is no vote.
    dropped: str | None = None
    gold: Record = field(default_factory=dict)
    # The item's own fields, such as its text.
    data: Record = field(default_factory=dict)
    # Anything else that --item, --annotator or --label may name.
    fields: Record = field(default_factory=dict)
    # What else was shown. It joins the item's id where one id stands for several things.
    context: Record = field(default_factory=dict)
    # The same in every export of this record, and the time of its last edit.
    stamp: Any = None
    edited: Any = None
    # The file, or the folder or archive of files, that one export wrote.
    export: PurePath | None = None


@dataclass
class Reading:
    """What a platform's reader knows beyond the document in hand, and the roles it proposes."""

    options: ReadOptions
    log: ReadLog
    has_other_documents: bool
    item_field: str = "id"
    annotator_field: str = "annotator"
    # Whether each installation or project hands out its own ids, so that two may clash.
    local_items: bool = False
    local_annotators: bool = False
    # What the platform says that questions are. The values show the rest.
    forms: dict[str, Form] = field(default_factory=dict)
    # Questions that are taken unasked only if there is no other.
    secondary: set[str] = field(default_factory=set)
    # A flat export's own columns, and whether each is known to hold answers rather than data.
    answered: dict[str, bool] = field(default_factory=dict)
    # The first spelling of each question whose wording varies.
    spellings: dict[str, str] = field(default_factory=dict)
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


def flag(value: Any) -> str:
    """As ``keyword``, but blank for the "NA" that R and pandas write in an empty cell."""
    return "" if (text := keyword(value)) in MISSING_MARKERS else text


def is_true(value: Any) -> bool:
    """Whether a flag is set, in JSON or in a table."""
    return keyword(value) in _TRUE


def first_filled(*values: Any) -> Any:
    """The first value that is not blank; 0 is a value."""
    return next((value for value in values if not is_blank(value)), None)


def joined(inputs: Iterable[Any]) -> str | None:
    """An item's inputs as one id, or None if all are blank."""
    texts = [cell_text(value) or "" for value in inputs]
    return BETWEEN_PARTS.join(texts) if any(map(str.strip, texts)) else None


def prefixed(names: Iterable[str], prefix: str) -> dict[str, str]:
    """The columns that start with ``prefix``, by what follows it."""
    return {name[len(prefix) :].strip(): name for name in names if name.lower().startswith(prefix)}


def field_names(works: list[Work]) -> list[str]:
    """Every name that an option may give."""
    return list(dict.fromkeys(name for work in works for name in (*work.data, *work.fields)))


def data_of(works: list[Work], among: list[Work]) -> list[Record]:
    """The data of each work's item, which SageMaker keeps in another record than the answers."""
    data = {(work.export, work.item): work.data for work in among if work.data}
    return [work.data or data.get((work.export, work.item), {}) for work in works]


def answer_text(answer: Any) -> str | None:
    """An answer as text, or None if it is empty. Several choices are a JSON list."""
    if isinstance(answer, list) and len(answer) == 1 and not isinstance(answer[0], list):
        answer = answer[0]
    text = None if isinstance(answer, Lost) else cell_text(answer)
    return None if text is None or text.strip() in ("", "[]", "{}") else text


def add_answer(answers: Record, question: str, answer: Any) -> None:
    """Keep an answer. A question that one person answered again has all the answers."""
    if answers.get(question) is None:
        answers[question] = answer
    elif answer is not None and answer != answers[question]:
        both = as_list(answers[question]) + as_list(answer)
        answers[question] = next((each for each in both if isinstance(each, Lost)), both)


def form_answers(form: Record, forms: dict[str, Form], within: str = "") -> Record:
    """The answers in what a Crowd HTML form submits, on Mechanical Turk and in SageMaker.

    Those that it shows to be choices are marked so in ``forms``.
    """
    answers: Record = {}
    switches = {}
    for name, value in form.items():
        question = within + name
        if not isinstance(value, dict):
            answers[question] = value
        elif drawn := {k: v for k, v in value.items() if k.partition(".")[0] in _DRAWING_TOOLS}:
            # The image's size and the like come with a drawing, and are no answers.
            answers[question] = {"regions": drawn}
        elif all(map(is_blank, value.values())):
            answers[question] = None
        elif "label" in value or "labels" in value:
            answers[question] = value.get("label", value.get("labels"))
            forms[question] = Form.CHOICE
        elif list(value) == ["on"]:
            switches[name] = value["on"]
        elif all(flag(state) in (*_SWITCH_STATES, "") for state in value.values()):
            answers[question] = [option for option, state in value.items() if is_true(state)]
            forms[question] = Form.CHOICE
        else:
            answers |= form_answers(value, forms, f"{question}.")
    if switches:
        # Radio buttons that each have a name of their own.
        answers[f"{within}choice"] = [name for name, state in switches.items() if is_true(state)]
    return answers


def data_columns(rows: list[Record], item: str, names: list[str], reading: Reading) -> list[str]:
    """The columns of a flat export that may be item data: only answers vary within an item."""
    first_rows: dict[Any, Record] = {}
    constant = names
    for row in rows:
        first = first_rows.setdefault(cell_text(row.get(item)), row)
        if first is not row:
            constant = [n for n in constant if keyword(row.get(n)) == keyword(first.get(n))]
    for name in names:
        varies = name not in constant and not is_index(name)
        reading.answered[name] = reading.answered.get(name, False) or varies
    return constant
