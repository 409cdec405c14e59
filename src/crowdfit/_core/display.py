"""Shows a result in a notebook and as text, with users' text kept as text."""

import html
import re
from collections.abc import Iterable, Sequence
from os.path import commonprefix

# Control characters, and those that would reverse the text after an id.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def spell_out(text: str) -> str:
    r"""The text with its invisible characters escaped.

    >>> print(spell_out("a\x1b[2J"))
    a\x1b[2J
    """
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def short_names(names: Sequence[str], longest: int) -> list[str]:
    """Names for an axis, cut to about ``longest`` characters in a way that keeps them apart.

    >>> short_names(["the first of them", "the other one"], 10)
    ['the … them', 'the …r one']
    >>> short_names(["rater.no.1@example.org", "rater.no.2@example.org"], 10)
    ['…r.no.1@exa…', '…r.no.2@exa…']
    """

    def ends(name: str, room: int = longest) -> str:
        return name if len(name) <= room else f"{name[: room // 2 - 1]}…{name[-(room // 2) :]}"

    def middle(name: str) -> str:
        rest = name[start:]
        return "…" * bool(start) + rest[:longest] + "…" * (len(rest) > longest)

    start = max(len(commonprefix(names)) - longest // 2, 0)  # noqa: RUF071 (these are no paths)
    for cut in (ends, middle):
        if len(set(short := list(map(cut, names)))) == len(set(names)):
            return short
    return [ends(name, 3 * longest) for name in names]


def notebook_html(*parts: str | Sequence[Sequence[object]]) -> str:
    """Paragraphs and tables, each table with its header first. Every text is escaped."""
    drawn = [f"<p>{_text(part)}</p>" if isinstance(part, str) else _table(part) for part in parts]
    # The classes keep a notebook from typesetting what lies between two "$" in users' text.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(drawn)}</div>'


def _table(rows: Sequence[Sequence[object]]) -> str:
    def line(cells: Iterable[object], tag: str, width: int) -> str:
        # A short row is a remark, which runs across the table.
        start = f'<{tag} colspan="{width}" style="text-align:left">'
        return f"<tr>{''.join(f'{start}{_text(cell)}</{tag}>' for cell in cells)}</tr>"

    header, *body = rows
    lines = "".join(line(row, "td", len(header) if len(row) == 1 else 1) for row in body)
    return f"<table><thead>{line(header, 'th', 1)}</thead><tbody>{lines}</tbody></table>"


def _text(value: object) -> str:
    return html.escape(spell_out(str(value)))
