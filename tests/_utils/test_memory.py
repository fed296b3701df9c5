from contextlib import ExitStack

import pyarrow as pa

from gapwright._utils.memory import using_system_allocator


def test_runs_that_overlap_leave_arrow_its_own_allocator():
    before, first, second = pa.default_memory_pool().backend_name, ExitStack(), ExitStack()
    first.enter_context(using_system_allocator())
    second.enter_context(using_system_allocator())
    first.close()
    during = pa.default_memory_pool().backend_name
    second.close()
    assert (during, pa.default_memory_pool().backend_name) == ("system", before)
