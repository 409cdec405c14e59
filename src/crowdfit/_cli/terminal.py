"""Everything that commands print. Users' text is never read as markup or as control codes."""

import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from crowdfit._core.errors import CrowdfitWarning
from crowdfit._core.progress import Advance, showing_progress

_warnings: ContextVar[list[str]] = ContextVar("warnings")


def printable(text: object) -> str:
    """The text on one line, with control and invisible characters spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(line: str = "") -> None:
    """Print a line of results to standard output."""
    print(printable(line))


def note(message: str, kind: str = "Note") -> None:
    """Print a note, warning or error to standard error."""
    print(f"{kind}: {printable(message)}", file=sys.stderr)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns to standard output: the first to the left, the rest to the right."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        line = first + " " * (widths[0] - cell_len(first))
        for cell, width in zip(rest, widths[1:], strict=True):
            line += " " * (2 + width - cell_len(cell)) + cell
        print(line.rstrip())


def warnings_so_far() -> list[str]:
    """The warnings that the running command has shown."""
    return list(_warnings.get([]))


@contextmanager
def reporting() -> Iterator[None]:
    """Show each of crowdfit's warnings once, and progress bars if a terminal is watching."""
    shown: list[str] = []
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if not issubclass(category, CrowdfitWarning):
            show_other(message, category, *place, **more)
        elif str(message) not in shown:
            shown.append(str(message))
            note(str(message), "Warning")

    token = _warnings.set(shown)
    with warnings.catch_warnings(), showing_progress(_Bars() if sys.stderr.isatty() else None):
        warnings.simplefilter("always", CrowdfitWarning)
        warnings.showwarning = show
        try:
            yield
        finally:
            _warnings.reset(token)


class _Bars:
    """A bar for each open task. They vanish when the outermost task ends."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=5,
        )

    @contextmanager
    def __call__(self, description: str, total: int | None) -> Iterator[Advance]:
        self._bars.start()
        task = self._bars.add_task(printable(description), total=total)
        try:
            yield lambda: self._bars.advance(task)
        finally:
            with suppress(KeyError):
                self._bars.remove_task(task)
            if not self._bars.tasks:
                self._bars.stop()
