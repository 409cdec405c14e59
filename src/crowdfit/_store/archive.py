"""The zip around a model: writing it atomically, and checking it before anything is allocated."""

import json
import math
import os
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING, Any

import numpy as np

from crowdfit._core import limits
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.files import PathLike, check_local, staged_file
from crowdfit._core.version import VERSION
from crowdfit._store.codec import decode_model, is_fitted
from crowdfit._store.consistency import digest
from crowdfit._store.migrations import FORMAT_VERSION

if TYPE_CHECKING:
    from torch.nn import Module

    from crowdfit._store.estimator import Estimator

_FORMAT_NAME = "crowdfit-model"
_MANIFEST = "manifest.json"
_SAMPLE_CELLS = 2**14
_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    TokenError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def write_archive(path: PathLike, tree: Any, arrays: list[Array]) -> None:
    """Write a model file. The same model always gives the same bytes."""
    manifest = {
        "format": _FORMAT_NAME,
        "format_version": FORMAT_VERSION,
        "written_by": VERSION,
        "arrays": len(arrays),
        "digest": digest(FORMAT_VERSION, tree, arrays),
        "model": tree,
    }
    text = json.dumps(manifest, allow_nan=False).encode()
    _check_sizes(path, len(text), len(text) + sum(array.nbytes for array in arrays), len(arrays))
    with staged_file(path) as scratch, scratch.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(zipfile.ZipInfo(_MANIFEST), text, zipfile.ZIP_DEFLATED, 1)
            for position, array in enumerate(arrays):
                name = f"arrays/{position}.npy"
                # A name takes the archive's compression, and a ZipInfo has none.
                entry = name if _worth_compressing(array) else zipfile.ZipInfo(name)
                with archive.open(entry, "w", force_zip64=True) as stream:
                    np.lib.format.write_array(stream, array, version=(1, 0), allow_pickle=False)
        file.flush()
        os.fsync(file.fileno())


def _worth_compressing(array: Array) -> bool:
    """Fitted floats barely compress, but text does, as does a table that is mostly its prior."""
    if array.size <= _SAMPLE_CELLS or array.itemsize == 1:
        return True
    sample = array.flat[:_SAMPLE_CELLS].tobytes()
    return 16 * len(zlib.compress(sample, 1)) < len(sample)


def load(path: PathLike, *, backbone: "Module | None" = None) -> "Estimator":
    """Open a model file written by any estimator's ``save``. No code in the file is run.

    Parameters
    ----------
    path : str or path-like
        The model file, from this release or any earlier one.
    backbone : torch.nn.Module, optional
        For a network trained on your own module: a module of the same architecture. A copy of it
        receives the saved weights.

    Returns
    -------
    estimator
        The fitted estimator, of the class that was saved. It predicts as it did then.

    Raises
    ------
    InputError
        If the file is missing, damaged, inconsistent, past a size limit or from a newer release,
        or if ``backbone`` is needed and does not fit the weights.
    MissingExtraError
        If the model needs torch, and it is not installed.

    Examples
    --------
    >>> import tempfile
    >>> from crowdfit import Annotations, MajorityVote
    >>> y = Annotations.from_wide([["a", "a", "b"], ["b", "b", "b"]])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     MajorityVote().fit(y).save(f"{folder}/model.crowdfit")
    ...     load(f"{folder}/model.crowdfit").predict(y).tolist()
    ['a', 'b']
    """
    check_local(path)
    if not Path(path).is_file():
        raise InputError(f"There is no model file at {path}. Give the path of a model.crowdfit.")
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _read_manifest(path, archive)
            arrays = [_read_array(archive, position) for position in range(manifest["arrays"])]
        version, tree = manifest["format_version"], manifest["model"]
        # Version 1 wrote no digest.
        has_digest = version > 1 or "digest" in manifest
        if has_digest and manifest["digest"] != digest(version, tree, arrays):
            raise ValueError("its manifest and arrays are not those that were saved together")
        supplied = {} if backbone is None else {"backbone": backbone}
        model = decode_model({"estimator": tree["estimator"]}, arrays, supplied, version)
        if not is_fitted(model):
            raise ValueError("it holds no fitted model")
        return model
    except InputError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(
            f"{path} is damaged or is not a crowdfit model file ({str(error)[:200]}). "
            "Copy it again, or fit the model again."
        ) from error


def _read_manifest(path: PathLike, archive: zipfile.ZipFile) -> dict[str, Any]:
    entries = archive.infolist()
    unpacked = sum(entry.file_size for entry in entries)
    _check_sizes(path, archive.getinfo(_MANIFEST).file_size, unpacked, len(entries))
    manifest: dict[str, Any] = json.loads(archive.read(_MANIFEST))
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has model format version {manifest['format_version']}, from a newer "
            f"crowdfit; this one reads up to version {FORMAT_VERSION}. Upgrade crowdfit."
        )
    if manifest["format"] != _FORMAT_NAME or manifest["format_version"] < 1:
        raise ValueError("its manifest describes something else")
    return manifest


def _check_sizes(path: PathLike, manifest_bytes: int, total_bytes: int, entries: int) -> None:
    for what, size, limit in (
        ("bytes of manifest", manifest_bytes, limits.MAX_MANIFEST_BYTES),
        ("bytes unpacked", total_bytes, limits.MAX_MODEL_BYTES),
        ("arrays", entries, limits.MAX_MODEL_ENTRIES),
    ):
        if size > limit:
            raise InputError(
                f"{path} comes to {size:,} {what}, and the limit for a model file is {limit:,}. "
                "Fit a smaller model; if you did not make this file, do not use it."
            )


def _read_array(archive: zipfile.ZipFile, position: int) -> Array:
    entry = archive.getinfo(f"arrays/{position}.npy")
    with archive.open(entry) as stream:
        # NumPy allocates whatever the header claims, so compare the claim with the entry first.
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        if math.prod(shape) * dtype.itemsize != entry.file_size - stream.tell():
            raise ValueError(f"{entry.filename} is not the size that it claims")
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)
