from collections import Counter

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

import gapwright


@given(st.integers(1, 40), st.sampled_from([1, 3, 70, 140]), st.integers(0, 1000))
def test_patterns_are_counted_exactly(rows, columns, seed):
    random = np.random.default_rng(seed)
    templates = random.random((5, columns)) < 0.7
    templates[1, :-1] = templates[0, :-1]
    templates[2, 1:] = templates[0, 1:]
    gaps = templates[random.integers(5, size=rows)]
    frame = pd.DataFrame(np.where(gaps, np.nan, 1.0)).add_prefix("x")
    expected = Counter(tuple(frame.columns[row]) for row in gaps)
    profile = gapwright.profile(frame)
    assert {tuple(each.missing): each.rows for each in profile.patterns} == expected
    assert (profile.pattern_count, profile.complete_rows) == (len(expected), expected[()])
