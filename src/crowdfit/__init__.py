"""Learn true labels, annotator reliability and classifiers from annotators who disagree.

The names below, and the modules ``simulate``, ``plots`` and ``nn``, are public. Each loads on first
use. Everything under a leading underscore may change.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from crowdfit import _catalogue
from crowdfit._core import forks as _forks  # noqa: F401  (it must see the first fork)
from crowdfit._core.errors import CrowdfitWarning, InputError, MissingExtraError
from crowdfit._core.version import VERSION as __version__

if _TYPE_CHECKING:
    from crowdfit import nn as nn
    from crowdfit import plots as plots
    from crowdfit import simulate as simulate
    from crowdfit._aggregate.bwa import BWA as BWA
    from crowdfit._aggregate.dawid_skene import DawidSkene as DawidSkene
    from crowdfit._aggregate.default.estimator import AutoAggregator as AutoAggregator
    from crowdfit._aggregate.ebcc import EBCC as EBCC
    from crowdfit._aggregate.glad import GLAD as GLAD
    from crowdfit._aggregate.ibcc import IBCC as IBCC
    from crowdfit._aggregate.mace import MACE as MACE
    from crowdfit._aggregate.majority import MajorityVote as MajorityVote
    from crowdfit._aggregate.numeric.estimator import NumericAggregator as NumericAggregator
    from crowdfit._aggregate.one_coin import OneCoin as OneCoin
    from crowdfit._aggregate.sets.estimator import MultiLabelAggregator as MultiLabelAggregator
    from crowdfit._audit.audit import audit as audit
    from crowdfit._audit.result import Audit as Audit
    from crowdfit._compare.compare import compare as compare
    from crowdfit._compare.result import Comparison as Comparison
    from crowdfit._estimate.estimate import estimate as estimate
    from crowdfit._estimate.panel import panel as panel
    from crowdfit._labels.annotations import Annotations as Annotations
    from crowdfit._labels.from_files import read_annotations as read_annotations
    from crowdfit._labels.pairs.preferences import Preferences as Preferences
    from crowdfit._labels.questions import read_questions as read_questions
    from crowdfit._learn.default.estimator import AutoClassifier as AutoClassifier
    from crowdfit._learn.em_classifier import EMClassifier as EMClassifier
    from crowdfit._learn.kernel.gpc_mv import GPCMV as GPCMV
    from crowdfit._learn.kernel.kaar import KAAR as KAAR
    from crowdfit._learn.kernel.lkaar import LKAAR as LKAAR
    from crowdfit._learn.kernel.ma_gpc import MAGPC as MAGPC
    from crowdfit._learn.linear.ma_dgrl import MADGRL as MADGRL
    from crowdfit._learn.linear.ma_lfc import MALFC as MALFC
    from crowdfit._learn.linear.ma_mae import MAMAE as MAMAE
    from crowdfit._learn.neural.annot_mix import AnnotMix as AnnotMix
    from crowdfit._learn.neural.crowd_layer import CrowdLayer as CrowdLayer
    from crowdfit._learn.neural.rcdnn import RCDNN as RCDNN
    from crowdfit._learn.regression.crowd_layer import CrowdLayerRegressor as CrowdLayerRegressor
    from crowdfit._learn.regression.default import AutoRegressor as AutoRegressor
    from crowdfit._learn.regression.ma_gpr import MAGPR as MAGPR
    from crowdfit._learn.regression.ma_lfcr import MALFCR as MALFCR
    from crowdfit._learn.regression.rcdnn import RCDNNRegressor as RCDNNRegressor
    from crowdfit._learn.sets.estimator import MultiLabelClassifier as MultiLabelClassifier
    from crowdfit._metrics.agreement import agreement as agreement
    from crowdfit._metrics.agreement import krippendorff_alpha as krippendorff_alpha
    from crowdfit._metrics.agreement_result import Agreement as Agreement
    from crowdfit._metrics.metrics import evaluate as evaluate
    from crowdfit._plan.plan import plan as plan
    from crowdfit._rank.bradley_terry import BradleyTerry as BradleyTerry
    from crowdfit._rank.default import AutoRanker as AutoRanker
    from crowdfit._report.page import write_report as write_report
    from crowdfit._store.archive import load as load

_OTHER_NAMES = {
    "Annotations": "crowdfit._labels.annotations",
    "Preferences": "crowdfit._labels.pairs.preferences",
    "read_annotations": "crowdfit._labels.from_files",
    "read_questions": "crowdfit._labels.questions",
    "load": "crowdfit._store.archive",
    "evaluate": "crowdfit._metrics.metrics",
    "agreement": "crowdfit._metrics.agreement",
    "Agreement": "crowdfit._metrics.agreement_result",
    "krippendorff_alpha": "crowdfit._metrics.agreement",
    "audit": "crowdfit._audit.audit",
    "estimate": "crowdfit._estimate.estimate",
    "panel": "crowdfit._estimate.panel",
    "Audit": "crowdfit._audit.result",
    "plan": "crowdfit._plan.plan",
    "write_report": "crowdfit._report.page",
    "compare": "crowdfit._compare.compare",
    "Comparison": "crowdfit._compare.result",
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
