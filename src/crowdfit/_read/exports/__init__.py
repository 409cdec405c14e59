"""Annotation platforms' exports, a module each.

A platform's module has ``detect(document)``, which says whether the content is its own, and
``read(document, reading)``, which yields the document's ``Work``. These only propose roles:
``collect`` has ``questions``, ``items`` and ``annotators`` check them against the values.
"""

from importlib import import_module

from crowdfit._read.options import PLATFORM_NAMES

PLATFORMS = {name: import_module(f".{name.replace('-', '_')}", __name__) for name in PLATFORM_NAMES}
