"""The loop over questions: each gets the work of a run of its own, and fails on its own."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import polars as pl

from crowdfit._catalogue import KINDS
from crowdfit._columns.cells import as_text
from crowdfit._columns.wording import shorten
from crowdfit._core.errors import InputError, MissingExtraError, show_some
from crowdfit._core.notices import collecting_warnings, note, showing_notices, warn
from crowdfit._core.progress import progress
from crowdfit._core.sharing import sharing_work
from crowdfit._labels.questions import Found, find_questions
from crowdfit._read.item_tables import has_gold_for
from crowdfit._read.options import ReadOptions
from crowdfit._read.questions import Questions

Result = TypeVar("Result")
_KIND_FLAG = re.compile(rf"--kind ({'|'.join(KINDS)})\b")
_UNUSED_COLUMNS = re.compile(r"^(Columns: .*) Not used: .*")


@dataclass
class Outcomes(Generic[Result]):
    """The result of each question that has one, and the reason for each that has none."""

    done: dict[str, Result] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)


@contextmanager
def reading_questions(labels: Sequence[str], asked: Questions) -> Iterator[Found]:
    """Yield the questions. Inside, no file is parsed a second time."""
    with sharing_work():
        with progress("Reading labels"):
            found = find_questions(labels, asked)
        if asked.every:
            others = f" Not taken for questions: {show_some(found.passed_over, 30)}."
            note(f"Questions: {show_some(found.readings, 50)}.{others * bool(found.passed_over)}")
        yield found


def each_question(names: Sequence[str], work: Callable[[str], Result]) -> Outcomes[Result]:
    """Do the work for each question, and then say what needs saying. If all fail, so does this."""
    outcomes = Outcomes[Result]()
    notices: dict[tuple[str, str], list[str]] = defaultdict(list)
    with sharing_work(), progress("Questions", len(names)) as advance:
        for name in names:
            try:
                with _holding_notices(name, notices):
                    outcomes.done[name] = work(name)
            except (InputError, MissingExtraError) as error:
                if isinstance(error.__cause__, OSError):
                    raise  # a full disk is no fault of this question
                outcomes.failed[name] = for_question(name, str(error))
            advance()
    if not outcomes.done:
        raise InputError(_none_done(outcomes.failed))
    for name, reason in outcomes.failed.items():
        warn(f"The question {show_some([name])} has no results. {reason}")
    for (kind, message), own in sorted(notices.items(), key=lambda n: n[0][0] != "Warning"):
        if done := [name for name in dict.fromkeys(own) if name in outcomes.done]:
            of_all = len(done) == len(outcomes.done) and len(names) > 1
            text = for_question(done[0], message) if len(done) == 1 else message
            which = "" if of_all else f"[{', '.join(map(shorten, done))}] "
            (warn if kind == "Warning" else note)(which + text)
    return outcomes


def each_reading(
    labels: Sequence[str], asked: Questions, work: Callable[[ReadOptions], Result]
) -> Outcomes[Result]:
    """Do the work with each question's reading options."""
    with reading_questions(labels, asked) as found:
        return each_question(list(found.readings), lambda name: work(found.readings[name]))


def stacked(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """The questions' tables as one, whose first column is ``question``.

    A column that has several types becomes text, so that the class 1 does not turn into 1.0.
    """
    types = defaultdict(set)
    for table in tables.values():
        for name, dtype in table.schema.items():
            types[name].add(dtype)
    return pl.concat(
        [
            table.with_columns(as_text(c) for c in table if len(types[c.name]) > 1).select(
                pl.lit(question).alias("question"), pl.all()
            )
            for question, table in tables.items()
        ],
        how="diagonal",
    )


def for_question(name: str, message: str) -> str:
    """The message, with any kind that it advises set for this question alone."""
    return _KIND_FLAG.sub(lambda flag: f"--kind {shlex.quote(f'{name}={flag[1]}')}", message)


def questions_with_gold(gold: Path, readings: dict[str, ReadOptions]) -> list[str]:
    """The questions that the gold file answers. One question's gold must not serve the others."""
    if len(readings) == 1:
        return list(readings)
    covered = [name for name, reading in readings.items() if has_gold_for(gold, name, reading)]
    if not covered:
        raise InputError(
            f"{gold} does not say which question its gold is for. Give it a column named after "
            f"each question ({show_some(readings, 20)}), or the columns item, question and label."
        )
    if others := [name for name in readings if name not in covered]:
        warn(f"{gold} has no gold for {show_some(others, 20)}.")
    return covered


@contextmanager
def _holding_notices(name: str, notices: dict[tuple[str, str], list[str]]) -> Iterator[None]:
    def hold(message: str, kind: str) -> None:
        # The columns that one question leaves out are mostly the others'. Its summary lists them.
        notices[kind, _UNUSED_COLUMNS.sub(r"\1", message)].append(name)

    with collecting_warnings(quietly=True), showing_notices(hold):
        yield


def _none_done(failed: dict[str, str]) -> str:
    reasons = Counter(failed.values())
    if len(reasons) == 1:
        return f"No question has results ({show_some(failed, 20)}). {next(iter(reasons))}"
    each = " ".join(f"[{shorten(name)}] {reason}" for name, reason in list(failed.items())[:20])
    return f"No question has results. {each}"
