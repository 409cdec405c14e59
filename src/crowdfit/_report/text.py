"""Keeps users' text readable as text: in markup, and in the data that the script reads."""

from collections.abc import Iterable

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from crowdfit._columns.ids import id_text
from crowdfit._core.display import short_names, spell_out


def visible(value: object) -> object:
    """Text with its invisible characters spelled out, also within lists and dicts."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return spell_out(value)
    if isinstance(value, list):
        return [entry if type(entry) is int else visible(entry) for entry in value]
    if isinstance(value, dict):
        return {key: visible(entry) for key, entry in value.items()}
    return value


def axis_names(values: Iterable[object], longest: int = 24) -> list[str]:
    """Ids or classes that stand side by side with little room."""
    return short_names([id_text(value) for value in values], longest)


def script_data(value: object) -> Markup:
    """Compact JSON that cannot close its script element."""
    return htmlsafe_json_dumps(visible(value), separators=(",", ":"))
