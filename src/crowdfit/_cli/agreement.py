"""``crowdfit agreement``."""

import json
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crowdfit._cli import options
from crowdfit._cli.terminal import say, say_table

if TYPE_CHECKING:
    from crowdfit._read.options import ReadOptions


def agreement(
    labels: options.Labels,
    reading: "ReadOptions",
    pair: Annotated[
        tuple[str, str] | None,
        Option(metavar="A B", help="Two annotators to compare in full, with their cross-table."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    seed: options.Seed = 0,
) -> None:
    """Measure how far annotators agree: alpha, kappas, Gwet's AC and ICCs. Nothing is fitted."""
    from crowdfit._workflow.agreement import measure_files

    measured = measure_files(labels, reading, pair, seed, every_figure=as_json)
    if as_json:
        say(json.dumps(measured.summary()))
        return
    for position, (header, *rows) in enumerate(measured.tables()):
        if position:
            say()
        say_table(header, [row for row in rows if len(row) == len(header)])
        for remark, *cells in rows:
            if not cells:
                say(remark)
