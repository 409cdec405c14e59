"""Turns the bytes of a text file into UTF-8."""

import codecs
import re
from functools import partial

import chardet
import polars as pl

from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog

# Offered every encoding that it knows, the detector misreads many short Western files.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("utf-32-le", "utf-32-be", "cp1252", "cp1251", "cp1253", "cp1255", "cp1256"),
    *("cp932", "cp949", "gb18030", "big5hkscs"),
)
_WORD = r"[A-Za-z]*([^\x00-\x7f][A-Za-z]*)+"
_TWO_ALPHABETS = r"[A-Za-z]{0}|{0}[A-Za-z]".format(r"[\p{Cyrillic}\p{Greek}\p{Hebrew}\p{Arabic}]")


def to_utf8(data: bytes, name: str, encoding: str | None, log: ReadLog) -> bytes:
    """The file ``name`` as UTF-8, less byte-order marks, a code fence and blank lines at the end.

    ``encoding`` is detected if it is None. No byte is ever replaced or dropped in decoding.
    """
    # The detector names none for what looks binary, as a header that starts "BMI" does.
    detect = partial(chardet.detect, include_encodings=_ENCODINGS, compat_names=False)
    codec = encoding or detect(data, max_bytes=len(data) + 1)["encoding"] or "utf-8"
    raw = data
    try:
        text = data.decode(codec)
        if codecs.lookup(codec).name not in ("ascii", "utf-8"):
            data = text.encode()
    except UnicodeError as error:
        raise InputError(
            f"The file is truncated, binary or in another encoding ({error}). Name its encoding "
            f"with {option('encoding')}, or save it again as UTF-8 CSV, xlsx, Parquet or JSON."
        ) from error
    except (LookupError, ValueError) as error:
        raise InputError(
            f"{codec!r} is no known encoding. Give {option('encoding')} a name such as utf-8, "
            "cp1252 or shift_jis."
        ) from error
    if text.startswith(("\0", "%PDF")):
        raise InputError("The file is binary. Give CSV, TSV, xlsx, Parquet, JSON or JSON Lines.")
    if not (encoding or codec.startswith("utf") or text.isascii()):
        words = pl.Series([text]).str.extract_all(_WORD)[0].unique(maintain_order=True)
        _check_one_encoding(raw, codec, name)
        log.guessed_encoding = codec
        log.note(
            f"The encoding of {name!r} was guessed to be {codec}, which gives "
            f"{show_some(words)}. If that is wrong, name it with "
            f"{option('encoding')}."
        )
        if (mixed := words.filter(words.str.contains(_TWO_ALPHABETS))).len() > len(words) / 2:
            warn(
                f"{name!r} was read as {codec}, but {show_some(mixed)} would then mix two "
                "alphabets, so its accents are probably garbled. If it is in a Western European "
                f"language, give {option('encoding', 'cp1252')}."
            )
    if not text.isascii():
        # Files that were joined end to end keep their marks.
        data = data.replace(b"\n" + codecs.BOM_UTF8, b"\n").removeprefix(codecs.BOM_UTF8)
    if data.startswith(b"```"):
        data = re.sub(rb"\A```\w*\s*[\r\n]|```\s*\Z", b"", data)
    if data.endswith((b"\n\n", b"\n\r\n", b"\r\r", b"\x1a")):
        data = data.rstrip(b"\r\n\x1a") + b"\n"
    return data


def is_utf8(data: object) -> bool:
    """Whether these are bytes beyond ASCII that are valid UTF-8, as others hardly ever are."""
    return (
        isinstance(data, bytes)
        and not data.isascii()
        and data.decode(errors="ignore").encode() == data
    )


def _check_one_encoding(data: bytes, codec: str, name: str) -> None:
    """A file that was added to in UTF-8 can have a sound and a garbled spelling of one word."""
    found = pl.Series([data.decode("latin-1")]).str.extract_all(_WORD)[0].unique()
    words = {word.encode("latin-1") for word in found}
    in_utf8 = sorted(word.decode() for word in words if is_utf8(word))
    for word in in_utf8:
        if any(word.encode(other, errors="replace") in words for other in (codec, "cp1252")):
            raise InputError(
                f"The file mixes two encodings: {word!r} is in it both as UTF-8 and in another. "
                "Save each part as UTF-8 before joining them, or give them as separate files."
            )
    if in_utf8 and codec == "cp1252":
        warn(
            f"{name!r} seems to mix UTF-8 with {codec}, so {show_some(in_utf8)} will be garbled. "
            "Save each part as UTF-8 before joining them."
        )
