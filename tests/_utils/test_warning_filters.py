import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pandas as pd
import pytest

import gapwright
from gapwright._utils.warning_filters import ignoring_warnings

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def is_ignored():
    try:
        warnings.warn("heard", UserWarning, stacklevel=1)
    except UserWarning:
        return False
    return True


def test_blocks_that_overlap_across_threads():
    before, first, second = list(warnings.filters), ExitStack(), ExitStack()
    with ThreadPoolExecutor(1) as other:
        first.enter_context(ignoring_warnings())
        other.submit(second.enter_context, ignoring_warnings()).result()
        first.close()
        assert other.submit(is_ignored).result()
        other.submit(second.close).result()
    assert (is_ignored(), warnings.filters) == (False, before)


def test_nested_blocks_and_an_error():
    with pytest.raises(KeyError), ignoring_warnings():  # noqa: PT012
        with ignoring_warnings():
            pass
        assert is_ignored()
        raise KeyError
    assert not is_ignored()


def test_a_block_of_the_hosts_that_ends_after_ours():
    before, ours = list(warnings.filters), ExitStack()
    ours.enter_context(ignoring_warnings())
    with warnings.catch_warnings():
        ours.close()
    assert (is_ignored(), warnings.filters) == (False, before)


def test_reading_day_first_dates_leaves_the_hosts_filters(tmp_path):
    days = pd.date_range("1990-01-01", periods=20_000)
    pd.DataFrame(dict.fromkeys("abcdef", days.strftime("%d/%m/%Y"))).to_csv(
        path := tmp_path / "days.csv", index=False
    )
    gapwright.read(path)  # Libraries add filters of their own as they load.
    before = list(warnings.filters)
    for _ in range(3):
        assert gapwright.read(path)["f"].tolist() == days.tolist()
        assert warnings.filters == before
    assert not is_ignored()
