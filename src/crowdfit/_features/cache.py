"""Keeps embeddings on disk, a SQLite file for each model. No failure here ever stops a run."""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from crowdfit._core.arrays import Array

_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB, checksum INTEGER)"
_FLOAT = np.dtype("<f4")


def cache_folder() -> Path:
    """``CROWDFIT_CACHE``, or a folder in the user's own cache."""
    if chosen := os.environ.get("CROWDFIT_CACHE"):
        return Path(chosen).expanduser()
    system = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(system or Path.home() / ".cache") / "crowdfit"


class EmbeddingCache:
    """The vectors of one model. Texts are stored as hashes only."""

    def __init__(self, model: str) -> None:
        self._name = f"{_digest(model).hex()[:32]}.sqlite"

    def get(self, texts: Iterable[str]) -> dict[str, Array]:
        """The vectors that are held and intact."""
        found = {}
        with _ignoring_failure(), self._open() as database:
            for text in texts:
                query = "SELECT vector, checksum FROM vectors WHERE key = ?"
                vector, checksum = database.execute(query, [_digest(text)]).fetchone() or (0, 0)
                if isinstance(vector, bytes) and zlib.crc32(vector) == checksum:
                    found[text] = np.frombuffer(vector, _FLOAT)
        return found

    def put(self, vectors: Mapping[str, Array]) -> None:
        packed = {text: vector.astype(_FLOAT).tobytes() for text, vector in vectors.items()}
        rows = [(_digest(text), vector, zlib.crc32(vector)) for text, vector in packed.items()]
        with _ignoring_failure(), self._open() as database:
            database.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    def clear(self) -> None:
        with _ignoring_failure(), self._open() as database:
            database.execute("DELETE FROM vectors")

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        path = cache_folder() / "embeddings" / self._name
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(path)) as database, database:
                database.execute(_SCHEMA)
                yield database
        except sqlite3.DatabaseError as error:
            # A locked or read-only file is sound, and may be in use; a damaged one starts afresh.
            if not isinstance(error, sqlite3.OperationalError):
                path.unlink()
            raise


def _ignoring_failure() -> suppress:
    # RuntimeError: the user has no home folder.
    return suppress(OSError, RuntimeError, sqlite3.Error)


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()
