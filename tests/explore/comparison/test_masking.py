import numpy as np
import pyarrow as pa

from gapwright.explore.comparison.masking import choose_cells
from gapwright.io import Declarations
from gapwright.io.inference.tables import table_from_arrow


def test_cells_are_hidden_in_the_tables_own_patterns():
    rows = np.arange(1000)
    gaps = {"a": rows < 100, "b": rows < 100, "c": rows >= 998, "whole": rows < 0}
    source = table_from_arrow(
        pa.table({name: pa.array(rows, mask=mask) for name, mask in gaps.items()}), Declarations()
    )
    hidden = choose_cells(source, ["a", "b", "c"], np.random.default_rng(0))
    assert (hidden["a"] == hidden["b"]).all() and not (hidden["a"] & hidden["c"]).any()
    assert hidden["c"].sum() > 50 and not hidden["whole"].any()
    assert not any((hidden[name] & gaps[name]).any() for name in gaps)
