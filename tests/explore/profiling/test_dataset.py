import pytest
from support import table

import gapwright


@pytest.mark.parametrize(
    ("cells", "kind", "others"),
    [
        ("NO, NA, SE", "category", [{"missing": ["NA"]}]),
        ("01/02/2024, 03/04/2024, _", "text", [{"format": "%m/%d/%Y"}, {"format": "%d/%m/%Y"}]),
        ("1, 2, 3, 4, 5, " * 5 + "refused", "text", [{"missing": ["refused"]}]),
        ("555 123 456, 555 987 654, _", "text", [{"type": "integer"}]),
    ],
)
def test_an_ambiguous_column_stops_a_run_but_not_a_profile(project, cells, kind, others):
    project.refusal(table(x=cells))
    column = gapwright.profile(project.source).columns["x"]
    assert (column.type, column.missing) == (kind, cells.count("_"))
    assert [ambiguity.others for ambiguity in column.ambiguities] == [others]


def test_a_config_is_profiled_as_its_runs_read_it(project):
    project.write(table(x="1, -999, 3"), extra="columns: {x: {missing: [-999]}}")
    assert gapwright.profile(project.config).columns["x"].missing == 1
    project.write(table(x="1, two, 3"), extra="columns: {x: {type: integer}}")
    with pytest.raises(gapwright.DataError, match="declared as integer"):
        gapwright.profile(project.config)
