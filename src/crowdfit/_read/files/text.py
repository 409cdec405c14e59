"""Turns the bytes of a text file into UTF-8."""

import codecs
import re
from functools import partial

import chardet
import polars as pl

from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.read_log import ReadLog

# Offered every encoding that it knows, the detector misreads many short Western files.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("utf-32-le", "utf-32-be", "cp1252", "cp1251", "cp1253", "cp1255", "cp1256"),
    *("cp932", "cp949", "gb18030", "big5hkscs"),
)


def to_utf8(data: bytes, name: str, encoding: str | None, log: ReadLog) -> bytes:
    """The file ``name`` as UTF-8, less byte-order marks, a code fence and blank lines at the end.

    ``encoding`` is detected if it is None. No byte is ever replaced or dropped in decoding.
    """
    # The detector names none for what looks binary, as a header that starts "BMI" does.
    detect = partial(chardet.detect, include_encodings=_ENCODINGS, compat_names=False)
    codec = encoding or detect(data, max_bytes=len(data) + 1)["encoding"] or "utf-8"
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
        words = pl.Series([text]).str.extract_all(r"[A-Za-z]*([^\x00-\x7f][A-Za-z]*)+")[0]
        log.note(
            f"The encoding of {name!r} was guessed to be {codec}, which gives "
            f"{show_some(words.unique(maintain_order=True))}. If that is wrong, name it with "
            f"{option('encoding')}."
        )
    if not text.isascii():
        # Files that were joined end to end keep their marks.
        data = data.replace(b"\n" + codecs.BOM_UTF8, b"\n").removeprefix(codecs.BOM_UTF8)
    if data.startswith(b"```"):
        data = re.sub(rb"\A```\w*\s*[\r\n]|```\s*\Z", b"", data)
    if data.endswith((b"\n\n", b"\n\r\n", b"\r\r", b"\x1a")):
        data = data.rstrip(b"\r\n\x1a") + b"\n"
    return data
