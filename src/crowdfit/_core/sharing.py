"""Lets the steps of a command share costly work, such as parsing a file, without knowing of it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from crowdfit._core.notices import collecting_warnings, note, showing_notices, warn

Made = TypeVar("Made")


class _Kept(NamedTuple):
    key: object
    value: Any
    notices: list[tuple[str, str]]


_kept: ContextVar[dict[Hashable, _Kept] | None] = ContextVar("kept", default=None)


@contextmanager
def sharing_work() -> Iterator[None]:
    """Have ``shared`` keep what it makes, until the outermost such block ends."""
    kept = _kept.get()
    token = _kept.set({} if kept is None else kept)
    try:
        yield
    finally:
        _kept.reset(token)


def is_sharing() -> bool:
    """Whether ``shared`` keeps what it makes."""
    return _kept.get() is not None


def shared(slot: Hashable, make: Callable[[], Made], key: object = None) -> Made:
    """The result of ``make``, which the caller must not change.

    Inside ``sharing_work``, each ``slot`` keeps its last result for as long as ``key`` is equal.
    Every caller gets the notes and warnings that came with it.
    """
    if (kept := _kept.get()) is None:
        return make()
    notices: list[tuple[str, str]] = []
    try:
        if slot in kept and kept[slot].key == key:
            notices = kept[slot].notices
        else:
            with collecting_warnings(quietly=True), showing_notices(lambda *n: notices.append(n)):
                kept[slot] = _Kept(key, make(), notices)
        return kept[slot].value
    finally:
        for message, kind in notices:
            (warn if kind == "Warning" else note)(message)
