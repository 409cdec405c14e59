"""Connects to a Dask scheduler, or starts a cluster on this machine."""

import asyncio
import logging
import pkgutil
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from crowdfit._core.errors import InputError, option, require_extra
from crowdfit._core.version import VERSION
from crowdfit._em.threads import thread_count

_CONNECT_SECONDS = 5
# A scheduler that has just started may still be waiting for its workers.
_FIRST_WORKER_SECONDS = 30


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """Yield a ``distributed.Client``. "local" starts one process a CPU, on loopback."""
    require_extra("dask", option("scheduler"))
    from distributed import Client
    from distributed.versions import VersionMismatchWarning

    if address != "local":
        _check_answers(address)
    with ExitStack() as stack:
        target = stack.enter_context(local_cluster()) if address == "local" else address
        with warnings.catch_warnings():
            # What matters among the versions is checked below.
            warnings.simplefilter("ignore", VersionMismatchWarning)
            client = stack.enter_context(Client(target))
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The Dask scheduler at {address!r} has no workers. Start some with "
                "`dask worker ADDRESS`."
            ) from error
        _check_versions(client)
        yield client


@contextmanager
def local_cluster(n_workers: int | None = None) -> Iterator[Any]:
    """Yield a cluster of single-threaded processes that only this machine can reach."""
    import dask
    from distributed import LocalCluster

    # Dask's sampling profiler feeds only the dashboard.
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(
            n_workers=n_workers or thread_count(),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # Without a dashboard the scheduler still serves HTTP, by default on a fixed port.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            # Dask logs each task that raises, and the same error reaches the caller anyway.
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def _check_versions(client: Any) -> None:
    """Tasks name crowdfit's functions, which the scheduler and every worker must then import."""
    # Asked first, since no function can be sent to another version of Dask or Python.
    reported = client.get_versions()
    here = reported["client"]["packages"]
    for process in (reported["scheduler"], *reported["workers"].values()):
        # A worker that has just died reports nothing.
        for name, version in process.get("packages", {}).items():
            if name in ("dask", "distributed"):
                _check_same(name, here[name], {version})
            elif name == "python":
                _check_same("Python", _minor(here[name]), {_minor(version)})
    # From the standard library, so that the question arrives even where crowdfit is absent.
    question = (pkgutil.resolve_name, "crowdfit:__version__")
    try:
        found = {client.run_on_scheduler(*question), *client.run(*question).values()}
    except ImportError:
        found = {"none"}
    except OSError:  # a worker has just died, which the work itself survives
        return
    _check_same("crowdfit", VERSION, found)


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def _check_same(name: str, version: str, found: set[str]) -> None:
    if others := found - {version}:
        raise InputError(
            f"This is {name} {version}, and a process of the cluster has {min(others)}. Install "
            "the same version for the client, the scheduler and every worker, and restart them."
        )


def _check_answers(address: str) -> None:
    """Ask first, since a ``Client`` that failed to connect can hang the interpreter's exit."""
    try:
        # In a thread of its own, because a notebook's main thread already runs an event loop.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, _greet(address)).result()
    except (OSError, EOFError, ValueError, RuntimeError, MemoryError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({str(error) or 'timed out'}). Give its "
            "address, such as tcp://HOST:8786, or 'local' to start a cluster on this machine."
        ) from error


async def _greet(address: str) -> None:
    from distributed import Security, rpc

    if not address.strip():
        raise ValueError("the address is empty")
    credentials = Security().get_connection_args("client")
    async with (
        asyncio.timeout(_CONNECT_SECONDS),
        rpc(address, connection_args=credentials) as server,
    ):
        kind = (await server.identity())["type"]
    if not kind.endswith("Scheduler"):
        raise ValueError(f"that is a {kind}")
