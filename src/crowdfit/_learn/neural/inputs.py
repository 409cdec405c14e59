"""Reads rows from a matrix, an array of images or a torch ``Dataset``, never all at once."""

from collections.abc import Sized
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some

# Scaled features beyond this say nothing more, and their squares would overflow.
_LARGEST_FEATURE = 1e6


class Integers(Dataset[Tensor]):
    """An array of whole numbers, such as token ids, that is neither scaled nor made float."""

    def __init__(self, values: Any) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Tensor:
        values = self.values[rows]
        values = values if isinstance(values, Tensor) else torch.from_numpy(np.array(values))
        # An embedding takes no other types, and arithmetic on narrow ones would wrap round.
        return values if values.dtype == torch.int32 else values.long()


def holds_integers(X: Any) -> bool:
    """Whether ``X`` is an array or tensor of integers, with a row for each item."""
    if isinstance(X, Tensor):
        return X.ndim > 1 and not (X.is_floating_point() or X.dtype == torch.bool)
    return isinstance(X, np.ndarray) and X.ndim > 1 and X.dtype.kind in "iu"


def integer_rows(table: pl.DataFrame) -> Array | None:
    """The cells side by side, if all are integers or equally long lists of them, with no gap."""
    if table.is_empty():
        return None
    parts = []
    for column in table:
        if isinstance(column.dtype, pl.List | pl.Array):
            lists = column.cast(pl.List(column.dtype.inner))
            if lists.list.len().n_unique() > 1:
                return None
            column = lists.explode()
        if column.has_nulls() or not column.dtype.is_integer():
            return None
        parts.append(column.to_numpy().astype(np.int64).reshape(len(table), -1))
    return np.hstack(parts)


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
    if isinstance(features, Integers):
        return features[rows].to(device)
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
