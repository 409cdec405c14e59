"""What the manual's build adds to MkDocs: mathematics, and docstrings as Python shows them."""

import html
import re

import griffe
from latex2mathml.converter import convert

# What pymdownx.arithmatex leaves of $...$ (a span) and of $$...$$ (a div).
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
SPHINX_ROLE = re.compile(r":(?:attr|class|func|meth|mod):`~?")


def on_page_content(content, **_):
    """Turn TeX into MathML, which a browser shows with no script and no network."""
    # In a table, code hosts need a | in code to be escaped, and MkDocs would show the backslash.
    content = re.sub(r"<td[ >].*?</td>", lambda cell: cell[0].replace(r"\|", "|"), content)
    return FORMULA.sub(as_mathml, content)


def as_mathml(match):
    tag, tex = match.groups()
    mathml = convert(html.unescape(tex), display="block" if tag == "div" else "inline")
    return f'<{tag} class="arithmatex">{mathml}</{tag}>'


class Docstrings(griffe.Extension):
    """Drops Sphinx's roles, and fills in the attributes that aggregators get on import."""

    def on_package(self, *, pkg, **_):
        shared = pkg["_aggregate.base.Aggregator"].docstring.value.partition("----------")[2]
        waiting = [pkg]
        while waiting:
            part = waiting.pop()
            waiting += [member for member in part.members.values() if not member.is_alias]
            if part.docstring:
                text = part.docstring.value.replace("{shared_attributes}", shared.strip())
                part.docstring.value = SPHINX_ROLE.sub("`", text)
