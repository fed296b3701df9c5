import pyarrow as pa
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import Project

AWKWARD = [
    "*",
    "**",
    "<<",
    "<numeric>",
    "${x}",
    "$${x}",
    "a\nb: c",
    "# c",
    "",
    "no",
    "x" * 1500,
]


NAMES = st.sampled_from([*AWKWARD, "a*", "[", "method", "columns", "010", "\x85\u2028", "A", "a"])


@settings(max_examples=15)
@given(st.lists(NAMES | st.text(max_size=6).map(str.strip), min_size=2, max_size=5, unique=True))
@example(AWKWARD)
def test_any_names_survive(init, tmp_path_factory, names):
    project = Project(tmp_path_factory.mktemp("names"))
    groups, *others = names
    columns = {groups: ["?", "\n- ${y}"] * 20}
    columns |= {name: [None, 50.5] + [1.5, 50.5] * 19 for name in others}
    init(project, pa.table(columns))
    project.rerun()
    assert project.arrow().to_pydict() == columns | {name: [1.5, 50.5] * 20 for name in others}
