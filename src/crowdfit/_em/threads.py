"""How many threads to use, and an ordered map over them."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

Argument = TypeVar("Argument")
Result = TypeVar("Result")

_SLICE_CELLS = 2**18
_alone: ContextVar[bool] = ContextVar("alone", default=False)


def thread_count() -> int:
    """``CROWDFIT_THREADS``, or else the CPUs that this process may use."""
    if _alone.get():
        return 1
    setting = os.environ.get("CROWDFIT_THREADS", "")
    return int(setting) if setting.isdecimal() and int(setting) > 0 else _usable_cpus()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Start no threads inside, since a caller such as Dask already runs one task a CPU."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def map_in_order(
    function: Callable[[Argument], Result], arguments: Sequence[Argument], most_ahead: int = 256
) -> Iterator[Result]:
    """Yield each result in order, with at most ``most_ahead`` begun and not yet yielded."""
    n_threads = min(thread_count(), len(arguments), most_ahead)
    if n_threads <= 1:
        yield from map(function, arguments)
        return
    # A pool for each call leaves no thread behind for a forked child to inherit.
    with ThreadPoolExecutor(n_threads, "crowdfit") as pool:
        begun: deque[Future[Result]] = deque()
        for argument in arguments:
            if len(begun) == min(2 * n_threads, most_ahead):
                yield begun.popleft().result()
            begun.append(pool.submit(function, argument))
        while begun:
            yield begun.popleft().result()


def slices(length: int, cells_each: int) -> list[slice]:
    """Cut an axis so that each slice, at ``cells_each`` cells a position, stays in the cache."""
    step = max(_SLICE_CELLS // max(cells_each, 1), 1)
    return [slice(start, start + step) for start in range(0, length, step)]


@cache
def _usable_cpus() -> int:
    # Unlike os.cpu_count, this respects affinity masks and a container's CPU quota.
    from joblib import cpu_count

    return int(cpu_count())
