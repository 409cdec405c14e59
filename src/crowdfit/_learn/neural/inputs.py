"""Reads rows from a matrix, an array of images or a torch ``Dataset``, never all at once."""

from collections.abc import Sized
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some

# Scaled features beyond this say nothing more, and their squares would overflow.
_LARGEST_FEATURE = 1e6


def is_raw(X: Any) -> bool:
    """Whether ``X`` goes to a backbone as it is, instead of being prepared as a table."""
    return isinstance(X, Dataset) or len(getattr(X, "shape", ())) > 2


def count_rows(X: Any) -> int:
    """The length of raw input, which has to allow reading by position."""
    if isinstance(X, IterableDataset) or not isinstance(X, Sized):
        raise InputError(
            "The Dataset cannot be read by position. Give one with __len__ and __getitem__."
        )
    return len(X)


def read_rows(features: Any, rows: Array, device: torch.device) -> Tensor:
    """The given rows as one tensor: token ids stay whole, and all else becomes float32."""
    if not is_raw(features):
        scaled = np.clip(features[rows], -_LARGEST_FEATURE, _LARGEST_FEATURE)
        return torch.from_numpy(scaled.astype(np.float32, copy=False)).to(device)
    if isinstance(features, Dataset):
        values = _stack([features[row] for row in rows.tolist()])
    elif isinstance(features, Tensor):
        values = features[torch.from_numpy(rows)].detach().float()
    else:
        values = torch.from_numpy(np.asarray(features[rows], dtype=np.float32))
    if not (finite := values.isfinite().reshape(len(rows), -1).all(dim=1)).all():
        raise InputError(
            f"The input is missing or infinite in rows {show_some(rows[~finite.cpu().numpy()])}. "
            "A backbone receives it as it is, so fill those values first."
        )
    return values.to(device)


def _stack(examples: list[Any]) -> Tensor:
    # Datasets commonly yield (input, target); the target is never read.
    inputs = [entry[0] if isinstance(entry, tuple | list) else entry for entry in examples]
    try:
        values = torch.stack([torch.as_tensor(entry) for entry in inputs]).detach()
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            "The Dataset must yield tensors of one shape, or tuples that start with one. "
            f"Convert and resize them in its __getitem__ ({error})."
        ) from error
    return values if values.dtype in (torch.int32, torch.int64) else values.float()
