"""Reads labels from plain tables: long, wide, or one for each annotator."""

from dataclasses import replace
from itertools import combinations, pairwise

from crowdfit._columns.encode import Encoded, encode
from crowdfit._columns.ids import class_key, id_texts, match_classes, match_ids, natural_order
from crowdfit._core.errors import InputError, naming_file, option, show_some
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog, no_votes
from crowdfit._read.batch import Batch
from crowdfit._read.files.documents import Document, annotator_names
from crowdfit._read.options import ReadOptions, SeveralQuestions
from crowdfit._read.tables.headers import is_reference, name_key, ranked_names
from crowdfit._read.tables.item_data import item_data
from crowdfit._read.tables.layout import Plan, plan_table
from crowdfit._read.tables.long import LongTable
from crowdfit._read.tables.long_checks import check_annotators_are_people
from crowdfit._read.tables.settle_wide import encode_wide, settle_wide
from crowdfit._read.tables.view import Table
from crowdfit._read.tables.wide import WideTable
from crowdfit._read.values import one_annotator

_STATUS_COLUMNS = ("status", "state", "assignmentstatus", "reviewstatus")
_NOT_VOTES = {"rejected", "skipped", "draft", "discarded", "cancelled", "canceled", "expired"}


def read_plain(documents: list[Document], options: ReadOptions, log: ReadLog) -> list[Batch]:
    """The votes in each table."""
    if not any(map(len, documents)):
        with naming_file(documents[0].name):
            raise no_votes(ReadLog())
    if options.columns and options.input_format is None:
        options = replace(options, input_format="wide")
    several = len(documents) > 1 or options.input_format == "per-annotator"
    plans = _plan_all(documents, options, several=several)
    if options.input_format is None:
        _check_columns_are_annotators(plans)
    personal = [plan for plan in plans if plan.shape == "per-annotator"]
    names = dict(zip(personal, annotator_names([p.document for p in personal]), strict=True))
    if personal:
        log.note(f"Each table was read as one annotator's: {show_some(names.values())}.")
    batches = []
    for plan in plans:
        with naming_file(plan.document.name):
            if isinstance(plan.layout, LongTable):
                batch = _read_long(plan, plan.layout, names.get(plan), options)
            else:
                batch = _read_wide(plan, plan.layout, options, several=len(plans) > 1)
        log.absorb(plan.log)
        batches.append(batch)
    # Annotators who are columns have been checked as such.
    if not any(batch.in_columns for batch in batches):
        with naming_file(documents[0].source.origin):
            check_annotators_are_people(batches, options)
    some_wide = any(plan.shape == "wide" for plan in plans)
    if some_wide and not options.sheet and options.kind not in ("numeric", "multi-label"):
        _check_sheets_agree(plans, batches)
    return batches


def _plan_all(documents: list[Document], options: ReadOptions, *, several: bool) -> list[Plan]:
    """Plan each table. A workbook may have sheets that hold no labels; a file may not."""
    plans, failures = [], []
    for document in documents:
        try:
            with naming_file(document.name):
                plans.append(plan_table(document, options, several=several))
        except InputError as error:
            if document.sheet is None or options.sheet:
                raise
            failures.append((document, error))
    with_names = [plan for plan in plans if plan.shape != "per-annotator"]
    left_out = [document for document, _ in failures]
    for plan in [plan for plan in plans if plan.shape == "per-annotator"]:
        document = plan.document
        if is_reference(document.sheet or document.stem) or (with_names and document.sheet):
            plans.remove(plan)
            left_out.append(document)
        elif with_names:
            with naming_file(document.name):
                raise InputError(
                    f"It has no annotator column, and {with_names[0].document.name!r} has. Name "
                    f"the column with {option('annotator')}, or give only the files that hold "
                    "crowd labels."
                )
    for document, failure in failures:
        if not any(plan.document.source is document.source for plan in plans):
            raise failure
    if options.input_format is None and len(plans) < 2 and not with_names:
        # One table without annotators is not enough to tell that it is one person's.
        alone = plans[0].document if plans else documents[0]
        with naming_file(alone.name):
            return [plan_table(alone, options, several=False)]
    if left_out:
        names = ", ".join(repr(document.name) for document in left_out)
        warn(f"These hold no crowd labels that crowdfit can read, and were left out: {names}.")
    return plans


def _check_columns_are_annotators(plans: list[Plan]) -> None:
    """Tables with the same columns and the same items are people's answers to several questions."""
    wide = [
        (p.document, p.layout)
        for p in plans
        if isinstance(p.layout, WideTable) and p.layout.id_name
    ]
    for (_, first), (document, second) in pairwise(wide):
        shared = match_ids(second.ids.values, first.ids.values) >= 0
        if set(first.votes) == set(second.votes) and shared.mean() > 0.5 and not first.by_rows:
            sheet = f"if each sheet is a question, choose one with {option('sheet')}; "
            with naming_file(document.name):
                raise SeveralQuestions(
                    list(first.votes),
                    "Another table has the same items and columns. If each table is one "
                    "annotator's, these are questions",
                    f"{sheet if document.sheet else ''}if the columns are annotators, use "
                    f"{option('input_format', 'wide')}.".replace("if", "If", 1),
                    doubt="Each table was taken for one annotator's, and its columns for "
                    "questions. If the columns are annotators, give one table at a time"
                    + (f", with {option('sheet')}." if document.sheet else "."),
                )


def _check_sheets_agree(plans: list[Plan], batches: list[Batch]) -> None:
    """A sheet whose values are not another's classes is a summary, or another question."""
    sheets = [
        (p.document, b.label) for p, b in zip(plans, batches, strict=True) if p.document.sheet
    ]
    for (first, one), (second, other) in combinations(sheets[:20], 2):
        if first.source is second.source and max(_shared(one, other), _shared(other, one)) < 0.5:
            with naming_file(first.source.name):
                raise InputError(
                    f"The sheets {first.sheet!r} and {second.sheet!r} hold different classes. "
                    f"Choose those that hold the labels with {option('sheet')}."
                )


def _shared(labels: Encoded, others: Encoded) -> float:
    counts = labels.counts()
    found = counts[match_classes(labels.values, others.values) >= 0].sum()
    return float(found / counts.sum()) if counts.sum() >= 5 else 1.0


def _read_long(plan: Plan, long: LongTable, name: str | None, options: ReadOptions) -> Batch:
    document, table, roles = plan.document, long.table, long.roles
    item, annotator, label = long.encode(options, plan.log)
    if name is not None:
        annotator = one_annotator(len(item.codes), name)
        if options.input_format is None and item.count_filled() >= 1.5 * len(item.values) > 0:
            raise InputError(
                f"There is no annotator column among {show_some(document.columns, 20)}, and items "
                f"have several rows. Name the column with {option('annotator')} or, if the whole "
                f"file is one person's, use {option('input_format', 'per-annotator')}."
            )
    _warn_of_unused(table, long.others, plan.log)
    data = item_data(table, item, [roles["item"], *long.others]) if options.with_item_data else None
    at_end = document.ends_in_a_cell and roles["label"] == document.columns[-1]
    if at_end and options.kind not in ("numeric", "multi-label"):
        _warn_if_cut(label, document.name)
    numbered = table.frame is document and not plan.log.dropped
    return Batch([document.source.origin], plan.shape, item, annotator, label, [], data, numbered)


def _warn_if_cut(label: Encoded, name: str) -> None:
    """A file that was cut inside its last label is still a valid table."""
    if not len(label.codes) or label.codes[-1] < 0 or label.counts()[label.codes[-1]] > 1:
        return
    texts = id_texts(label.values)
    last = texts[int(label.codes[-1])]
    if texts.str.starts_with(last).sum() > 1:
        warn(f"{name!r} may be truncated: it ends with {last!r}, the start of another label.")


def _warn_of_unused(table: Table, others: list[str], log: ReadLog) -> None:
    for name in others:
        if ranked_names([name], "gold"):
            log.note(
                f"The column {name!r} was not used. To use it, give this file to {option('gold')} "
                "too."
            )
        elif name_key(name) in _STATUS_COLUMNS:
            states = encode(table[name]).values.tolist()
            if found := [state for state in states if class_key(state) in _NOT_VOTES]:
                warn(
                    f"Rows whose {name!r} is {show_some(found)} were counted as votes. "
                    "Remove them if they should not count."
                )


def _read_wide(plan: Plan, wide: WideTable, options: ReadOptions, *, several: bool) -> Batch:
    wide = settle_wide(wide, options, plan.log)
    if wide.id_name is None and several:
        raise InputError(
            f"Each of several wide tables needs ids. Name the column with {option('item')}."
        )
    item, annotator, label = encode_wide(wide, options, plan.log)
    item, annotator = (ids.keep(natural_order(ids.values)) for ids in (item, annotator))
    if plan.shape == "wide":
        plan.log.note("The table is wide, so each annotator's cell counts as a row.")
    _warn_of_unused(wide.table, wide.left_out, plan.log)
    data = None
    if options.with_item_data and not wide.by_rows:
        data = item_data(wide.table, wide.ids, [*wide.id_names, *wide.left_out])
    origins = [plan.document.source.origin]
    return Batch(
        origins, plan.shape, item, annotator, label, item_data=data, in_columns=not wide.by_rows
    )
