"""SageMaker Ground Truth: a job's worker responses, or a consolidation request."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from crowdfit._core.errors import InputError
from crowdfit._read.exports.work import (
    MANIFEST_LINE,
    Reading,
    Work,
    as_object,
    form_answers,
    objects,
)
from crowdfit._read.files.documents import Document
from crowdfit._read.files.json_text import Record, embedded_json
from crowdfit._read.files.sources import Source

_MANIFEST = "output.manifest"
_JOB_FOLDERS = ("annotations", "manifests")


def job_files(sources: list[Source]) -> list[Source]:
    """Of a job's folder, only the responses and the manifest: its other files repeat them."""
    responses = [source for source in sources if "worker-response" in source.path.parts]
    if not responses:
        return sources
    return responses + [source for source in sources if source.path.name == _MANIFEST]


def detect(document: Document) -> bool:
    """Answers by worker id, or a manifest of merged labels."""
    return _is_manifest(document) or any(
        "datasetObjectId" in record or any("workerId" in a for a in objects(record.get("answers")))
        for record in document.sample
    )


def _is_manifest(document: Document) -> bool:
    return document.source.path.name == _MANIFEST or (
        bool({"source", "source-ref"}.intersection(document.keys))
        and any(key.endswith("-metadata") for key in document.keys)
    )


def read(document: Document, reading: Reading) -> Iterator[Work]:
    """A work for each answer. A manifest gives only the items' text."""
    reading.item_field, reading.annotator_field = "datasetObjectId", "workerId"
    reading.local_items = True
    # Each job numbers its objects from 0.
    folders = document.source.path.parents
    inner = next((each for each in folders[:5] if each.name in _JOB_FOLDERS), None)
    job = PurePath() if inner is None else inner.parent
    return (replace(work, export=job) for work in _read_file(document, reading))


def _read_file(document: Document, reading: Reading) -> Iterator[Work]:
    if _is_manifest(document):
        yield from _read_manifest(document, reading)
        return
    for record in document.records():
        if "datasetObjectId" in record:
            yield from _read_request(record, reading)
        else:
            yield from _read_response(record, document, reading)


def _read_manifest(document: Document, reading: Reading) -> Iterator[Work]:
    if not reading.has_other_documents:
        raise InputError(
            "A SageMaker manifest holds merged labels, not each worker's. Give the job's whole "
            "output folder, which has annotations/worker-response."
        )
    for line, record in enumerate(document.records()):
        data: Record = {key: record[key] for key in ("source", "source-ref") if key in record}
        data, fields = _with_text(data, "source"), {"datasetObjectId": line}
        yield Work(line, dropped=MANIFEST_LINE, data=data, fields=fields)


def _with_text(data: Record, key: str) -> Record:
    return {"text": data[key], **data} if key in data else data


def _read_response(record: Record, document: Document, reading: Reading) -> Iterator[Work]:
    folder = document.source.path.parent
    if not folder.name.isdecimal():
        raise InputError(
            "A SageMaker worker response names its item only by its folder. Give the job's output "
            "folder as it was downloaded, with worker-response/iteration-1/0/ and so on."
        )
    if folder.parent.name.startswith("iteration-") and folder.parent.name != "iteration-1":
        reading.warn(
            "The job has several iterations, and folders of the same number were read as the same "
            "item in all. If they are not, read one iteration's folder at a time."
        )
    for answer in objects(record.get("answers")):
        content = embedded_json(answer.get("answerContent"), "answerContent")
        yield _work(folder.name, answer, content, {}, reading)


def _read_request(record: Record, reading: Reading) -> Iterator[Work]:
    item = record["datasetObjectId"]
    data = _with_text(as_object(record.get("dataObject")), "content")
    for answer in objects(record.get("annotations")):
        given = as_object(answer.get("annotationData"))
        if given.get("content") is None and given.get("s3Uri"):
            reading.warn(
                "Some answers are stored in S3 (s3Uri) and were left out; crowdfit fetches "
                "nothing. Download the job's output folder and give that instead."
            )
            yield Work(item, dropped="answer stored in S3", data=data)
        else:
            content = embedded_json(given.get("content"), f"an answer to the object {item!r}")
            yield _work(item, answer, content, data, reading)


def _work(item: Any, answer: Record, content: Any, data: Record, reading: Reading) -> Work:
    worker = answer.get("workerId")
    identity = as_object(as_object(answer.get("workerMetadata")).get("identityData"))
    fields = {"datasetObjectId": item, "workerId": worker, "sub": identity.get("sub")}
    answers = form_answers(as_object(content), reading.forms)
    return Work(item, worker, answers, data=data, fields=fields)
