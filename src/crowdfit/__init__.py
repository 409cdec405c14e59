"""Learn true labels, annotator reliability and classifiers from annotators who disagree.

The names below, and the modules ``simulate``, ``plots`` and ``nn``, are public. Each loads on first
use. Everything under a leading underscore may change.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from crowdfit._core import catalogue as _catalogue
from crowdfit._core.errors import CrowdfitWarning, InputError, MissingExtraError
from crowdfit._core.version import VERSION as __version__

if _TYPE_CHECKING:
    from crowdfit import nn as nn
    from crowdfit import plots as plots
    from crowdfit import simulate as simulate
    from crowdfit._aggregate.auto import AutoAggregator as AutoAggregator
    from crowdfit._aggregate.bwa import BWA as BWA
    from crowdfit._aggregate.dawid_skene import DawidSkene as DawidSkene
    from crowdfit._aggregate.ebcc import EBCC as EBCC
    from crowdfit._aggregate.glad import GLAD as GLAD
    from crowdfit._aggregate.ibcc import IBCC as IBCC
    from crowdfit._aggregate.mace import MACE as MACE
    from crowdfit._aggregate.majority import MajorityVote as MajorityVote
    from crowdfit._aggregate.one_coin import OneCoin as OneCoin
    from crowdfit._audit.audit import audit as audit
    from crowdfit._auto.classifier import AutoClassifier as AutoClassifier
    from crowdfit._baselines.gpc_mv import GPCMV as GPCMV
    from crowdfit._baselines.kaar import KAAR as KAAR
    from crowdfit._baselines.lkaar import LKAAR as LKAAR
    from crowdfit._baselines.ma_dgrl import MADGRL as MADGRL
    from crowdfit._baselines.ma_gpc import MAGPC as MAGPC
    from crowdfit._baselines.ma_lfc import MALFC as MALFC
    from crowdfit._baselines.ma_mae import MAMAE as MAMAE
    from crowdfit._classify.em_classifier import EMClassifier as EMClassifier
    from crowdfit._compare.compare import compare as compare
    from crowdfit._data.annotations import Annotations as Annotations
    from crowdfit._io.labels import read_annotations as read_annotations
    from crowdfit._measure.agreement import agreement as agreement
    from crowdfit._measure.agreement import krippendorff_alpha as krippendorff_alpha
    from crowdfit._measure.metrics import evaluate as evaluate
    from crowdfit._neural.annot_mix import AnnotMix as AnnotMix
    from crowdfit._neural.crowd_layer import CrowdLayer as CrowdLayer
    from crowdfit._neural.rcdnn import RCDNN as RCDNN
    from crowdfit._report.page import write_report as write_report
    from crowdfit._store.archive import load as load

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
# Only what this install can load, so that ``import *`` and ``help`` work without torch.
__all__ += [*_catalogue.installed_estimators(), *_OTHER_NAMES]


def __dir__() -> list[str]:
    return list({*globals(), *__all__, "plots", "simulate"})


def __getattr__(name: str) -> _Any:
    if name in _catalogue.ESTIMATORS:
        return _catalogue.estimator_class(name)
    if name in _OTHER_NAMES:
        return getattr(_import_module(_OTHER_NAMES[name]), name)
    if name in _MODULES:
        return _import_module(f"crowdfit.{name}")
    raise AttributeError(f"module 'crowdfit' has no attribute {name!r}")
