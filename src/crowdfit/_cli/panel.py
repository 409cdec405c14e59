"""``crowdfit panel``."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crowdfit._cli import options
from crowdfit._cli.terminal import say

if TYPE_CHECKING:
    from crowdfit._read.options import ReadOptions


def panel(
    labels: options.Labels,
    reading: "ReadOptions",
    gold: options.Gold = None,
    costs: Annotated[
        Path | None,
        Option(metavar="FILE", help="What a label costs: a table of annotator and cost."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Find the fewest, or the cheapest, annotators who are as good as all of them. Needs gold."""
    from crowdfit._estimate.panel_result import describe_panel
    from crowdfit._workflow.gold import panel_files

    chosen = panel_files(labels, reading, gold, costs)
    if as_json:
        say(json.dumps(chosen.summary(), default=str))
        return
    for line in describe_panel(chosen, with_costs=costs is not None):
        say(line)
