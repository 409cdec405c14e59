"""The account of what was read: every row is used, or dropped for a stated reason."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, SupportsInt

from crowdfit._core.errors import InputError, option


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
        for text in other.notes:
            self.note(text)

    def summary(self, rows_used: int) -> dict[str, Any]:
        """The account as it stands in ``summary.json``."""
        return {
            "sources": self.sources,
            "rows_read": rows_used + self.dropped.total(),
            "rows_used": rows_used,
            "rows_dropped": dict(self.dropped),
            "notes": self.notes,
        }


def no_votes(log: ReadLog) -> InputError:
    """The error for input in which nothing counts as a vote."""
    reasons = ", ".join(f"{reason}: {rows:,}" for reason, rows in log.dropped.items())
    if not reasons:
        return InputError("There are no votes: the table has no rows. Give at least one label.")
    return InputError(
        f"There are no votes: every row was dropped ({reasons}). Check that {option('item')}, "
        f"{option('annotator')} and {option('label')} name the right columns."
    )
