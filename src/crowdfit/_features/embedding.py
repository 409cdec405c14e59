"""Sentence embeddings from a sentence-transformers model, which is named but never stored."""

import importlib.metadata
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from crowdfit._core.arrays import Array
from crowdfit._core.errors import MissingExtraError, option, require_extra
from crowdfit._core.files import PathLike
from crowdfit._features.pretrained import (
    cached_vectors,
    check_probe,
    encoder_name,
    find_encoder,
    identity_of,
    loading,
)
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
        name = encoder_name(model)
        vectors = embed_texts(name, [_PROBE, *texts])
        return cls(name, vectors[0].copy(), BlockScaler.fit(vectors[1:]) if dense else None)

    def transform(self, texts: pl.Series) -> Array:
        """The (text, dimension) array. It is an error if the model's weights have changed."""
        vectors = embed_texts(find_encoder(self.model), [_PROBE, *texts])
        check_probe(self.model, vectors[0], self.probe)
        return self.scaler.transform(vectors[1:]) if self.scaler else vectors[1:]

    @property
    def width(self) -> int:
        """The number of output columns."""
        return len(self.probe)


def embed_texts(model: str, texts: list[str]) -> Array:
    """(text, dimension) vectors. The model is loaded only if the cache lacks a text."""
    require_extra("text", f"An embedding model ({option('embed')})")
    identity = identity_of(model)

    def encode(new: list[str]) -> dict[str, Array]:
        return _encode(_load(model, identity), new)

    return cached_vectors(identity, [_PROBE, *texts], encode, _TEXTS_PER_STEP)[1:]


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

    with loading(model, "a sentence-transformers model"):
        return SentenceTransformer(
            model, trust_remote_code=False, model_kwargs={"use_safetensors": True}
        )


def _encode(encoder: "SentenceTransformer", texts: list[str]) -> dict[str, Array]:
    vectors = encoder.encode(texts, normalize_embeddings=True, show_progress_bar=False)
    return dict(zip(texts, np.asarray(vectors, dtype=np.float32), strict=True))
