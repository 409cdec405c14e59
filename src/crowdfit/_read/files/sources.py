"""Turns paths into file contents: walks folders, reads standard input and unpacks archives."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PurePosixPath
from typing import TypeVar
from urllib.parse import unquote

from crowdfit._core.errors import InputError, naming_file, show_some
from crowdfit._core.files import PathLike, check_local
from crowdfit._core.forks import check_not_forked
from crowdfit._core.own_files import result_files
from crowdfit._core.read_log import ReadLog
from crowdfit._read import limits

PARQUET_MAGIC = b"PAR1"
ZIP_MAGIC = b"PK\x03\x04"

_STREAMS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{f"BZh{level}1AY&SY".encode(): bz2.open for level in range(1, 10)},
}
_Member = TypeVar("_Member", bound=PurePath)
_PACKED = (".gz", ".bz2", ".xz")
_SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".manifest"),
    *(".parquet", ".parq", ".pq", ".xlsx", ".xlsm", ".xls", ".ods", ".zip"),
)
_NOT_DATA = ("readme", "license", "licence")
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)


@dataclass(frozen=True)
class Source:
    """One file, unpacked."""

    # The path that the user gave, which may be a folder or an archive that holds this file.
    origin: str
    name: str
    path: PurePath
    # A Parquet file on disk stays there, to be read a column at a time.
    content: bytes | Path

    @property
    def is_member(self) -> bool:
        """Whether the file was found in a folder or an archive."""
        return self.name != self.origin


def bare_name(path: PurePath) -> str:
    """A file's name less its extension: "bo.k" for bo.k.jsonl.gz."""
    name = PurePath(path.stem) if path.suffix.lower() in _PACKED else path
    stem = name.stem if name.suffix.lower() in _SUFFIXES else name.name
    # Bytes of a file name that are not UTF-8 come as characters that cannot be stored.
    return stem.encode(errors="replace").decode()


def load_sources(path: PathLike, log: ReadLog) -> list[Source]:
    """The files at ``path``: a file, a folder, an archive, or "-" for standard input."""
    check_local(path)
    check_not_forked()
    if os.fspath(path) == "-":
        name = "standard input"
        return _unpack(Source(name, name, PurePath("stdin"), sys.stdin.buffer.read()), log)
    top = Path(os.path.expanduser(path))
    origin = _readable(os.fspath(path))
    if not os.path.isdir(top):
        return _unpack(_load(origin, origin, top), log)
    loaded = (_load(origin, _readable(str(file)), file) for file in folder_files(top, log))
    return [source for packed in loaded for source in _unpack(packed, log)]


def folder_files(top: Path, log: ReadLog) -> list[Path]:
    """The data files in and below a folder, in reading order: part-2 before part-10."""
    files = [Path(folder, name) for folder, _, names in os.walk(top) for name in names]
    if results := result_files(files):
        log.note(f"The results of an earlier run in {_readable(str(top))} were not read as labels.")
    members = [file.relative_to(top) for file in files if file not in results]
    members = _data_files(members, _readable(str(top)), log)
    return [top / member for member in members]


def reads_file(top: Path, file: Path) -> bool:
    """Whether reading the folder ``top`` takes in ``file``, which need not exist yet."""
    top, place = top.expanduser().resolve(), file.parent.resolve() / file.name
    if not top.is_dir() or not (place.is_relative_to(top) or file.resolve().is_relative_to(top)):
        return False
    return not file.exists() or any(map(file.samefile, folder_files(top, ReadLog())))


def partition_columns(member: PurePath) -> dict[str, str | None]:
    """The columns that a partitioned data set keeps in folder names such as annotator=ana."""
    pairs = (folder.partition("=") for folder in member.parent.parts)
    return {
        name: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }


def _readable(name: str) -> str:
    """A path for messages, with control characters escaped."""
    return name if name.isprintable() else repr(name)[1:-1]


def _load(origin: str, name: str, path: Path) -> Source:
    with naming_file(name):
        try:
            with path.open("rb") as file:
                on_disk = path.is_file() and file.peek(4)[:4] == PARQUET_MAGIC
                content = path if on_disk else file.read()
        except (FileNotFoundError, NotADirectoryError) as error:
            raise InputError("There is no file at this path. Check the path.") from error
        except OSError as error:
            raise InputError(f"The file cannot be read ({error.strerror}).") from error
    return Source(origin, name, PurePath(os.path.abspath(path)), content)


def _data_files(members: list[_Member], origin: str, log: ReadLog) -> list[_Member]:
    """Leave out hidden files, Office's lock files and files of other kinds."""
    visible = [
        member
        for member in members
        if not any(part.startswith((".", "~$", "__MACOSX", "_SUCCESS")) for part in member.parts)
    ]
    data: list[_Member] = []
    others: list[_Member] = []
    for member in visible:
        suffixes = [suffix for suffix in member.suffixes if suffix.lower() not in _PACKED]
        readable = bool(suffixes) and suffixes[-1].lower() in _SUFFIXES
        (data if readable and bare_name(member).lower() not in _NOT_DATA else others).append(member)
    if not data:
        with naming_file(origin):
            raise InputError(f"It holds no file that crowdfit reads ({', '.join(_SUFFIXES)}).")
    if others:
        log.note(f"Files that are not tables were left out: {show_some(sorted(others))}.")
    return sorted(data, key=lambda member: re.sub(r"\d+", lambda n: n[0].zfill(20), str(member)))


class _UnpackLimit:
    """How much more may be unpacked from one file on disk."""

    def __init__(self, packed_bytes: int) -> None:
        self.left = self.allowed(packed_bytes)

    @staticmethod
    def allowed(packed_bytes: int) -> int:
        by_ratio = max(limits.FREE_UNPACKED_BYTES, limits.MAX_EXPANSION * packed_bytes)
        return min(by_ratio, limits.MAX_UNPACKED_BYTES)

    def spend(self, unpacked_bytes: int) -> None:
        self.left -= unpacked_bytes
        if self.left < 0:
            raise self.refusal()

    @staticmethod
    def refusal() -> InputError:
        return InputError(
            f"The file would unpack past the limit of {limits.MAX_EXPANSION} times its size "
            f"or {limits.MAX_UNPACKED_BYTES // 2**30} GiB. If you trust it, unpack it yourself "
            "(or save a workbook as CSV) and give the result."
        )


@contextmanager
def unpacking() -> Iterator[None]:
    """Explain what goes wrong while unpacking."""
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, *_DAMAGE) as error:
        raise InputError(
            f"The compressed file is truncated, damaged or encrypted ({show_some([error])}). "
            "Download or save it again."
        ) from error


def _unpack(source: Source, log: ReadLog, limit: _UnpackLimit | None = None) -> list[Source]:
    data = source.content
    if isinstance(data, Path):
        return [source]
    nested = limit is not None
    limit = limit or _UnpackLimit(len(data))
    with naming_file(source.name), unpacking():
        data = _decompress(data, limit)
        if not data.startswith((ZIP_MAGIC, b"PK\x05\x06")):
            return [replace(source, content=data)]
        archive = zipfile.ZipFile(io.BytesIO(data))
        entries = {
            PurePosixPath(entry.filename.replace("\\", "/")): entry
            for entry in archive.infolist()
            if not entry.filename.endswith("/")
        }
        if len(entries) > limits.MAX_ARCHIVE_ENTRIES:
            raise InputError(
                f"The archive is over the limit of {limits.MAX_ARCHIVE_ENTRIES:,} files."
            )
        # zipfile reads no more than the size that an entry declares.
        limit.spend(sum(entry.file_size for entry in archive.infolist()))
        if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(map(str, entries)):
            return [replace(source, content=data)]
        if nested:
            raise InputError("This archive lies inside another. Unpack it and give its files.")
    sources = []
    for member in _data_files(list(entries), source.name, log):
        name = _readable(f"{source.name}/{member}")
        with naming_file(name), unpacking(), archive.open(entries[member]) as file:
            content = file.read(entries[member].file_size)
        path = source.path.joinpath(*(part for part in member.parts if part != "/"))
        sources += _unpack(Source(source.origin, name, path, content), log, limit)
    return sources


def _decompress(data: bytes, limit: _UnpackLimit) -> bytes:
    opener = next((opener for magic, opener in _STREAMS.items() if data.startswith(magic)), None)
    if opener is None:
        return data
    packed, unpacked = io.BytesIO(data), io.BytesIO()
    with opener(packed) as stream:
        while block := stream.read(2**20):
            limit.spend(unpacked.write(block))
            # A stream declares no size, so the ratio is checked as it goes.
            if unpacked.tell() > limit.allowed(packed.tell()):
                raise limit.refusal()
    return unpacked.getvalue()
