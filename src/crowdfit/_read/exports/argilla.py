"""Argilla 2: records with nested responses, or flattened into parallel lists."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from crowdfit._core.errors import InputError, show_some
from crowdfit._read.exports.work import (
    PREDICTION,
    UNTOUCHED,
    Reading,
    Work,
    as_list,
    as_object,
    first_filled,
    keyword,
    objects,
)
from crowdfit._read.files.documents import Document
from crowdfit._read.files.json_text import Record

_USERS = ".responses.users"
# Why a response with each status is no vote.
_DROPPED = {"submitted": None, "": None, "draft": "draft", "discarded": "discarded"}
_NOT_DATA = ("id", "status", "_server_id", "inserted_at", "updated_at")
# In a printed list: text, wrappers such as "array(" and "dtype=object", brackets and bare words.
_TOKEN = re.compile(
    r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|dtype=[^)]*|[\w.]+\(|([][{}]|[^][{}\s,:()]+)"""
)


def detect(document: Document) -> bool:
    """Responses that list their users."""
    return any(key.endswith(_USERS) for key in document.keys) or any(
        isinstance(record.get("responses"), dict)
        and ("fields" in record or any("user_id" in response for _, response in _nested(record)))
        for record in document.sample
    )


def read(document: Document, reading: Reading) -> Iterator[Work]:
    """A work for each response."""
    reading.annotator_field = "user_id"
    reading.local_items = reading.local_annotators = True
    for position, record in enumerate(document.records()):
        item = first_filled(record.get("id"), record.get("_server_id"), position)
        if "responses" in record or "fields" in record:
            data = as_object(record.get("metadata")) | as_object(record.get("fields"))
            responses = list(_nested(record))
            suggestions = len(as_object(record.get("suggestions")))
        else:
            data = {key: value for key, value in record.items() if _is_data(key)}
            responses = list(_flat(record))
            suggestions = sum(
                k.endswith(".suggestion") and v is not None for k, v in record.items()
            )
        yield from [Work(item, dropped=PREDICTION, data=data)] * suggestions
        if not responses:
            yield Work(item, dropped=UNTOUCHED, data=data)
        for question, response in responses:
            status = keyword(response.get("status"))
            if not status:
                reading.warn(
                    "This Argilla export does not say which responses were submitted, so drafts "
                    "and discarded ones count as votes. Export with to_list(flatten=True), which "
                    "keeps each response's status."
                )
            user = response.get("user_id")
            yield Work(
                item,
                user,
                {question: response.get("value")},
                _DROPPED.get(status, "not submitted"),
                data=data,
                fields={"id": item, "_server_id": record.get("_server_id"), "user_id": user},
                stamp=record.get("_server_id"),
                edited=record.get("updated_at"),
            )


def _is_data(key: str) -> bool:
    return key not in _NOT_DATA and ".responses" not in key and ".suggestion" not in key


def _nested(record: Record) -> Iterator[tuple[str, Record]]:
    for question, responses in as_object(record.get("responses")).items():
        for response in objects(responses):
            yield question, response


def _flat(record: Record) -> Iterator[tuple[str, Record]]:
    for key in record:
        if key.endswith(".responses"):
            lists = (_saved_list(record.get(key + part)) for part in ("", ".users", ".status"))
            for value, user, status in zip_longest(*lists):
                response = {"value": value, "user_id": user, "status": status}
                yield key.removesuffix(".responses"), response


def _saved_list(cell: Any) -> list[Any]:
    """A list, also as a CSV holds it: NumPy prints ['a' 'b'], which Python would read as "ab"."""
    if not (isinstance(cell, str) and cell.lstrip().startswith("[")):
        return as_list(cell)
    with suppress(ValueError):
        return as_list(json.loads(cell))
    levels: list[list[Any]] = [[]]
    try:
        for text, word in _TOKEN.findall(cell):
            if word in ("[", "{"):
                levels.append([])
            elif word in ("]", "}"):
                own = levels.pop()
                pairs = zip(own[::2], own[1::2], strict=True)
                levels[-1].append(own if word == "]" else dict(pairs))
            elif text:
                levels[-1].append(ast.literal_eval(text))
            elif word:
                levels[-1].append(None if word in ("None", "nan") else word.removesuffix("."))
        [[members]] = levels
    except (ValueError, SyntaxError, TypeError, IndexError) as error:
        raise InputError(
            f"The list {show_some([cell])} is cut short or malformed. Save the records as JSON "
            "Lines or Parquet, which keep lists whole."
        ) from error
    return as_list(members)
