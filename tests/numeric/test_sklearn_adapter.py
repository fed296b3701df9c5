"""These fail if scikit-learn changes the internals that the adapter reads."""

import numpy as np
import pytest
from sklearn import get_config
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.tree import DecisionTreeClassifier, ExtraTreeRegressor

from gapwright.numeric.sklearn_adapter import boosted_trees, fit_trees

INPUTS = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
SEEN = INPUTS[:200]


def test_regression_trees_predict_as_scikit_learns_do():
    config, estimators = get_config(), [ExtraTreeRegressor(random_state=i) for i in range(3)]
    trees = fit_trees(estimators, SEEN, SEEN.prod(axis=1))
    expected = sum(each.predict(INPUTS) for each in estimators)
    np.testing.assert_allclose(trees.predict_sum(INPUTS)[:, 0], expected, atol=1e-6)
    assert get_config() == config


def test_a_classifiers_leaves_hold_probabilities():
    estimator = DecisionTreeClassifier(min_samples_leaf=20, random_state=0)
    tree = fit_trees([estimator], SEEN, SEEN.argmax(axis=1))
    np.testing.assert_allclose(tree.predict_sum(INPUTS), estimator.predict_proba(INPUTS), atol=1e-6)


@pytest.mark.parametrize("classes", [None, 2, 3])
def test_boosted_trees_predict_as_scikit_learns_do(classes):
    if classes:
        model = HistGradientBoostingClassifier(max_iter=3).fit(SEEN, SEEN[:, :classes].argmax(1))
        expected = model.decision_function(INPUTS)
    else:
        model = HistGradientBoostingRegressor(max_iter=3).fit(SEEN, SEEN.sum(axis=1) + 5)
        expected = model.predict(INPUTS)
    intercept, by_output = boosted_trees(model)
    found = intercept + np.hstack([trees.predict_sum(INPUTS) for trees in by_output])
    np.testing.assert_allclose(found.squeeze(), expected, atol=1e-6)
