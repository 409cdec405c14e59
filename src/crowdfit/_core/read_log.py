"""The account of what was read: every row is used, or dropped for a stated reason."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, SupportsInt

from crowdfit._core.errors import InputError, option, show_some


@dataclass
class ReadLog:
    """Rows dropped, by reason, and notes and warnings on how the input was understood."""

    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # One entry per path given: its name and the format it was read as.
    sources: list[dict[str, str]] = field(default_factory=list)
    # The reading options that were not left at their defaults.
    options: dict[str, Any] = field(default_factory=dict)
    # For each layout met, the columns that were taken for each role, and those left out.
    columns: list[dict[str, list[str]]] = field(default_factory=list)
    # Whether the annotators are made up, as those of a table of counts are.
    anonymous: bool = False
    # The encoding that some file was guessed to have, if it is not ASCII or Unicode.
    guessed_encoding: str | None = None
    # The ids of an export's items that nobody has worked on. They are not among the labels' items.
    untouched: list[str] = field(default_factory=list)

    def take(self, roles: Mapping[str, Sequence[Any]], left_out: Sequence[Any] = ()) -> None:
        """Record the columns that play each role. Ids without a column number the rows."""
        taken = {role: [str(name) for name in names] for role, names in roles.items()}
        record = taken | {"left_out": [str(name) for name in left_out]}
        if record not in self.columns:
            self.columns.append(record)
        if left_out or any(names != [role] for role, names in taken.items()):
            self.note(describe_columns(record))

    def drop(self, reason: str, rows: SupportsInt = 1) -> None:
        """Count ``rows`` as dropped for ``reason``."""
        if rows:
            self.dropped[reason] += int(rows)

    def note(self, text: str) -> None:
        """Keep a note, once however many files give rise to it."""
        if text not in self.notes:
            self.notes.append(text)

    def absorb(self, other: "ReadLog") -> None:
        """Take over the drops and notes of ``other``."""
        self.dropped.update(other.dropped)
        self.columns += [record for record in other.columns if record not in self.columns]
        self.anonymous |= other.anonymous
        self.guessed_encoding = self.guessed_encoding or other.guessed_encoding
        for text in other.notes:
            self.note(text)

    def summary(self, rows_used: int) -> dict[str, Any]:
        """The account as it stands in ``summary.json``."""
        return {
            "sources": self.sources,
            "columns": self.columns,
            "anonymous": self.anonymous,
            "rows_read": rows_used + self.dropped.total(),
            "rows_used": rows_used,
            "rows_dropped": dict(self.dropped),
            "notes": self.notes,
        }


def describe_columns(record: Mapping[str, list[str]]) -> str:
    """One of ``ReadLog.columns`` as a sentence."""
    parts = []
    for role, names in record.items():
        in_cells = role == "label" and names in (record.get("item"), record.get("annotator"))
        shown = "their cells" if in_cells else show_some(names, 8) or "the row"
        if role != "left_out":
            parts.append(f"{role}s are {shown}" if len(names) > 1 else f"{role} is {shown}")
    unused = f" Not used: {show_some(record['left_out'], 30)}." if record["left_out"] else ""
    return f"Columns: {'; '.join(parts)}.{unused}"


def no_votes(log: ReadLog) -> InputError:
    """The error for input in which nothing counts as a vote."""
    reasons = ", ".join(f"{reason}: {rows:,}" for reason, rows in log.dropped.items())
    if not reasons:
        return InputError("There are no votes: the table has no rows. Give at least one label.")
    return InputError(
        f"There are no votes: every row was dropped ({reasons}). Check that {option('item')}, "
        f"{option('annotator')} and {option('label')} name the right columns."
    )
