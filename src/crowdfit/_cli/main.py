"""Registers the commands, and turns bad input into one message and exit status 2."""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from crowdfit._cli.aggregate import aggregate
from crowdfit._cli.agreement import agreement
from crowdfit._cli.compare import compare
from crowdfit._cli.convert import convert
from crowdfit._cli.demo import demo
from crowdfit._cli.evaluate import evaluate
from crowdfit._cli.groups import with_groups
from crowdfit._cli.panel import panel
from crowdfit._cli.plan import plan
from crowdfit._cli.predict import predict
from crowdfit._cli.sample import sample
from crowdfit._cli.simulate import simulate
from crowdfit._cli.terminal import reporting, say, show
from crowdfit._cli.train import train
from crowdfit._core.errors import InputError, MissingExtraError, using_flags
from crowdfit._core.files import check_local
from crowdfit._core.version import VERSION

_BAD_INPUT = 2
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000
# Idle threads of OpenMP and OpenBLAS otherwise spin, and on a busy machine starve the working ones.
_NO_SPINNING = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with using_flags(), reporting():
                for value in arguments.values():
                    if isinstance(value, Path):
                        check_local(value)
                command(**arguments)
        except BrokenPipeError:
            # The reader, such as ``head``, has all that it wants; Typer ends quietly.
            raise
        except (InputError, MissingExtraError, OSError) as error:
            show(str(error), "Error")
            raise typer.Exit(_BAD_INPUT) from error

    return run


def _show_version(asked: bool) -> None:
    if asked:
        say(f"crowdfit {VERSION}")
        raise typer.Exit


@app.callback()
def _crowdfit(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Learn true labels, whom to trust and a classifier from annotators who disagree."""


for _command in (
    demo,
    aggregate,
    train,
    predict,
    evaluate,
    sample,
    panel,
    plan,
    agreement,
    convert,
    simulate,
    compare,
):
    app.command()(_guarded(with_groups(_command)))


def main() -> None:
    """Run the command line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for name, value in _NO_SPINNING.items():
        os.environ.setdefault(name, value)
    # Unwinding, as Ctrl-C does, removes half-written files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # A small job is mostly imports, whose objects the collector would scan again and again, and
    # once more at exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        app(prog_name="crowdfit")
    finally:
        gc.freeze()
