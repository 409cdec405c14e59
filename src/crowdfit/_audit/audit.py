"""``audit``: whom to trust and where, what to look at again, and how good the labels are."""

from typing import TYPE_CHECKING, Any

from crowdfit._audit.anonymous import without_annotators
from crowdfit._audit.result import Audit, workings_of
from crowdfit._catalogue import kind_part
from crowdfit._core.errors import InputError
from crowdfit._core.forks import check_not_forked
from crowdfit._core.notices import collecting_warnings
from crowdfit._features.join import align_features
from crowdfit._labels.annotations import GoldLike, LabelsLike, as_annotations
from crowdfit._labels.base import Labels
from crowdfit._plan.fitted import labels_for
from crowdfit._store.estimator import Estimator, fitted_kind

if TYPE_CHECKING:
    from crowdfit._learn.learner import FeaturesLike


def audit(
    model: Estimator,
    y: "LabelsLike | Labels",
    X: "FeaturesLike | None" = None,
    *,
    gold: GoldLike = None,
) -> Audit[Any]:
    """Assess the annotators and items of ``y`` with a fitted aggregator or classifier.

    Parameters
    ----------
    model : estimator
        Any fitted crowdfit model.
    y : Annotations, Preferences, frame or array
        The labels that the model was fitted to, or a new batch. If the item ids are the fitted
        ones, in order, and the labels bear it out, the fitted consensus is used.
    X : frame or array, optional
        Features, as for a classifier's ``fit``. With them, weak regions are looked for.
    gold : dict, series or frame, optional
        Known true labels, as for ``Annotations.with_gold``, in addition to any that ``y`` carries.

    Returns
    -------
    Audit

    Examples
    --------
    >>> from crowdfit import DawidSkene, simulate
    >>> y = simulate.confusion_annotators([0, 1] * 200, [0.9, 0.9, 0.9, 0.5], random_state=0)
    >>> audit(DawidSkene().fit(y), y).annotators["verdict"].to_list()
    ['reliable', 'reliable', 'reliable', 'random']
    """
    check_not_forked()
    labels = labels_for(model, y, gold, "audit(model, y)")
    if labels.n_labels == 0:
        raise InputError("There are no votes to audit. Give at least one labelled item.")
    with collecting_warnings() as own:
        features = None if X is None else align_features(X, as_annotations(labels))
        result: Audit[Any] = kind_part(fitted_kind(model), "audit")(model, labels, features)
    result.warnings.extend(dict.fromkeys([*model.warnings_, *own, *labels.warnings]))
    return without_annotators(result) if workings_of(result).log.anonymous else result
