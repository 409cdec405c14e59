"""Warnings as data: whoever makes a result collects them, and keeps them on it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from crowdfit._core.errors import CrowdfitWarning

_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())
_shown: ContextVar[bool] = ContextVar("shown", default=True)


def warn(message: str) -> None:
    """Add a warning to the results being made, and show it as a ``CrowdfitWarning``."""
    for collector in _collectors.get():
        if message not in collector:
            collector.append(message)
    if _shown.get():
        warnings.warn(message, CrowdfitWarning, stacklevel=3)


@contextmanager
def collecting_warnings(*, quietly: bool = False) -> Iterator[list[str]]:
    """Yield a list that receives each warning given inside, once.

    Warnings that are collected ``quietly`` are not shown, and reach no outer list.
    """
    collector: list[str] = []
    outer = _collectors.set((collector,) if quietly else (*_collectors.get(), collector))
    shown = _shown.set(_shown.get() and not quietly)
    try:
        yield collector
    finally:
        _collectors.reset(outer)
        _shown.reset(shown)
