import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.metrics import recall_score
from sklearn.tree import ExtraTreeClassifier

from sklearn_classhard import EnsembleClassBias, accuracy_by_class, class_stability


def test_it_is_the_table_of_an_ensemble_with_those_predictions(digits):
    X, y = digits[0], np.array(list("jihgfedcba"))[digits[1]]
    ensemble = EnsembleClassBias(ExtraTreeClassifier(), n_estimators=4, random_state=0)
    ensemble.fit(X[:300], y[:300], X[300:], y[300:])
    predictions = np.column_stack([model.predict(X[300:]) for (model,) in ensemble.estimators_])
    table = accuracy_by_class(y[300:], predictions)
    assert table.loc[2].tolist() == recall_score(y[300:], predictions[:, 2], average=None).tolist()
    assert_frame_equal(class_stability(table).classes, class_stability(ensemble).classes)


def test_rows_are_matched_by_index_only_if_both_have_one():
    y = pd.Series(list("aabb"), [7, 5, 3, 1])
    assert (accuracy_by_class(y, y.sort_index()) == 1).all(axis=None)
    assert (accuracy_by_class(y, list("aabb")) == 1).all(axis=None)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [([[0, 1, 1]], "1 rows, where 3"), ([0, 1, 2], "predictions .* lacks: 2"), ([], "empty")],
)
def test_bad_predictions(predictions, message):
    with pytest.raises(ValueError, match=message):
        accuracy_by_class([0, 1, 1], predictions)
