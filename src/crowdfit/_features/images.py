"""Turns a column of image paths into columns of numbers, by a pretrained encoder."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from PIL import Image

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, option, require_extra
from crowdfit._features.image_files import check_images, open_image
from crowdfit._features.pretrained import (
    cached_vectors,
    check_probe,
    encoder_name,
    find_encoder,
    identity_of,
    loading,
)

DEFAULT_ENCODER = "facebook/dinov2-small"
_PROBE = "probe"
_IMAGES_PER_STEP = 16
# DINOv2 takes any multiple of its patch, so small images are not blown up to the usual side.
_FEWEST_PATCHES = 10


class _Encoder(NamedTuple):
    network: Any
    side: int
    patch: int | None  # for a network that takes other sides too
    mean: Array
    spread: Array


@dataclass(frozen=True)
class ImageEmbedding:
    """The encoder of one column. Images are resized to ``side`` by ``side`` pixels."""

    column: str
    model: str
    side: int
    probe: Array

    @classmethod
    def fit(cls, paths: pl.Series, model: str | None) -> Self:
        """Record which encoder this is, and the side that suits these images."""
        require_extra("image", f"Learning from images ({option('image', flag='--images')})")
        sides, name = check_images(_paths(paths)), encoder_name(model or DEFAULT_ENCODER)
        encoder = _load(name, identity_of(name))
        side = encoder.side
        if encoder.patch:
            patches = max(round(np.median(sides) / encoder.patch), _FEWEST_PATCHES)
            side = min(side, patches * encoder.patch)
        return cls(paths.name, name, side, _embed(name, side, [])[0])

    def expand(self, table: pl.DataFrame) -> pl.DataFrame:
        """The table with the embedding's columns in place of the paths."""
        require_extra("image", "A model of images")
        if self.column not in table.columns:
            raise InputError(
                f"This model was trained on images, and the features have no column "
                f"{self.column!r} of their paths. Give {option('image', flag='--images')}."
            )
        paths = _paths(table.get_column(self.column))
        check_images(paths)
        vectors = _embed(find_encoder(self.model), self.side, paths)
        check_probe(self.model, vectors[0], self.probe)
        names = [f"{self.column}[{at}]" for at in range(len(self.probe))]
        others = [column for column in table if column.name != self.column]
        return pl.DataFrame([*others, *map(pl.Series, names, vectors[1:].T)])


def _paths(column: pl.Series) -> list[str]:
    if column.null_count():
        raise InputError(f"The column {column.name!r} has blank cells. Give each item an image.")
    return [str(path) for path in column]


def _embed(model: str, side: int, paths: list[str]) -> Array:
    """The probe's vector and each image's. Images are known by their bytes, wherever they lie."""
    identity, keys = identity_of(model), [_digest(path) for path in paths]
    files = dict(zip(keys, paths, strict=True))

    def encode(new: list[str]) -> dict[str, Array]:
        images = (_probe() if key == _PROBE else open_image(files[key], side) for key in new)
        squares = (image.resize((side, side), Image.Resampling.BICUBIC) for image in images)
        pixels = np.stack([np.asarray(square) for square in squares])
        return dict(zip(new, _encode(_load(model, identity), pixels), strict=True))

    return cached_vectors(f"{identity} at {side}", [_PROBE, *keys], encode, _IMAGES_PER_STEP)


def _digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _probe() -> Image.Image:
    """Its vector tells whether a name still stands for the same model. Model files depend on it."""
    return Image.fromarray((np.arange(32 * 32 * 3) * 7 % 251).astype(np.uint8).reshape(32, 32, 3))


@lru_cache(maxsize=1)
def _load(model: str, identity: str) -> _Encoder:
    """``identity`` makes a folder load again once its files have changed."""
    import torch
    from transformers import AutoModel
    from transformers.image_processing_base import ImageProcessingMixin

    with loading(model, "a transformers vision model"):
        # Only the settings: transformers' own image processors need torchvision.
        settings, _ = ImageProcessingMixin.get_image_processor_dict(model)
        network = AutoModel.from_pretrained(
            model, trust_remote_code=False, use_safetensors=True, dtype=torch.float32
        )
        network = getattr(network, "vision_model", network)  # of CLIP and its like
        size = settings.get("crop_size") or settings["size"]
        side = min(size.values()) if isinstance(size, dict) else size
        mean, spread = (np.float32(settings.get(key, 0.5)) for key in ("image_mean", "image_std"))
    network.eval().to("cuda" if torch.cuda.is_available() else "cpu")
    patch = network.config.patch_size if network.config.model_type.startswith("dinov2") else None
    return _Encoder(network, side, patch, np.asarray(mean), np.asarray(spread))


def _encode(encoder: _Encoder, pixels: Array) -> Array:
    """Unit vectors: a transformer's first token and its mean patch, or a feature map's mean."""
    import torch

    scaled = (pixels.astype(np.float32) / 255 - encoder.mean) / encoder.spread
    batch = torch.from_numpy(scaled).permute(0, 3, 1, 2).to(next(encoder.network.parameters()))
    with torch.inference_mode():
        hidden = encoder.network(pixel_values=batch).last_hidden_state
    if hidden.ndim == 4:
        vectors = hidden.mean(dim=(2, 3))
    else:
        vectors = torch.cat([hidden[:, 0], hidden[:, 1:].mean(dim=1)], dim=1)
    return torch.nn.functional.normalize(vectors).cpu().numpy()
