"""Runs the manual's examples, and holds them to any output that the manual shows.

The examples are python blocks, and the ``$ crowdfit`` lines of console blocks. The lines under a
command are its standard output, and an output block is that of the python block before it. A line
of ``...`` stands for any lines.
"""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

import crowdfit
from crowdfit._cli.main import app

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
EXAMPLE = re.compile(r"^```(python|console|output)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
NUMBER = re.compile(r"(-?\d+(?:,\d{3}(?= ))*(?:\.\d+)?%?)")
PUBLIC = sorted({*crowdfit.__all__, *crowdfit._MODULES} - {"__version__"})


def text(page):
    return page.read_text(encoding="utf-8")


def name(page):
    return page.relative_to(ROOT).as_posix()


def same_number(shown, printed):
    """Within 1%, or one unit of the last place unless the number is a count."""
    one, other = (float(number.replace(",", "").rstrip("%")) for number in (shown, printed))
    unit = 10.0 ** -len(shown.rstrip("%").partition(".")[2]) if {".", "%"} & set(shown) else 0
    return abs(one - other) <= max(0.01 * abs(one), 1.001 * unit)


def same_line(shown, printed):
    one, other = (NUMBER.split(" ".join(line.split())) for line in (shown, printed))
    return one[::2] == other[::2] and all(map(same_number, one[1::2], other[1::2]))


def same_lines(shown, printed):
    if not shown:
        return not printed
    if shown[0].strip() == "...":
        return any(same_lines(shown[1:], printed[skip:]) for skip in range(len(printed) + 1))
    return bool(printed) and same_line(shown[0], printed[0]) and same_lines(shown[1:], printed[1:])


def check_output(shown, printed):
    lines = (part.strip().splitlines() for part in (shown, printed))
    assert same_lines(*lines), f"The page shows:\n{shown}\nThe example prints:\n{printed}"


@pytest.mark.parametrize("page", [p for p in PAGES if EXAMPLE.search(text(p))], ids=name)
def test_examples_run_and_print_what_is_shown(page, run, demo_folder, capsys):
    namespace = {"__name__": "example"}
    for language, code in EXAMPLE.findall(text(page)):
        if language == "python":
            capsys.readouterr()
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "output":
            check_output(code, capsys.readouterr().out)
        else:
            for command, shown in COMMAND.findall(code.replace("\\\n", "")):
                program, *arguments = shlex.split(command, comments=True)
                assert program == "crowdfit", "other commands belong in an sh block"
                printed = run(*arguments).stdout
                if shown.strip():
                    check_output(shown, printed)


@pytest.mark.parametrize(
    ("shown", "same"),
    [
        ("2 weak\nright on 76%\nalpha 0.13", True),
        ("...\nalpha   0.12", True),
        ("3 weak\n...", False),
        ("2 good\n...", False),
        ("...\nright on 73%\n...", False),
        ("...\nalpha 0.14", False),
        ("...\nalpha -0.12", False),
        ("2 weak\nright on 75%", False),
    ],
)
def test_stale_output_is_noticed(shown, same):
    assert same_lines(shown.splitlines(), ["2 weak", "right on 75%", "alpha 0.12"]) == same


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", text(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("listing", [ROOT / "mkdocs.yml", DOCS / "index.md"], ids=name)
def test_every_page_is_listed(listing):
    listed = re.findall(r"[\w/-]+\.md", text(listing))
    pages = {page.relative_to(DOCS).as_posix() for page in PAGES[1:]}
    assert pages - {"index.md", *listed} == set()


def test_the_api_reference_has_every_public_name_once():
    pages = "".join(map(text, (DOCS / "api").glob("*.md")))
    assert sorted(re.findall(r"^::: crowdfit\.(\w+)$", pages, re.MULTILINE)) == PUBLIC


def test_the_python_page_has_every_public_name():
    assert set(PUBLIC) - set(re.findall(r"`(\w+)[`(]", text(DOCS / "python.md"))) == set()


def test_the_commands_page_has_every_command():
    listed = re.findall(r"^\| `([\w-]+)` \|", text(DOCS / "commands.md"), re.MULTILINE)
    assert set(get_command(app).commands) - set(listed) == set()
