"""Chooses the question whose answers are the labels, and names those that are passed over."""

import re
from typing import Any

from crowdfit._core.errors import InputError, option, show_some
from crowdfit._read.exports.forms import Question
from crowdfit._read.exports.work import Form, Reading, Work, answer_text, field_names
from crowdfit._read.files.json_text import cell_text
from crowdfit._read.options import SeveralQuestions
from crowdfit._read.tables.headers import find_name, name_key

_PLATFORM_AFFIX = re.compile(r"^(answer\.|output:)|\.(label|responses)$", re.IGNORECASE)
_POOLING = "A name with * in it pools all the questions that match."
# These go with an answer, and are not the work that was asked for.
_BESIDE = (Form.COMMENT, Form.ASIDE)


def choose_questions(works: list[Work], platform: str, reading: Reading) -> list[str]:
    """The question, or the several that the user's pattern pools."""
    questions = _questions(works, reading)
    given = reading.options.label
    if given is not None:
        chosen = _named(list(questions), given) or _named_field(works, list(questions), given)
        questions = questions if chosen[0] in questions else questions | _questions(works, reading)
    most = max((own.count for own in questions.values()), default=0)
    forms = {
        name: question.form(most, reading.options.kind) for name, question in questions.items()
    }
    if given is None:
        chosen = [_only_question(questions, forms, platform, reading)]
    for name in chosen:
        if name in questions and not _is_readable(questions[name], forms[name], reading):
            raise InputError(_refusal(questions[name], forms[name]))
        if forms.get(name) is Form.PAIR and reading.options.kind != "pairwise":
            reading.warn(
                f"The answers to {show_some([name])} name a side, and were read as classes. To "
                f"rank the things compared, use {option('kind', 'pairwise')}."
            )
    # The user who names a question knows that there are others.
    others = [name for name in questions if name not in chosen and given is None]
    passed = [
        f"{show_some([name])} ({_what(questions[name], forms[name])})" for name in others[:20]
    ]
    if passed:
        reading.log.note(
            f"Not read as labels: {', '.join(passed)}{', ...' if len(others) > 20 else ''}. "
            f"{option('label')} names another question."
        )
    return chosen


def question_key(question: str) -> str:
    """A question may have a key and a wording, as in "T0: Any birds?"."""
    return question.partition(": ")[0]


def _questions(works: list[Work], reading: Reading) -> dict[str, Question]:
    """Every question that somebody answered, and those that are known to ask for regions."""
    questions: dict[str, Question] = {}
    for work in works:
        item, annotator = (work.export, cell_text(work.item)), cell_text(work.annotator)
        for name, answer in work.answers.items():
            label, declared = answer_text(answer), reading.forms.get(name)
            if name not in questions and (label is not None or declared is Form.REGIONS):
                questions[name] = Question(name, declared, not reading.answered.get(name, True))
            if label is not None:
                questions[name].add(item, annotator or work.export, label)
    return questions


def _suits(question: Question, form: Form, kind: str) -> bool:
    if kind == "numeric":
        return question.holds_numbers and form not in _BESIDE
    if kind == "pairwise" and form is Form.TEXT:
        # The winners' names can be as many as the comparisons.
        return question.declared is None
    return form in (Form.CHOICE, Form.PAIR) and question.count > 0


def _is_readable(question: Question, form: Form, reading: Reading) -> bool:
    """Whether a question that was chosen can be read. The scale judges numbers."""
    options = reading.options
    if form in (Form.TEXT, Form.COMMENT):
        return (
            options.classes is not None
            or options.kind in ("numeric", "pairwise")
            or question.has_few_classes()
        )
    return form not in (Form.REGIONS, Form.RANKING, Form.RECORDS)


def _only_question(
    questions: dict[str, Question], forms: dict[str, Form], platform: str, reading: Reading
) -> str:
    kind = reading.options.kind
    fitting = [name for name, own in questions.items() if _suits(own, forms[name], kind)]
    if reading.options.all_questions:
        # Each may be given a kind of its own.
        fitting = [
            name
            for name, own in questions.items()
            if name in fitting or _suits(own, forms[name], "nominal") or forms[name] is Form.NUMBER
        ]
    # What annotators are known to have made, whether or not it can be read.
    made = [
        name
        for name, own in questions.items()
        if forms[name] is Form.REGIONS or not (own.may_be_data or forms[name] in _BESIDE)
    ]
    candidates = [name for name in fitting if name in made] if made else fitting
    if not candidates and not made:
        candidates = [name for name in questions if forms[name] is Form.ASIDE]
    if not candidates:
        raise _nothing_to_read(questions, forms, made, fitting, platform, kind)
    main = [name for name in candidates if name not in reading.secondary] or candidates
    lesser = [name for name in candidates if name not in main]
    lesser = [name for name in lesser if not questions[name].may_be_data]
    if reading.options.all_questions:
        others = [name for name in questions if name not in main + lesser]
        raise SeveralQuestions(main + lesser, passed_over=others)
    if len(main) > 1:
        also = f" There are also {show_some(lesser)}." if lesser else ""
        cause = "The export has several questions"
        if not made:
            cause = "Nobody disagreed about any column, so each of these may hold the answers"
        error = SeveralQuestions(main, cause, _POOLING + also)
        error.questions += lesser
        raise error
    if lesser:
        reading.warn(
            f"The labels are the answers to {show_some(main)}, but the export also asks "
            f"{show_some(lesser)}. Choose with {option('label')}, or take each in turn with "
            f"{option('all_questions', True)}."
        )
    return main[0]


def _nothing_to_read(
    questions: dict[str, Question],
    forms: dict[str, Form],
    made: list[str],
    fitting: list[str],
    platform: str,
    kind: str,
) -> InputError:
    wanted = {"numeric": "number", "pairwise": "comparison"}.get(kind, "choice of class")
    message = f"Read as {platform}, the export has no answer that is a {wanted}. "
    for name in (made or list(questions))[:3]:
        message += _refusal(questions[name], forms[name]) + " "
    if fitting:
        message += f"Nobody disagreed about {show_some(fitting)}, which may be the items' data. "
    return InputError(
        f"{message}Name the question with {option('label')}, or the format with "
        f"{option('input_format')}."
    )


def _refusal(question: Question, form: Form) -> str:
    """What a question holds, and the option that reads such answers if there is one."""
    example = f", such as {show_some(question.labels[:1])}" if question.labels else ""
    listed = f"If they are classes after all, list them with {option('classes')}."
    advice = {
        Form.CHOICE: f"Read them with {option('kind', 'nominal')}.",
        Form.NUMBER: f"Read them with {option('kind', 'numeric')}.",
        Form.RANKING: f"A ranking of two things is read with {option('kind', 'pairwise')}.",
        Form.TEXT: listed,
        Form.COMMENT: listed,
    }.get(form, "crowdfit reads only answers that label a whole item.")
    what = Form.TEXT if form is Form.COMMENT else form
    return f"The answers to {show_some([question.name])} are {what.value}{example}. {advice}"


def _what(question: Question, form: Form) -> str:
    is_data = question.may_be_data and form is not Form.REGIONS
    return "taken for the items' data" if is_data else form.value


def _named(questions: list[str], given: str) -> list[str]:
    if given in questions:
        return [given]
    if "*" in given:
        # "T1*" does not reach T10: a pattern never cuts a number in two.
        pieces = map(re.escape, _PLATFORM_AFFIX.sub("", given).split("*"))
        pattern = re.compile(r"(?:(?<!\d)|(?!\d)).*".join(pieces), re.DOTALL)
        if pooled := [question for question in questions if pattern.fullmatch(question)]:
            return pooled
    if (exact := find_name(questions, given)) is not None:
        return [exact]
    partial = [q for q in questions if name_key(given) in map(name_key, q.split(": ", 1))]
    if len(partial) > 1:
        raise SeveralQuestions(partial, f"{given!r} stands for different questions", _POOLING)
    return partial


def _named_field(works: list[Work], questions: list[str], given: str) -> list[str]:
    """Any other field can be named as the label too."""
    name: Any = find_name(field_names(works), given)
    if name is None:
        raise InputError(
            f"Nobody answered a question {given!r} ({option('label')}). The questions are "
            f"{show_some(questions, 20)}."
        )
    for work in works:
        work.answers = {name: work.fields.get(name, work.data.get(name))}
    return [name]
