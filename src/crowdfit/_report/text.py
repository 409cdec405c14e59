"""Keeps users' text readable as text: in markup, and in the data that the script reads."""

import re

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

# Control characters, and those that would reverse the text after an id.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def visible(value: object) -> object:
    """Text with its invisible characters spelled out, also within lists and dicts."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], value)
    if isinstance(value, list):
        return [visible(entry) for entry in value]
    if isinstance(value, dict):
        return {key: visible(entry) for key, entry in value.items()}
    return value


def script_data(value: object) -> Markup:
    """Compact JSON that cannot close its script element."""
    return htmlsafe_json_dumps(visible(value), separators=(",", ":"))
