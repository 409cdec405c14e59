"""Annotation platforms' exports, a module each.

A platform's module has ``detect(document)``, which says whether the content is its own, and
``read(document, reading)``, which yields the document's ``Work``. These only propose roles:
``collect`` has ``questions``, ``items`` and ``annotators`` check them against the values.
"""

from types import ModuleType

from crowdfit._read.exports import (
    appen,
    argilla,
    doccano,
    label_studio,
    mturk,
    prodigy,
    sagemaker,
    toloka,
    zooniverse,
)

PLATFORMS: dict[str, ModuleType] = {
    "label-studio": label_studio,
    "mturk": mturk,
    "toloka": toloka,
    "prodigy": prodigy,
    "argilla": argilla,
    "doccano": doccano,
    "sagemaker": sagemaker,
    "zooniverse": zooniverse,
    "appen": appen,
}
