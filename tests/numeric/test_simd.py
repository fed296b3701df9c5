import numba
import numpy as np

from gapwright.numeric import simd


def test_each_operation_equals_numpys():
    @numba.njit
    def compute(rows):
        a, b = simd.load(rows, 0), simd.load(rows, 1)
        simd.store(rows, 2, (a + b) * simd.broadcast(2) - a)
        simd.store(rows, 3, simd.sqrt(simd.absolute(a)))
        simd.store(rows, 4, simd.maximum(a, b))
        simd.store(rows, 5, simd.minimum(a, b))
        return simd.less_equal(a, b), simd.lowest_bit(40)

    rows = np.random.default_rng(0).integers(-9, 9, (6, simd.WIDTH)).astype(np.float32)
    rows[0, 7] = np.nan
    a, b = rows[:2].copy()
    assert compute(rows) == (sum(1 << int(lane) for lane in np.flatnonzero(a <= b)), 3)
    expected = [a, b, (a + b) * 2 - a, np.sqrt(np.abs(a)), np.fmax(a, b), np.fmin(a, b)]
    np.testing.assert_array_equal(rows, expected)
