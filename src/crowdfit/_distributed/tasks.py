"""Task graphs that Dask can run again after losing a worker.

Nothing here is scattered. Every result derives from files and from arguments that the scheduler
keeps, so a lost partition is simply computed anew.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
from dask.sizeof import sizeof

from crowdfit._columns.encode import Encoded
from crowdfit._core.errors import naming_flags, using_flags
from crowdfit._core.notices import collecting_warnings, warn
from crowdfit._core.read_log import ReadLog
from crowdfit._em.blocks import LocalBlocks
from crowdfit._em.threads import single_threaded
from crowdfit._labels.annotations import Annotations, votes_of

Future = Any
Result = TypeVar("Result")

# How many results one task combines.
_FAN_IN = 8


def run_each(client: Any, function: Callable[..., Any], *inputs: Sequence[Any]) -> list[Future]:
    """``map(function, *inputs)`` on the workers, each of which fetches ``function`` only once."""
    shared = client.submit(unchanged, function, pure=False)
    return client.map(
        partial(_apply, naming_flags.get()), [shared] * len(inputs[0]), *inputs, pure=False
    )


def run_and_relay(
    client: Any, function: Callable[[Any, ReadLog], Any], inputs: Sequence[Any], log: ReadLog
) -> list[Future]:
    """Run ``function(input, log)``, and bring what it logs and warns of to the client."""
    outcomes = run_each(client, partial(_recording, function), inputs)
    results = client.map(itemgetter(0), outcomes, pure=False)
    for own_log, messages in client.gather(client.map(itemgetter(1), outcomes, pure=False)):
        log.absorb(own_log)
        for message in messages:
            warn(message)
    return results


def combine(client: Any, add: Callable[[Result, Result], Result], parts: list[Future]) -> Result:
    """Reduce on the workers, in a tree of fixed shape, and fetch the one result."""
    while len(parts) > 1:
        groups = [parts[first : first + _FAN_IN] for first in range(0, len(parts), _FAN_IN)]
        parts = client.map(partial(reduce, add), groups, pure=False)
    return parts[0].result()


def unchanged(value: Result) -> Result:
    """The value as it is."""
    return value


def _apply(flags: bool, function: Callable[..., Result], *arguments: Any) -> Result:
    with single_threaded(), using_flags(flags):
        return function(*arguments)


def _recording(
    function: Callable[[Any, ReadLog], Result], argument: Any
) -> tuple[Result, tuple[ReadLog, list[str]]]:
    log = ReadLog()
    with collecting_warnings(quietly=True) as messages:
        return function(argument, log), (log, messages)


def _array_bytes(array: object) -> int:
    if not isinstance(array, np.ndarray) or not len(array):
        return 0
    return array.nbytes + (len(array) * sys.getsizeof(array[0]) if array.dtype == np.object_ else 0)


def _fields_bytes(record: Any) -> int:
    return sum(map(_array_bytes, vars(record).values()))


# Dask goes by these sizes when it sends a task to its data, and when it spills to disk.
sizeof.register(Encoded, _fields_bytes)
sizeof.register(Annotations, lambda y: _fields_bytes(votes_of(y)))
sizeof.register(LocalBlocks, lambda blocks: sum(map(_fields_bytes, blocks.blocks)))
