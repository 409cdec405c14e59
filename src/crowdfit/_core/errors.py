"""The errors and the warning that crowdfit raises on purpose."""

import importlib.util
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

_EXTRA_MODULES = {
    "torch": "torch",
    "text": "sentence_transformers",
    "dask": "distributed",
    "image": "transformers",
}
# Set by the command line, whose users know an option by its flag.
naming_flags: ContextVar[bool] = ContextVar("naming_flags", default=False)


class InputError(ValueError):
    """The user's data, file or setting cannot be used. The message names cause and mend."""

    def reworded(self, message: str) -> "InputError":
        """The same fault under another message."""
        return InputError(message)


class FeatureError(InputError):
    """The fault lies in the features, so a command can name their file."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message gives the install command."""


class CrowdfitWarning(UserWarning):
    """The result stands, but something about it needs the user's attention."""


def option(name: str, value: object = None, *, flag: str | None = None) -> str:
    """An option for a message, as this user writes it: an argument, or the command's flag.

    ``flag`` is for the few flags that are not named after their argument.

    >>> option("min_share"), option("input_format", "wide")
    ('min_share=', "input_format='wide'")
    """
    if not naming_flags.get():
        return f"{name}=" if value is None else f"{name}={value!r}"
    flag = flag or f"--{name.replace('_', '-')}"
    return flag if value is None or value is True else f"{flag} {value}"


@contextmanager
def using_flags(flags: bool = True) -> Iterator[None]:
    """Have ``option`` name flags inside. A task in another process passes its caller's choice."""
    token = naming_flags.set(flags)
    try:
        yield
    finally:
        naming_flags.reset(token)


def has_extra(extra: str) -> bool:
    """Whether the optional ``extra`` is installed, without importing it."""
    try:
        return importlib.util.find_spec(_EXTRA_MODULES[extra]) is not None
    except (ImportError, ValueError):  # An import hook forbids it, or a stand-in has no spec.
        return False


def require_extra(extra: str, needed_by: str) -> None:
    """Stop with the install command unless the optional ``extra`` is present."""
    if not has_extra(extra):
        raise MissingExtraError(
            f"{needed_by} needs the '{extra}' extra, crowdfit[{extra}], which is not installed. "
            f'In a clone of crowdfit, run: pip install ".[{extra}]"'
        )


def show_some(values: Iterable[object], most: int = 5) -> str:
    """Quote the first few values for a message, with control characters escaped."""
    first = [repr(str(value)[:60]) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")


@contextmanager
def naming_file(*paths: object, fault: type[InputError] = InputError) -> Iterator[None]:
    """Put the files at fault in front of any ``fault`` raised inside."""
    try:
        yield
    except fault as error:
        raise error.reworded(f"{', '.join(map(str, paths))}: {error}") from error
