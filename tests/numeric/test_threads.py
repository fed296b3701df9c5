import sklearn.ensemble  # noqa: F401 (it brings OpenMP and both BLAS libraries)
from threadpoolctl import threadpool_info, threadpool_limits

from gapwright.numeric.threads import single_threaded_blas, single_threaded_openmp


def limits(api):
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == api}


def test_the_hosts_blas_limit_is_back_once_the_last_of_two_overlapping_blocks_ends():
    with threadpool_limits(2):
        first, second = single_threaded_blas(), single_threaded_blas()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert 1 in limits("blas")
        assert limits("blas") == {2}


def test_the_hosts_openmp_limit_is_put_back():
    with threadpool_limits(2):
        with single_threaded_openmp():
            assert 1 in limits("openmp")
        assert limits("openmp") == {2}
