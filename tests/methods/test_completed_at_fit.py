"""`knn` and `mice` complete their training rows while fitting, and `fill` reuses that."""

import gc
import pickle
import weakref

import pyarrow as pa
import pytest
from support import make_frame

from gapwright import Imputer
from gapwright.io import Declarations
from gapwright.io.inference.tables import table_from_arrow
from gapwright.methods import Training, all_methods
from gapwright.methods.randomness import RandomStream

pytestmark = pytest.mark.parametrize("name", ["knn", "mice"])


def test_fit_transform_predicts_nothing_again_and_equals_transform(name, monkeypatch):
    _, holed = make_frame(rows=60)
    imputer = Imputer(name)
    with monkeypatch.context() as patch:
        patch.setattr(all_methods()[name], "predict", None)
        at_fit = imputer.fit_transform(holed)
    assert at_fit.equals(imputer.transform(holed))


def test_the_rows_are_never_pickled_and_go_with_their_table(name):
    table = table_from_arrow(pa.table(make_frame(rows=60)[1]), Declarations.parse({}))
    training = Training(table, list(table), list(table), True, RandomStream((0,)), len(table))
    learned = all_methods()[name]().fit(training)
    completed = weakref.ref(*learned.completed_at_fit[table].values())
    assert not pickle.loads(pickle.dumps(learned)).completed_at_fit

    del table, training
    gc.collect()
    assert completed() is None
