from contextlib import ExitStack

import pyarrow as pa

from gapwright._utils.memory import sharing_one_heap


def test_runs_that_overlap_leave_arrow_its_own_allocator():
    before, first, second = pa.default_memory_pool().backend_name, ExitStack(), ExitStack()
    first.enter_context(sharing_one_heap())
    second.enter_context(sharing_one_heap())
    first.close()
    during = pa.default_memory_pool().backend_name
    second.close()
    assert (during, pa.default_memory_pool().backend_name) == ("system", before)
