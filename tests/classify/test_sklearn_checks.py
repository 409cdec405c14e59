"""scikit-learn's own estimator checks, as far as they apply to a model of crowd labels."""

import numpy as np
import pytest
from sklearn.utils import estimator_checks

from crowdfit import MALFC, Annotations, EMClassifier
from crowdfit._catalogue import estimator_class, installed_estimators

pytestmark = pytest.mark.filterwarnings("ignore::crowdfit._core.errors.CrowdfitWarning")

WITHOUT_DATA = (
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_get_params_invariance",
    "check_set_params",
    "check_valid_tag_types",
    "check_mixin_order",
)
# Left out are the checks of one target an item, and of refusing gaps and text, which are handled.
WITH_DATA = (
    "check_estimators_unfitted",
    "check_estimators_fit_returns_self",
    "check_estimators_overwrite_params",
    "check_estimators_dtypes",
    "check_estimators_pickle",
    "check_readonly_memmap_input",
    "check_f_contiguous_array_estimator",
    "check_pipeline_consistency",
    "check_methods_subset_invariance",
    "check_methods_sample_order_invariance",
    "check_dict_unchanged",
    "check_fit_idempotent",
    "check_fit_check_is_fitted",
    "check_fit2d_1feature",
    "check_n_features_in",
    "check_dont_overwrite_parameters",
)


class Unanimous:
    """The checks give one class an item, which two annotators then repeat."""

    def fit(self, X, y):
        return super().fit(X, Annotations.from_wide(np.tile(np.asarray(y)[:, None], 2)))


class UnanimousEM(Unanimous, EMClassifier):
    pass


class UnanimousLFC(Unanimous, MALFC):
    pass


@pytest.mark.parametrize("name", installed_estimators())
def test_every_estimator_follows_the_conventions(name):
    for check in WITHOUT_DATA:
        getattr(estimator_checks, check)(name, estimator_class(name)())


@pytest.mark.parametrize("check", WITH_DATA)
@pytest.mark.parametrize(
    "model", [UnanimousEM(max_iter=1), UnanimousLFC(max_iter=3, cv=0)], ids=type
)
def test_a_classifier_passes_the_checks_that_fit(model, check):
    getattr(estimator_checks, check)(type(model).__name__, model)
