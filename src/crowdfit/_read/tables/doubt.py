"""What happens when a table can be read in two ways."""

from crowdfit._core.errors import InputError, option
from crowdfit._core.notices import warn


def doubt_layout(cause: str, otherwise: str, layout: str, *, settled: bool) -> None:
    """Ask whether the table is as ``cause`` says, or only warn if the user has already said."""
    if not settled:
        raise InputError(f"{cause}; if {otherwise}, use {option('input_format', layout)}.")
    warn(f"{cause}.")


def doubt_columns(cause: str, *, settled: bool) -> None:
    """Ask which columns hold the labels, or only warn if the user has already said."""
    if not settled:
        raise InputError(
            f"{cause} Name the columns that hold labels with {option('columns')}, or leave one "
            f"out with {option('exclude')}."
        )
    warn(f"{cause} All were read as annotators; {option('columns')} chooses others.")
