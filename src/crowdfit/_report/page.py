"""``write_report``: fills the page's template and writes it."""

import base64
import hashlib
import re
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from markupsafe import Markup

from crowdfit._audit.result import Audit, figures_apart, workings_of
from crowdfit._catalogue import kind_part
from crowdfit._columns.wording import count, percent, shorten
from crowdfit._core.errors import InputError
from crowdfit._core.files import PathLike, staged_file
from crowdfit._core.forks import check_not_forked
from crowdfit._core.version import VERSION
from crowdfit._report import run
from crowdfit._report.reasons import MEANINGS
from crowdfit._report.text import script_data, visible

_SCRIPTS = ("page.js", "annotators.js")
_STYLES = ("page.css", "tables.css", "charts.css")
# Users' text is escaped, so only a template's own section can match.
_SECTION = re.compile(r'<section id="([\w-]+)"[^>]*>\s*<h2>(.*?)</h2>')


def write_report(
    audit: Audit[Any], path: PathLike, *, summary: dict[str, Any] | None = None
) -> None:
    """Write the result of :func:`crowdfit.audit` as one HTML page that needs no network.

    Parameters
    ----------
    audit : Audit
        What to report on.
    path : str or path
        The file to write.
    summary : dict, optional
        The content of a command's ``summary.json``. Without it, the page takes the method,
        settings and reading notes from the audited model and labels.
    """
    if not isinstance(audit, Audit):
        raise InputError(
            f"write_report needs the result of crowdfit.audit(model, y), and got "
            f"{type(audit).__name__}."
        )
    check_not_forked()
    about = run.describe(audit, summary or {})
    content = kind_part(workings_of(audit).y.kind, "report")(audit, about)
    if about["anonymous"]:
        content["findings"] = [f for f in content["findings"] if f.section != "annotators"]
    write_page(content.pop("template"), path, audit=audit, run=about, **content)


def write_page(template: str, path: PathLike, **content: Any) -> None:
    """Fill a template that extends ``page.html``, and write it with its style and script."""
    script = _assets(_SCRIPTS)
    page = (
        _environment()
        .get_template(template)
        .render(
            version=VERSION,
            style=_assets(_STYLES),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            **content,
        )
    )
    with staged_file(path) as scratch:
        scratch.write_bytes(page.encode("utf-8", errors="backslashreplace"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("crowdfit._report"),
        autoescape=True,
        # Folding constants takes longer than it saves on a page that is rendered once.
        optimized=False,
        undefined=StrictUndefined,
        finalize=visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Compiling the templates takes longer than a small fit, but a cache may have no safe place.
    with suppress(RuntimeError, OSError):
        environment.bytecode_cache = FileSystemBytecodeCache(pattern=f"crowdfit-{VERSION}-%s")
    environment.filters.update(
        name=lambda value, longest=120: "" if value is None else shorten(value, longest),
        number="{:,}".format,
        decimal=lambda value, places=2: "" if value is None else f"{value:z.{places}f}",
        percent=lambda value: "" if value is None else percent(value),
        tenths="{:.1%}".format,
        apart=lambda values: figures_apart(*values),
        width="{:.2%}".format,
        counted=count,
        brief=_brief,
        meaning=lambda reason: MEANINGS.get(reason, ""),
        script_data=script_data,
        headings=lambda page: [(at, Markup(title)) for at, title in _SECTION.findall(page)],
    )
    return environment


def _assets(names: tuple[str, ...]) -> Markup:
    folder = files("crowdfit._report").joinpath("templates")
    return Markup("".join(folder.joinpath(name).read_text("utf-8") for name in names))


def _brief(number: int) -> str:
    """A count in at most five characters."""
    if number < 10_000:
        return f"{number:,}"
    return f"{number / 1e3:.0f}k" if number < 999_500 else f"{number / 1e6:.1f}M"
