"""How Label Studio writes an answer and a user, in every form of export."""

from typing import Any

from crowdfit._read.exports.work import Form, as_list, as_object, first_filled
from crowdfit._read.files.json_text import Record

# The key under which each control keeps its answer.
CONTROLS = dict.fromkeys(("choices", "taxonomy", "rating"), Form.CHOICE) | {
    "selected": Form.PAIR,
    "number": Form.NUMBER,
    "text": Form.TEXT,
    "datetime": Form.TEXT,
    "ranker": Form.RANKING,
}
# An answer that has one of these is about a region, and not about the task.
_PLACES = ("start", "x", "points", "rle", "sequence", "ranges", "startOffset", "vertices")


def control_of(value: Record) -> str | None:
    """The key of an answer about the whole task."""
    if any(key in _PLACES or key.endswith("labels") for key in value):
        return None
    return next((key for key in CONTROLS if key in value), None)


def choices_of(value: Record, control: str | None) -> list[Any]:
    """A taxonomy gives the path from its root to each choice."""
    given = [value] if control is None else as_list(value[control])
    if control == "ranker" and len(buckets := list(as_object(value[control]).values())) == 1:
        given = as_list(buckets[0])
    return [" > ".join(map(str, each)) if isinstance(each, list) else each for each in given]


def person_of(value: Any) -> Any:
    """A user is an id, or an object with an email."""
    return first_filled(value.get("email"), value.get("id")) if isinstance(value, dict) else value
