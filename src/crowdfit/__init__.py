"""Learn true labels, annotator reliability and classifiers from annotators who disagree.

The names in ``__all__`` and the modules ``simulate``, ``plots`` and ``nn`` are public. Each loads
on first use. Everything under a leading underscore may change.
"""

from importlib import import_module as _import_module
from typing import Any as _Any

from crowdfit._core import catalogue as _catalogue
from crowdfit._core.errors import CrowdfitWarning, InputError, MissingExtraError
from crowdfit._core.version import VERSION as __version__

_OTHER_NAMES = {
    "Annotations": "crowdfit._data.annotations",
    "read_annotations": "crowdfit._io.labels",
    "load": "crowdfit._store.archive",
    "evaluate": "crowdfit._measure.metrics",
    "agreement": "crowdfit._measure.agreement",
    "krippendorff_alpha": "crowdfit._measure.agreement",
    "audit": "crowdfit._audit.audit",
    "write_report": "crowdfit._report.page",
    "compare": "crowdfit._compare.compare",
}
_MODULES = ("simulate", "plots", "nn")

__all__ = ["CrowdfitWarning", "InputError", "MissingExtraError", "__version__"]


def __getattr__(name: str) -> _Any:
    if name in _catalogue.ESTIMATORS:
        return _catalogue.estimator_class(name)
    if name in _OTHER_NAMES:
        return getattr(_import_module(_OTHER_NAMES[name]), name)
    if name in _MODULES:
        return _import_module(f"crowdfit.{name}")
    raise AttributeError(f"module 'crowdfit' has no attribute {name!r}")
