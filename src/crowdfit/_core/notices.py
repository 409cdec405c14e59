"""Notes and warnings as data: whoever makes a result collects them, and keeps them on it."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from crowdfit._core.errors import CrowdfitWarning

# Takes a message, and "Note" or "Warning".
Display = Callable[[str, str], None]

_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())
_display: ContextVar[Display | None] = ContextVar("display", default=None)


def warn(message: str) -> None:
    """Add a warning to the results being made, and show it: by default as a Python warning."""
    for collector in _collectors.get():
        if message not in collector:
            collector.append(message)
    if display := _display.get():
        display(message, "Warning")
    else:
        warnings.warn(message, CrowdfitWarning, stacklevel=3)


def warn_first(messages: list[str]) -> None:
    """Warn of what puts the whole result in doubt, ahead of the warnings collected so far."""
    for message in messages:
        warn(message)
    for collector in _collectors.get():
        collector.sort(key=lambda message: message not in messages)


def note(message: str) -> None:
    """Tell whoever is watching how the input was understood."""
    if display := _display.get():
        display(message, "Note")


@contextmanager
def showing_notices(display: Display | None) -> Iterator[None]:
    """Send the notes and warnings given inside to ``display``."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def collecting_warnings(*, quietly: bool = False) -> Iterator[list[str]]:
    """Yield a list that receives each warning given inside, once.

    Warnings that are collected ``quietly`` are not shown, and reach no outer list.
    """
    collector: list[str] = []
    token = _collectors.set((collector,) if quietly else (*_collectors.get(), collector))
    try:
        with showing_notices((lambda *_: None) if quietly else _display.get()):
            yield collector
    finally:
        _collectors.reset(token)


@contextmanager
def warnings_before_notes() -> Iterator[None]:
    """Hold back what is given inside. Then show the warnings, in their order, and the notes."""
    display, held = _display.get(), list[tuple[str, str]]()
    holding = showing_notices(display and (lambda message, kind: held.append((message, kind))))
    with holding, collecting_warnings() as collected:
        try:
            yield
        finally:
            if display:
                for notice in dict.fromkeys([(message, "Warning") for message in collected] + held):
                    display(*notice)
