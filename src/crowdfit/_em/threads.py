"""How many threads to use, an ordered map over them, and work in the background."""

import operator
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from crowdfit._core.forks import check_not_forked

Argument = TypeVar("Argument")
Result = TypeVar("Result")

_SLICE_CELLS = 2**18
_BACKGROUND_FROM_LABELS = 250_000
_alone: ContextVar[bool] = ContextVar("alone", default=False)
_kept_pools: ContextVar[Callable[[int], ThreadPoolExecutor] | None] = ContextVar(
    "pools", default=None
)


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


@contextmanager
def within_thread_count() -> Iterator[None]:
    """Hold BLAS and OpenMP, which ignore a container's CPU quota, to ``thread_count`` inside."""
    check_not_forked(starts_threads=True)
    with _at_most(thread_count(), ThreadpoolController()):
        yield


@contextmanager
def keeping_threads() -> Iterator[None]:
    """Let the maps inside share threads, which otherwise start and end with each.

    Either way none is left behind for a forked child to inherit.
    """
    with ExitStack() as kept:
        kept.callback(_kept_pools.reset, _kept_pools.set(cache(partial(_open_pool, kept))))
        yield


def _open_pool(stack: ExitStack, n_threads: int) -> ThreadPoolExecutor:
    return stack.enter_context(ThreadPoolExecutor(n_threads, "crowdfit"))


def map_in_order(
    function: Callable[[Argument], Result], arguments: Sequence[Argument], most_ahead: int = 256
) -> Iterator[Result]:
    """Yield each result in order, with at most ``most_ahead`` begun and not yet yielded."""
    n_threads = min(len(arguments), most_ahead)
    if n_threads <= 1 or (n_threads := min(n_threads, thread_count())) <= 1:
        yield from map(function, arguments)
        return
    with _at_most(1, _blas()), ExitStack() as own:
        pool = (_kept_pools.get() or partial(_open_pool, own))(n_threads)
        begun: deque[Future[Result]] = deque()
        for argument in arguments:
            if len(begun) == min(2 * n_threads, most_ahead):
                yield begun.popleft().result()
            begun.append(pool.submit(function, argument))
        while begun:
            yield begun.popleft().result()


@contextmanager
def in_background(n_labels: int) -> Iterator[Callable[..., object]]:
    """Yield a function that queues a call for another thread. Leaving waits for them all.

    In a small job, or with one thread to use, it makes the call at once.
    """
    if n_labels < _BACKGROUND_FROM_LABELS or thread_count() == 1:
        yield operator.call
        return
    pool, calls = ThreadPoolExecutor(1, "crowdfit"), list[Future[object]]()

    def queue(function: Callable[..., object], *arguments: object) -> None:
        calls.append(pool.submit(copy_context().run, partial(function, *arguments)))

    try:
        yield queue
        for call in calls:
            call.result()
    finally:
        pool.shutdown(cancel_futures=True)


def slices(length: int, cells_each: int) -> list[slice]:
    """Cut an axis so that each slice, at ``cells_each`` cells a position, stays in the cache."""
    step = max(_SLICE_CELLS // max(cells_each, 1), 1)
    return [slice(start, start + step) for start in range(0, length, step)]


@contextmanager
def _at_most(n_threads: int, libraries: ThreadpoolController) -> Iterator[None]:
    """Unlike ``threadpool_limits``, this never raises a limit that the user has set."""
    before = [(pool, pool.num_threads or 0) for pool in libraries.lib_controllers]
    lowered = [(pool, count) for pool, count in before if count > n_threads]
    try:
        for pool, _ in lowered:
            pool.set_num_threads(n_threads)
        yield
    finally:
        for pool, count in lowered:
            # A fit in another thread may have ended first, and restored a higher count.
            pool.set_num_threads(max(count, pool.num_threads))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _usable_cpus() -> int:
    # Unlike os.cpu_count, this respects affinity masks and a container's CPU quota.
    from joblib import cpu_count

    return int(cpu_count())
