"""Every estimator and method by name. Only names are held, so that nothing heavy is imported."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from inspect import signature
from pkgutil import resolve_name
from typing import Any

from crowdfit._core.errors import InputError, MissingExtraError, has_extra, option, require_extra

# Public class name -> its module. Model files refer to estimators by these names.
ESTIMATORS = {
    "MajorityVote": "crowdfit._aggregate.majority",
    "DawidSkene": "crowdfit._aggregate.dawid_skene",
    "OneCoin": "crowdfit._aggregate.one_coin",
    "MACE": "crowdfit._aggregate.mace",
    "GLAD": "crowdfit._aggregate.glad",
    "BWA": "crowdfit._aggregate.bwa",
    "IBCC": "crowdfit._aggregate.ibcc",
    "EBCC": "crowdfit._aggregate.ebcc",
    "AutoAggregator": "crowdfit._aggregate.default.estimator",
    "NumericAggregator": "crowdfit._aggregate.numeric.estimator",
    "MultiLabelAggregator": "crowdfit._aggregate.sets.estimator",
    "MultiLabelClassifier": "crowdfit._learn.sets.estimator",
    "AutoRanker": "crowdfit._rank.default",
    "BradleyTerry": "crowdfit._rank.bradley_terry",
    "GPCMV": "crowdfit._learn.kernel.gpc_mv",
    "MALFC": "crowdfit._learn.linear.ma_lfc",
    "MADGRL": "crowdfit._learn.linear.ma_dgrl",
    "MAMAE": "crowdfit._learn.linear.ma_mae",
    "MAGPC": "crowdfit._learn.kernel.ma_gpc",
    "KAAR": "crowdfit._learn.kernel.kaar",
    "LKAAR": "crowdfit._learn.kernel.lkaar",
    "RCDNN": "crowdfit._learn.neural.rcdnn",
    "CrowdLayer": "crowdfit._learn.neural.crowd_layer",
    "AnnotMix": "crowdfit._learn.neural.annot_mix",
    "EMClassifier": "crowdfit._learn.em_classifier",
    "AutoClassifier": "crowdfit._learn.default.estimator",
    "AutoRegressor": "crowdfit._learn.regression.default",
    "MALFCR": "crowdfit._learn.regression.ma_lfcr",
    "MAGPR": "crowdfit._learn.regression.ma_gpr",
    "RCDNNRegressor": "crowdfit._learn.regression.rcdnn",
    "CrowdLayerRegressor": "crowdfit._learn.regression.crowd_layer",
}
_NEED_TORCH = {"RCDNN", "CrowdLayer", "AnnotMix", "AutoClassifier"}
_NEED_TORCH |= {"RCDNNRegressor", "CrowdLayerRegressor"}


@dataclass(frozen=True)
class Method:
    """What a ``--method`` name stands for."""

    estimator: str
    settings: dict[str, Any] = field(default_factory=dict)


AGGREGATE_METHODS = {
    "auto": Method("AutoAggregator"),
    "majority": Method("MajorityVote"),
    "dawid-skene": Method("DawidSkene"),
    "one-coin": Method("OneCoin"),
    "mace": Method("MACE"),
    "glad": Method("GLAD"),
    "bwa": Method("BWA"),
    "ibcc": Method("IBCC"),
    "ebcc": Method("EBCC"),
}
# The paper's widths and grid. What it leaves unsaid is taken from its authors' code.
_RCDNN_AS_PUBLISHED = {
    "n_init": 1,
    "search": True,
    "clip_widths": False,
    "input_dropout": 0.0,
    "warm_up": 0.0,
    "dropout": 0.2,
    "epochs": 150,
    "batch_size": 256,
    "learning_rate": 0.05,
}
TRAIN_METHODS = {
    "auto": Method("AutoClassifier"),
    "rcdnn": Method("RCDNN"),
    "rcdnn-paper": Method("RCDNN", _RCDNN_AS_PUBLISHED),
    "gpc-mv": Method("GPCMV"),
    "ma-lfc": Method("MALFC"),
    "ma-dgrl": Method("MADGRL"),
    "ma-mae": Method("MAMAE"),
    "ma-gpc": Method("MAGPC"),
    "kaar": Method("KAAR"),
    "lkaar-lr": Method("LKAAR", {"base": "lr"}),
    "lkaar-svm": Method("LKAAR", {"base": "svm"}),
    "lkaar-gpc": Method("LKAAR", {"base": "gpc"}),
    "crowd-layer": Method("CrowdLayer"),
    "annot-mix": Method("AnnotMix"),
}


@dataclass(frozen=True)
class Kind:
    """A kind of label: its methods, and the one part of each layer that knows what it means.

    A part is named as ``module:name`` below the package, and ``kind_part`` imports it.
    """

    aggregate_methods: dict[str, Method]
    train_methods: dict[str, Method]
    scale: str | None  # a ``Scale``, for labels on single items
    score: str  # (predictions, gold) -> the figures of ``evaluate``
    audit: str  # (model, labels, features) -> an ``Audit``
    report: str  # (audit, run) -> the page's template and content
    plan: str = "_plan.class_beliefs:class_gains"  # (model, labels, pool) -> ``Gains``
    compare: str = "_compare.task:Task"  # draws and scores the splits of ``compare``
    estimate: str | None = None  # (model, labels, sample, audit, refit) -> ``estimates.csv``
    cluster: str | None = None  # a ``ClusterKind``, if some methods run on Dask
    reader: str = "_labels.from_files:READER"  # a ``Reader``
    # (labels, max_annotators, min_items, rng, pair) -> an ``Agreement``, or the like of one
    agreement: str = "_metrics.agreement:measure_agreement"


KINDS = {
    "nominal": Kind(
        AGGREGATE_METHODS,
        TRAIN_METHODS,
        scale="_labels.scales.nominal:Nominal",
        score="_metrics.predictions:score_table",
        audit="_audit.classes.audit:audit_classes",
        report="_report.classes.page:content",
        estimate="_estimate.classes:estimate_classes",
        cluster="_distributed.classes:CLASSES",
    ),
    "ordinal": Kind(
        AGGREGATE_METHODS,
        TRAIN_METHODS,
        scale="_labels.scales.ordinal:Ordinal",
        score="_metrics.predictions:score_grade_table",
        audit="_audit.ordinal:audit_grades",
        report="_report.ordinal:content",
        estimate="_estimate.classes:estimate_classes",
        cluster="_distributed.classes:CLASSES",
    ),
    "numeric": Kind(
        {
            name: Method("NumericAggregator", {"method": name})
            for name in ("auto", "mean", "median", "gaussian")
        },
        {
            "auto": Method("AutoRegressor"),
            "rcdnn": Method("RCDNNRegressor"),
            "ma-lfc": Method("MALFCR"),
            "ma-gpr": Method("MAGPR"),
            "crowd-layer": Method("CrowdLayerRegressor"),
        },
        scale="_labels.scales.numeric:Numeric",
        score="_metrics.numbers:score_table",
        audit="_audit.numbers.audit:audit_numbers",
        report="_report.numbers.page:content",
        estimate="_estimate.numbers:estimate_numbers",
        plan="_plan.numbers:number_gains",
        compare="_compare.numbers:NumberTask",
        cluster="_distributed.numbers:NUMBERS",
    ),
    "multi-label": Kind(
        {name: Method("MultiLabelAggregator", {"method": name}) for name in ("auto", "majority")},
        {"auto": Method("MultiLabelClassifier")},
        scale="_labels.scales.sets:ClassSets",
        score="_metrics.sets:score_table",
        audit="_audit.sets.audit:audit_sets",
        report="_report.sets:content",
        estimate="_estimate.classes:estimate_items",
        plan="_plan.sets:set_gains",
        compare="_compare.sets:SetTask",
        agreement="_metrics.set_agreement:measure_sets",
    ),
    "pairwise": Kind(
        {"auto": Method("AutoRanker"), "bradley-terry": Method("BradleyTerry")},
        {},
        scale=None,
        score="_metrics.ranking:score_ranking",
        audit="_audit.pairs.audit:audit_pairs",
        report="_report.pairs:content",
        plan="_plan.pairs:pair_gains",
        reader="_labels.pairs.from_files:READER",
    ),
}


def kind_part(kind: str, part: str) -> Any:
    """Import one part of a kind of label."""
    if kind not in KINDS:
        raise InputError(f"There is no kind of label {kind!r}. The kinds are {', '.join(KINDS)}.")
    return resolve_name(f"crowdfit.{getattr(KINDS[kind], part)}")


def make_method(
    kind: str,
    name: str,
    settings: dict[str, Any],
    seed: int | None,
    *,
    uses_features: bool,
    public: bool = True,
) -> Any:
    """Build a method of ``train`` or ``aggregate`` for one kind of label."""
    by_kind = {
        each: known.train_methods if uses_features else known.aggregate_methods
        for each, known in KINDS.items()
    }
    methods = by_kind[kind]
    if not methods:
        raise InputError(f"train has no method for {kind} labels. Use crowdfit aggregate.")
    if name not in methods and (others := [each for each in KINDS if name in by_kind[each]]):
        raise InputError(
            f"The method {name} takes {' or '.join(others)} labels, and these are {kind} "
            f"({option('kind')}). The methods for them are: {', '.join(methods)}."
        )
    return make_estimator(methods, name, settings, seed, public=public)


def check_kind(name: str, takes: Collection[str], kind: str) -> None:
    """Refuse a kind of label that the estimator called ``name`` does not take."""
    if kind not in takes:
        methods = KINDS[kind].aggregate_methods | KINDS[kind].train_methods
        raise InputError(
            f"{name} takes {' or '.join(takes)} labels, and these are {kind}. The methods for "
            f"them are {', '.join(methods)}."
        )


def installed_estimators() -> list[str]:
    """The estimators whose extras are present."""
    return [name for name in ESTIMATORS if name not in _NEED_TORCH or has_extra("torch")]


def estimator_class(name: str, *, public: bool = True) -> Any:
    """Import the estimator called ``name``.

    A public class is a scikit-learn estimator. Importing scikit-learn takes longer than most fits
    to labels alone, so those models are written without it, and gain its base class here.
    """
    if name in _NEED_TORCH:
        require_extra("torch", name)
    model = getattr(import_module(ESTIMATORS[name]), name)
    return _with_scikit_learn(model) if public else model


@cache
def _with_scikit_learn(model: type) -> type:
    from sklearn.base import BaseEstimator

    if issubclass(model, BaseEstimator):
        return model
    names = {"__module__": "crowdfit", "__doc__": model.__doc__}
    return type(model.__name__, (BaseEstimator, model), names)


def make_estimator(
    methods: dict[str, Method],
    name: str,
    settings: dict[str, Any] | None = None,
    seed: int | None = None,
    *,
    public: bool = True,
) -> Any:
    """Build the method called ``name``. ``seed`` applies if the method draws random numbers."""
    if name not in methods:
        raise InputError(f"There is no method {name!r}. The methods are {', '.join(methods)}.")
    try:
        model = estimator_class(methods[name].estimator, public=public)
    except MissingExtraError as error:
        installed = installed_estimators()
        usable = ", ".join(other for other in methods if methods[other].estimator in installed)
        raise MissingExtraError(f"{error}\nThese methods work without it: {usable}.") from error
    # Another ``method`` would be run under this one's name.
    valid = sorted(signature(model).parameters.keys() - {"method"})
    for key in settings or {}:
        if key not in valid:
            known = f"Its settings are {', '.join(valid)}" if valid else "It has no settings"
            raise InputError(f"The method {name} has no setting {key!r}. {known}.")
    seeded = {"random_state": seed} if seed is not None and "random_state" in valid else {}
    return model(**methods[name].settings | seeded | (settings or {}))
