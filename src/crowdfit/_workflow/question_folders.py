"""The folder of each question: its name, and how a later command finds it."""

import json
import re
import unicodedata
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from crowdfit._core.errors import InputError, show_some
from crowdfit._core.own_files import own_files
from crowdfit._read.questions import find_question

_LONGEST_BYTES = 80
_UNSAFE = re.compile(r'[<>:"/\\|?*]')
# Windows keeps these for devices, with any extension.
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)
_RESULT = re.compile(r".*\.(csv|parquet|json|html|crowdfit)", re.IGNORECASE)


class Fitted(NamedTuple):
    """A question of an earlier run."""

    folder: Path
    label: str | None  # None for the only question of an input that does not name it
    kind: str
    output_format: str

    @property
    def consensus(self) -> Path:
        return self.folder / f"consensus.{self.output_format}"


def folder_names(questions: Sequence[str]) -> dict[str, str]:
    """A name for each question that every file system takes, and tells from the others.

    >>> list(folder_names(["a/b", "a_b", "..", "G", "g", "report.html"]).values())
    ['a_b-2', 'a_b', 'question', 'G', 'g-2', 'report_html']
    """
    names, taken = {}, set()
    # A question that can keep its own name comes first.
    for question in sorted(questions, key=lambda question: _safe(question) != question):
        stem = _safe(question)
        options = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
        names[question] = next(name for name in options if _key(name) not in taken)
        taken.add(_key(names[question]))
    return {question: names[question] for question in questions}


def fitted_questions(folder: Path) -> dict[str, Fitted]:
    """The questions with results in ``folder``; none unless it is that of several questions."""
    if not own_files(folder, "summary.json"):
        return {}
    summary = json.loads((folder / "summary.json").read_bytes())
    try:
        return {
            name: Fitted(
                folder / entry["folder"], entry["label"], entry["kind"], summary["output_format"]
            )
            for name, entry in summary.get("questions", {}).items()
            if entry["folder"] is not None
        }
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder / 'summary.json'} is damaged. Fit the questions again."
        ) from error


def chosen_questions(folder: Path, names: Sequence[str]) -> dict[str, Fitted]:
    """As ``fitted_questions``, but only those in ``names``, if there are any."""
    fitted = fitted_questions(folder)
    if not (fitted and names):
        return fitted
    chosen = {}
    for given in names:
        if (name := find_question(fitted, given)) is None:
            raise InputError(
                f"{folder} has no results for a question {show_some([given])} (--label). It has "
                f"them for {show_some(fitted, 50)}."
            )
        chosen[name] = fitted[name]
    return chosen


def _safe(question: str) -> str:
    text = unicodedata.normalize("NFC", question)
    text = _UNSAFE.sub("_", "".join(c if c.isprintable() else "_" for c in text))
    text = text.encode()[:_LONGEST_BYTES].decode(errors="ignore").lstrip(". -~").rstrip(". ")
    if _RESULT.fullmatch(text):
        text = text.replace(".", "_")
    return f"_{text}" if _DEVICE.fullmatch(text) else text or "question"


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name.upper().casefold())
