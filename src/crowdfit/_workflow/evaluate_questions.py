"""``evaluate`` where the predictions, the gold or both are of several questions."""

from functools import partial
from pathlib import Path
from typing import Any

from crowdfit._core.errors import InputError, show_some
from crowdfit._core.sharing import sharing_work
from crowdfit._read.item_tables import has_gold_for
from crowdfit._read.options import ReadOptions
from crowdfit._workflow.evaluate import Scoring, evaluate
from crowdfit._workflow.question_folders import Fitted, chosen_questions, fitted_questions
from crowdfit._workflow.questions import Outcomes, each_question, questions_with_gold

Scores = dict[str, Any]


@sharing_work()
def evaluate_questions(
    predictions: Path, scoring: Scoring, labels: list[str]
) -> Scores | Outcomes[Scores]:
    """Score one table, or the consensus of each question in a folder of several.

    A table in a question's folder is known to be of that question, and of its kind.
    """
    gold, reading = scoring.gold, ReadOptions(encoding=scoring.encoding)

    def score(name: str, own: Fitted) -> Scores:
        kind = scoring.kind or own.kind
        classes = scoring.classes if kind == "ordinal" else None
        none = scoring.none if kind == "multi-label" else None
        return evaluate(
            own.consensus, scoring._replace(kind=kind, classes=classes, none=none), name
        )

    def check_gold(name: str, others: dict[str, Fitted]) -> None:
        """Gold that names no question will do for any, but not gold that names only others."""
        has_gold = partial(has_gold_for, gold, options=reading)
        if not has_gold(name) and (covered := list(filter(has_gold, others))):
            raise InputError(
                f"{gold} has gold for {show_some(covered, 20)}, and none for {name!r}."
            )

    if fitted := chosen_questions(predictions, labels):
        if len(labels) == 1:
            ((name, own),) = fitted.items()
            check_gold(name, fitted_questions(predictions))
            return score(name, own)
        names = questions_with_gold(gold, dict.fromkeys(fitted, reading))
        return each_question(names, lambda name: score(name, fitted[name]))
    if len(labels) > 1:
        raise InputError(
            f"{predictions} is scored for one question. Give one --label, or the folder of a run "
            "with several questions."
        )
    label, folder = next(iter(labels), None), predictions.resolve()
    folder = folder if folder.is_dir() else folder.parent
    beside = fitted_questions(folder.parent)
    if label is not None and not has_gold_for(gold, label, reading):
        raise InputError(
            f"{gold} has no column and no rows for the question {show_some([label])}. If all of it "
            "is that question's gold, leave out --label."
        )
    for name, own in beside.items():
        if own.folder == folder:
            label, scoring = label or name, scoring._replace(kind=scoring.kind or own.kind)
            check_gold(label, beside)
            predictions = own.consensus if predictions.is_dir() else predictions
    return evaluate(predictions, scoring, label)
