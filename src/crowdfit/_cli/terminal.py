"""Everything that commands print. Users' text is never read as markup or as control codes."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from crowdfit._core.notices import showing_notices
from crowdfit._core.progress import Advance, showing_progress

if TYPE_CHECKING:
    from crowdfit._workflow.questions import Outcomes
    from crowdfit._workflow.results import Results

Result = TypeVar("Result")


def printable(text: object) -> str:
    """The text on one line, with control and invisible characters spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(line: str = "") -> None:
    """Print a line of results to standard output."""
    print(printable(line))


def show(message: str, kind: str) -> None:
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


def say_overview(lines: dict[str, str]) -> None:
    """Print a few lines under their headings."""
    for heading, line in lines.items():
        say(f"  {heading + ':':<11} {line}")


def say_results(results: "Results") -> None:
    """Print the few lines that say how a fit went, or how that of each question did."""
    summary = results.summary
    if "questions" in summary:
        _say_questions(summary["questions"], summary["failed"])
    else:
        anonymous = summary.get("input", {}).get("anonymous")
        who = "anonymous" if anonymous else f"{summary['annotators']:,}"
        say(
            f"Fitted {summary['method']} to {summary['labels']:,} labels on {summary['items']:,} "
            f"items from {who} annotators."
        )
        say_overview(results.overview)
    say(f"Results are in {results.start.parent}. Start with {results.start}.")


def _say_questions(questions: dict[str, Any], failed: list[str]) -> None:
    say(f"Fitted {len(questions) - len(failed):,} of {len(questions):,} questions.")
    for name, own in questions.items():
        if name in failed:
            say(f"{name}: not fitted")
        else:
            say(f"{name}: {own['kind']}, {own['labels']:,} labels on {own['items']:,} items")
            say_overview(own["overview"])


def say_each(
    outcomes: "Outcomes[Result]",
    say_one: Callable[[Result], None],
    as_json: Callable[[Result], object] | None,
) -> None:
    """Print each question's result under its name, or all as one JSON object."""
    if as_json:
        done = {name: as_json(result) for name, result in outcomes.done.items()}
        say(json.dumps(done | {name: {"error": why} for name, why in outcomes.failed.items()}))
        return
    for position, (name, result) in enumerate(outcomes.done.items()):
        if position:
            say()
        say(f"Question: {name}")
        say_one(result)


@contextmanager
def reporting() -> Iterator[None]:
    """Show each note and warning once, and progress bars if a terminal is watching."""
    with showing_notices(cache(show)), showing_progress(_Bars() if sys.stderr.isatty() else None):
        yield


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
