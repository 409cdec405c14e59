"""What pretrained encoders of text and of images share. They are named, and never stored."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, option
from crowdfit._core.files import PathLike
from crowdfit._core.progress import progress
from crowdfit._features.cache import EmbeddingCache


def encoder_name(model: PathLike) -> str:
    """A hub's name as it is, and a folder by its full path."""
    folder = Path(os.path.expanduser(model))
    return str(folder.resolve() if folder.is_dir() else model)


def find_encoder(model: str) -> str:
    """A folder that has moved is looked for in the working folder, under the same name."""
    saved = Path(model)
    moved = saved.is_absolute() and not saved.is_dir() and Path(saved.name).is_dir()
    return str(Path(saved.name).resolve()) if moved else model


def identity_of(model: str) -> str:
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


@contextmanager
def loading(model: str, kind: str) -> Iterator[None]:
    """Load quietly and without pickles, and explain a failure."""
    from transformers.utils import logging

    shows_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        # A model's further modules read pickled weights whatever its loader is told.
        with patch("torch.load", side_effect=ValueError("it has pickled weights")):
            yield
    except Exception as error:  # The hub client and each file format raise their own.
        cause = " ".join(str(error).split()).partition(". ")[0][:300]
        raise InputError(
            f"The embedding model {model!r} could not be loaded ({cause}). Give {option('embed')} "
            f"the name or folder of {kind} that has safetensors weights and no code of its own. "
            "A name needs the network the first time."
        ) from error
    finally:
        if shows_bars:
            logging.enable_progress_bar()


def cached_vectors(
    identity: str, keys: list[str], encode: Callable[[list[str]], dict[str, Array]], step: int
) -> Array:
    """A vector for each key; ``encode`` is called only if the cache lacks one.

    The first key is a fixed probe, whose vector tells whether the cache is of this very model.
    """
    cache, probe, distinct = EmbeddingCache(identity), keys[0], dict.fromkeys(keys)
    vectors = cache.get(distinct)
    if len(vectors) < len(distinct):
        fresh = encode([probe])
        if probe not in vectors or not _same_vector(vectors[probe], fresh[probe]):
            cache.clear()
            cache.put(vectors := fresh)
        # Texts of like length pad least when batched together.
        new = sorted((key for key in distinct if key not in vectors), key=len)
        starts = range(0, len(new), step)
        with progress("Embedding", len(starts)) as advance:
            for start in starts:
                fresh = encode(new[start : start + step])
                cache.put(fresh)
                vectors |= fresh
                advance()
    return np.array([vectors[key] for key in keys], dtype=float)


def check_probe(model: str, probe: Array, expected: Array) -> None:
    """Refuse an encoder whose weights are not those that a model was trained with."""
    if not _same_vector(probe, expected):
        raise InputError(
            f"The embedding model {model!r} is not the one that this model was trained "
            "with. Put the earlier one back, or train again."
        )


def _same_vector(first: Array, second: Array) -> bool:
    # Loose enough for another device's arithmetic.
    return first.shape == second.shape and float(np.linalg.norm(first - second)) < 0.02
