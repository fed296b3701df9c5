"""These fail if numba changes the internals that the adapter uses. See test_simd.py too."""

import importlib.util
import sys

import numba
import numpy as np
import pytest

from gapwright.numeric.numba_adapter import compiled_without_allocation


@pytest.fixture
def cache_hits(tmp_path, monkeypatch):
    """A function that imports a compiled function afresh, calls it, and counts the cache's hits."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "loops.py").write_text(
        "from gapwright.numeric.numba_adapter import compiled\ndouble = compiled(lambda x: 2 * x)"
    )

    def call():
        spec = importlib.util.spec_from_file_location("loops", tmp_path / "loops.py")
        monkeypatch.setitem(sys.modules, "loops", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        assert module.double(4) == 8
        return len(module.double.stats.cache_hits)

    return call


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_the_cache_is_used_and_a_damaged_one_is_replaced(cache_hits, tmp_path, suffix):
    assert [cache_hits(), cache_hits()] == [0, 1]
    (path,) = tmp_path.glob(f"cache/*/*.{suffix}")
    path.write_bytes(path.read_bytes()[:40])
    assert [cache_hits(), cache_hits()] == [0, 1]


def test_a_cache_that_cannot_be_written_costs_only_a_compilation(cache_hits, tmp_path):
    cache_hits()
    (index,) = tmp_path.glob("cache/*/*.nbi")
    index.unlink()
    index.mkdir()
    assert [cache_hits(), cache_hits()] == [0, 0]


def test_reference_counting_is_really_off_without_allocation():
    with pytest.raises(numba.NumbaError):
        compiled_without_allocation(lambda size: np.empty(size))(3)
