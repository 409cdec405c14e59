"""Lets long work report progress without knowing whether anyone is watching."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def progress(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Open a task of ``total`` steps; call the yielded function after each step."""
    display = _display.get()
    return display(description, total) if display else nullcontext(lambda: None)


@contextmanager
def showing_progress(display: Display | None) -> Iterator[None]:
    """Send the tasks opened inside to ``display``, or nowhere."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
