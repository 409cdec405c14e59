"""Shows a result in a notebook and as text, with users' text kept as text."""

import html
import re
from collections.abc import Iterable, Sequence

# Control characters, and those that would reverse the text after an id.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def spell_out(text: str) -> str:
    r"""The text with its invisible characters escaped.

    >>> print(spell_out("a\x1b[2J"))
    a\x1b[2J
    """
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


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
