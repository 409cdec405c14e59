"""Refuses, in a forked process, the work that would wait for ever on the parent's threads.

A fork copies the thread pools of Polars and OpenMP, but not their threads. Fitting an aggregator
to ``Annotations`` uses neither, and works.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_POLARS_THREADS = (b"polars-0", b"async-executor", b"tokio")


@dataclass
class _Pools:
    started: bool = False
    lost: bool = False


_pools = _Pools()


def check_not_forked(*, starts_threads: bool = False) -> None:
    """Call before such work. That which may start OpenMP's unnamed threads says so."""
    if _pools.lost:
        raise RuntimeError(
            "This process was forked from one in which Polars or OpenMP had started threads, so "
            "this call would never return. Start processes with "
            "multiprocessing.get_context('spawn'), or with joblib."
        )
    _pools.started |= starts_threads


def _before_fork() -> None:
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # the thread has just ended
            _pools.started |= name.read_bytes().startswith(_POLARS_THREADS)


def _in_child() -> None:
    _pools.lost = _pools.started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
