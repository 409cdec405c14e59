"""Sentence embeddings from a sentence-transformers model, which is named but never stored."""

import importlib.metadata
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, MissingExtraError, option, require_extra
from crowdfit._core.files import PathLike
from crowdfit._core.progress import progress
from crowdfit._features.cache import EmbeddingCache
from crowdfit._features.scaling import BlockScaler

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

# Its vector tells whether a name still stands for the same model. Model files depend on it.
_PROBE = "Three annotators gave this item two labels."
_TEXTS_PER_STEP = 256
# Earlier versions run code found in a local model folder even without trust_remote_code.
_FIRST_SAFE_VERSION = 6


@dataclass(frozen=True)
class Embedding:
    """Unit-length embeddings. With a ``scaler`` they are centred and scaled as one block."""

    model: str
    probe: Array
    scaler: BlockScaler | None

    @classmethod
    def fit(cls, texts: pl.Series, model: PathLike, *, dense: bool) -> Self:
        """Record which model this is and, if the output must be ``dense``, the texts' scale."""
        folder = Path(os.path.expanduser(model))
        name = str(folder.resolve() if folder.is_dir() else model)
        vectors = embed_texts(name, [_PROBE, *texts])
        return cls(name, vectors[0].copy(), BlockScaler.fit(vectors[1:]) if dense else None)

    def transform(self, texts: pl.Series) -> Array:
        """The (text, dimension) array. It is an error if the model's weights have changed."""
        vectors = embed_texts(self._find_model(), [_PROBE, *texts])
        if not _same_vector(vectors[0], self.probe):
            raise InputError(
                f"The embedding model {self.model!r} is not the one that this model was trained "
                "with. Put the earlier one back, or train again."
            )
        return self.scaler.transform(vectors[1:]) if self.scaler else vectors[1:]

    def _find_model(self) -> str:
        """A folder that has moved is looked for in the working folder, under the same name."""
        saved = Path(self.model)
        moved = saved.is_absolute() and not saved.is_dir() and Path(saved.name).is_dir()
        return str(Path(saved.name).resolve()) if moved else self.model

    @property
    def width(self) -> int:
        """The number of output columns."""
        return len(self.probe)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild it from the plain values of a model file."""
        scaler = state["scaler"] and BlockScaler(**state["scaler"])
        return cls(str(state["model"]), state["probe"], scaler)


def embed_texts(model: str, texts: list[str]) -> Array:
    """(text, dimension) vectors. The model is loaded only if the cache lacks a text."""
    require_extra("text", f"An embedding model ({option('embed')})")
    identity = _identity(model)
    cache, distinct = EmbeddingCache(identity), dict.fromkeys([_PROBE, *texts])
    vectors = cache.get(distinct)
    if len(vectors) < len(distinct):
        encoder = _load(model, identity)
        probe = _encode(encoder, [_PROBE])
        if _PROBE not in vectors or not _same_vector(vectors[_PROBE], probe[_PROBE]):
            cache.clear()
            cache.put(vectors := probe)
        # Texts of like length pad least when batched together.
        new = sorted((text for text in distinct if text not in vectors), key=len)
        starts = range(0, len(new), _TEXTS_PER_STEP)
        with progress("Embedding texts", len(starts)) as advance:
            for start in starts:
                fresh = _encode(encoder, new[start : start + _TEXTS_PER_STEP])
                cache.put(fresh)
                vectors |= fresh
                advance()
    return np.array([vectors[text] for text in texts], dtype=float)


def _identity(model: str) -> str:
    """The model's name, with the state of its files if it is a folder."""
    folder = Path(model)
    if folder.is_dir():
        files = {path: path.stat() for path in sorted(folder.rglob("*")) if path.is_file()}
        return repr([model, *((str(path), s.st_size, s.st_mtime_ns) for path, s in files.items())])
    if folder.is_absolute() or model.startswith((".", "~")):
        raise InputError(
            f"There is no embedding model in the folder {model!r}. Check the path; for a trained "
            f"model, copy the folder there or into the working folder as {folder.name!r}."
        )
    return model


@lru_cache(maxsize=1)
def _load(model: str, identity: str) -> "SentenceTransformer":
    """``identity`` makes a folder load again once its files have changed."""
    version = importlib.metadata.version("sentence-transformers")
    if int(version.partition(".")[0]) < _FIRST_SAFE_VERSION:
        raise MissingExtraError(
            f"sentence-transformers {version} may run code that it finds in a model. "
            f'Run: pip install "sentence-transformers>={_FIRST_SAFE_VERSION}"'
        )
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    shows_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        return SentenceTransformer(
            model, trust_remote_code=False, model_kwargs={"use_safetensors": True}
        )
    except Exception as error:  # The hub client and each file format raise their own.
        cause = " ".join(str(error).split()).partition(". ")[0][:300]
        raise InputError(
            f"The embedding model {model!r} could not be loaded ({cause}). Give {option('embed')} "
            "the name or folder of a sentence-transformers model that has safetensors weights and "
            "no code of its own. A name needs the network the first time."
        ) from error
    finally:
        if shows_bars:
            logging.enable_progress_bar()


def _encode(encoder: "SentenceTransformer", texts: list[str]) -> dict[str, Array]:
    vectors = encoder.encode(texts, normalize_embeddings=True, show_progress_bar=False)
    return dict(zip(texts, np.asarray(vectors, dtype=np.float32), strict=True))


def _same_vector(first: Array, second: Array) -> bool:
    # Loose enough for another device's arithmetic.
    return first.shape == second.shape and float(np.linalg.norm(first - second)) < 0.02
