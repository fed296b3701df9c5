from dataclasses import replace

import numpy as np
import pytest

from gapwright.numeric.trees import TreeEnsemble


def stump(threshold=0.5, feature=0):
    nodes = [1, -1, -1], [2, -1, -1], [feature, -2, -2], [threshold, 0, 0], [[0], [10], [20]]
    return TreeEnsemble.from_nodes([tuple(map(np.array, nodes))])


def test_a_threshold_is_never_rounded_up_past_an_input():
    above = np.float32(0.1)  # The nearest single to 0.1 is greater than it.
    inputs = np.array([[np.nextafter(above, np.float32(0))], [above]])
    assert stump(0.1).predict_sum(inputs).tolist() == [[10], [20]]


@pytest.mark.parametrize("children", [[0, -1], [1, -1], [-1, -3]])
def test_a_loop_or_a_link_out_of_range_is_refused(children):
    with pytest.raises(ValueError, match="not trees"):
        replace(stump(), children=np.array([children], np.int32))


@pytest.mark.parametrize("feature", [-1, 2])
def test_a_split_on_an_absent_input_is_refused(feature):
    with pytest.raises(ValueError, match="other inputs"):
        stump(feature=feature).apply(np.zeros((1, 2)))
