"""Brings a text file in any usual encoding to UTF-8."""

import codecs
import re

from crowdfit._core.errors import InputError
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog

# The UTF-32 marks start with those of UTF-16, so they come first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f]")
_SAMPLE_BYTES = 8192


def to_utf8(data: bytes, name: str, log: ReadLog) -> bytes:
    """The text as UTF-8, less byte-order marks, a code fence and blank lines at the end."""
    if (encoding := _wide_encoding(data)) is not None:
        try:
            data = data.decode(encoding).encode()
        except UnicodeDecodeError as error:
            raise InputError(
                f"The file is truncated or is not text: it is not valid {encoding.upper()} at "
                f"byte {error.start:,}. Save it again as UTF-8."
            ) from error
    _check_not_binary(data, 0.25)
    if not data.isascii():
        data = _mend_encoding(data.removeprefix(codecs.BOM_UTF8), name, log)
        # Files that were joined end to end keep their marks.
        data = data.replace(b"\n" + codecs.BOM_UTF8, b"\n").removeprefix(codecs.BOM_UTF8)
    if data.startswith(b"```"):
        data = re.sub(rb"\A```\w*\s*[\r\n]|```\s*\Z", b"", data)
    if data.endswith((b"\n\n", b"\n\r\n", b"\r\r", b"\x1a")):
        data = data.rstrip(b"\r\n\x1a") + b"\n"
    return data


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the header's zero bytes, all on one side.
    head = data[:16]
    for encoding, zeros, letters in (("utf-16-le", 1, 0), ("utf-16-be", 0, 1)):
        if head[zeros::2].count(0) >= 4 and 0 not in head[letters::2]:
            return encoding
    return None


def _check_not_binary(data: bytes, most_controls: float) -> None:
    sample = data[:_SAMPLE_BYTES]
    if len(_CONTROL.findall(sample)) > most_controls * len(sample) or sample.startswith(b"%PDF"):
        raise InputError(
            "This is a binary file of a kind that crowdfit does not read. "
            "Give CSV, TSV, xlsx, Parquet, JSON or JSON Lines."
        )


def _mend_encoding(data: bytes, name: str, log: ReadLog) -> bytes:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        first = error.start
        cut_short = error.reason == "unexpected end of data"
    else:
        return data
    if cut_short and not data[:first].isascii():
        raise InputError("The file is truncated: it ends inside a character. Download it again.")
    _check_not_binary(data, 0.02)
    sample = data[max(first - 100, 0) : first + 8 * _SAMPLE_BYTES]
    runs = [run for run in re.findall(rb"[\x80-\xff]+", sample) if not _is_utf8(run)]
    # Western accents come one or two at a time, and its punctuation is below 0xA0;
    # other scripts fill whole words.
    words = [run for run in runs if len(run) > 2 and max(run) >= 0xA0]
    if sum(map(len, words)) > sum(map(len, runs)) / 2:
        from charset_normalizer import from_bytes

        if (guess := from_bytes(data).best()) is not None:
            warn(
                f"{name!r} is not UTF-8, and its encoding was guessed to be {guess.encoding}. "
                "If its text looks wrong, save it as UTF-8."
            )
            return guess.output()
    log.note("Text that is not UTF-8 was read as Windows-1252.")
    # Line by line, since a file that was added to on two systems can mix both.
    return b"".join(
        line if _is_utf8(line) else line.decode("cp1252", errors="replace").encode()
        for line in data.splitlines(keepends=True)
    )


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
