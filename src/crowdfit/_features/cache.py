"""Keeps embeddings on disk, in a folder for each model. No failure here ever stops a run."""

import hashlib
import os
import shutil
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import diskcache
import numpy as np
from platformdirs import user_cache_dir

from crowdfit._core.arrays import Array

_FAILURES = (OSError, sqlite3.Error, diskcache.Timeout)


class _BytesOnly(diskcache.Disk):
    def fetch(self, mode: int, filename: str | None, value: object, read: bool) -> object:
        """The value as it is stored, since the base class would unpickle one marked for that."""
        return value


class EmbeddingCache:
    """The unit-length vectors of one model. Texts are stored as hashes only."""

    def __init__(self, model: str) -> None:
        home = os.environ.get("CROWDFIT_CACHE") or user_cache_dir("crowdfit", appauthor=False)
        self._folder = Path(os.path.expanduser(home), "embeddings", _digest(model)[:32])

    def get(self, texts: Iterable[str]) -> dict[str, Array]:
        """The vectors that are held and intact."""
        with suppress(*_FAILURES, ValueError, TypeError), self._open() as cache:
            held = {text: np.frombuffer(cache.get(_digest(text), b""), "<f4") for text in texts}
            return {text: v for text, v in held.items() if abs(np.linalg.norm(v) - 1) < 0.01}
        return {}

    def put(self, vectors: Mapping[str, Array]) -> None:
        """Store each text's vector."""
        with suppress(*_FAILURES), self._open() as cache, cache.transact():
            for text, vector in vectors.items():
                cache[_digest(text)] = vector.astype("<f4").tobytes()

    def clear(self) -> None:
        """Start afresh, which also mends a damaged cache."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _open(self) -> diskcache.Cache:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return diskcache.Cache(
            self._folder, 5, _BytesOnly, eviction_policy="none", disk_min_file_size=2**30
        )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
