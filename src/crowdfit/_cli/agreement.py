"""``crowdfit agreement``."""

import json
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crowdfit._cli import options
from crowdfit._cli.terminal import say, say_each, say_table

if TYPE_CHECKING:
    from crowdfit._metrics.agreement_result import Agreement
    from crowdfit._read.questions import Questions


def agreement(
    labels: options.Labels,
    questions: "Questions",
    pair: Annotated[
        tuple[str, str] | None,
        Option(metavar="A B", help="Two annotators to compare in full, with their cross-table."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    seed: options.Seed = 0,
) -> None:
    """Measure how far annotators agree: alpha, kappas, Gwet's AC and ICCs. Nothing is fitted."""
    from crowdfit._workflow.agreement import measure_files
    from crowdfit._workflow.questions import each_reading

    measure = partial(measure_files, labels, pair=pair, seed=seed, every_figure=as_json)
    if questions.several:
        outcomes = each_reading(labels, questions, measure)
        say_each(outcomes, _say_agreement, (lambda own: own.summary()) if as_json else None)
    elif as_json:
        say(json.dumps(measure(questions.only()).summary()))
    else:
        _say_agreement(measure(questions.only()))


def _say_agreement(measured: "Agreement") -> None:
    for position, (header, *rows) in enumerate(measured.tables()):
        if position:
            say()
        say_table(header, [row for row in rows if len(row) == len(header)])
        for remark, *cells in rows:
            if not cells:
                say(remark)
