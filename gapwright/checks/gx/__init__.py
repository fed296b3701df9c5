"""The adapter to Great Expectations: all that relies on more than its public API.

GX takes seconds to import, so only `validator` does, and that is imported when a suite first runs.
"""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

COLUMN_ARGUMENTS = ("column", "column_A", "column_B", "column_list")
_ABSTRACT = {"expect_multicolumn_values_to_be_unique"}
"""The types that GX imports, but does not register."""


@cache
def expectation_types() -> frozenset[str]:
    """The types that GX registers, read from its source so that `lint` need not import it."""
    spec = find_spec("great_expectations")
    assert spec is not None and spec.origin is not None
    imports = Path(spec.origin).parent.joinpath("expectations/core/__init__.py").read_text("utf-8")
    return frozenset(re.findall(r"^from \.(expect_\w+) import", imports, re.M)) - _ABSTRACT
