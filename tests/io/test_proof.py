"""The output is read back before it is committed, so a writer that goes wrong publishes nothing."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from support import ENGINES, KEEP, table

from gapwright import GapwrightError
from gapwright.engines.dask import publishing
from gapwright.io import proof
from gapwright.io.format_spec import FORMATS
from gapwright.io.formats.base import format_named
from gapwright.io.formats.csv import writer as csv_writer
from gapwright.runs import run as run_module
from gapwright.steps import chain

SOURCE = pa.table({"n": [1.5, None, 4.5], "word": ["a, b", "N/A", "c"]})
RULES = "n: mean, word: keep"


def with_cell(name, row, value):
    def change(table):
        column = table.columns[name]
        cells = column.values.to_pylist()
        cells[row] = value
        return table.with_columns([replace(column, values=pa.array(cells, column.values.type))])

    return change


BREAKS = {
    "an observed number": (with_cell("n", 2, 4.500000000000001), "cell of 'n' at row 3"),
    "an observed word": (with_cell("word", 0, "a,b"), "cell of 'word' at row 1"),
    "a fill": (with_cell("n", 1, 3.5), "fill of 'n' at row 2"),
    "a lost cell": (with_cell("n", 0, None), "cell of 'n' at row 1"),
    "a lost marker": (lambda t: t.with_hints(originals={}), "'word' at row 2"),
    "a lost row": (lambda t: t.slice(0, 2), "2 rows where 3"),
    "a repeated row": (lambda t: t.take(pa.array([0, 1, 2, 2]).to_numpy()), "4 rows where 3"),
    "the order": (lambda t: t.take(pa.array([2, 1, 0]).to_numpy()), "at row 1"),
    "a lost column": (lambda t: t.only(["n"]), "nothing was published"),
}


def break_writer(monkeypatch, name, write):
    monkeypatch.setattr(FORMATS.classes[name], "write", staticmethod(write))


@pytest.mark.parametrize("name", FORMATS.classes)
@pytest.mark.parametrize("fault", BREAKS)
def test_a_broken_writer_publishes_nothing(project, monkeypatch, name, fault):
    assert project.impute(SOURCE, RULES, output=f"out.{name}").rows_compared == 3
    before, (change, clue), write = (
        project.output.read_bytes(),
        BREAKS[fault],
        format_named(name).write,
    )
    break_writer(monkeypatch, name, lambda table, *rest: write(change(table), *rest))
    with pytest.raises(GapwrightError, match=clue):
        project.rerun()
    assert project.output.read_bytes() == before
    assert not project.record.published and not list(project.folder.glob(".*.tmp"))


@pytest.mark.parametrize(
    "output", [*(f"out.{name}" for name in FORMATS.classes), "out.csv.gz", "out/"]
)
def test_a_file_that_is_cut_short_is_not_published(project, monkeypatch, output):
    name = "parquet" if output == "out/" else output.split(".")[1]
    write = format_named(name).write

    def cut_short(table, sink, target):
        write(table, whole := pa.BufferOutputStream(), target)
        sink.write(whole.getvalue()[:-4])

    break_writer(monkeypatch, name, cut_short)
    assert "nothing was published" in project.refusal(
        SOURCE, f"[impute: {{{RULES}}}]", output=output
    )
    assert not project.output.exists()


@ENGINES
@pytest.mark.parametrize("cell", ['"a,b"', '"a\nb"', '"""a"" b"'])
def test_csv_that_loses_its_quotes_is_not_published(project, monkeypatch, engine, cell):
    monkeypatch.setattr(csv_writer, "_quoted", lambda text, where: text)
    assert "nothing was published" in project.refusal(f"n,x\n1,{cell}\n2,c\n", extra=engine)


@ENGINES
def test_csv_that_respells_a_number_is_not_published(project, monkeypatch, engine):
    as_read = csv_writer._ColumnWriter._as_read

    def trimming(*arguments):
        text, quoted = as_read(*arguments)
        return pc.replace_substring(text, "1.10", "1.1"), quoted

    monkeypatch.setattr(csv_writer._ColumnWriter, "_as_read", trimming)
    message = project.refusal(table(x="2.5, 3.5, 4.5, 1.10"), extra=engine)
    assert "cell of 'x' at line 5" in message


@pytest.mark.parametrize("output", ["out.parquet", "out/"])
def test_a_worker_that_writes_other_values_publishes_nothing(project, monkeypatch, output):
    stored = publishing.as_stored
    monkeypatch.setattr(publishing, "as_stored", lambda t: stored(with_cell("x", 0, 9)(t)))
    extra = "engine: {partition_size: 16}"
    assert "'x' at line" in project.refusal(
        table(x="9, 9, 9, 9, 9, 9, 1, 1, 1, 1, 1"), extra=extra, output=output
    )
    assert not project.output.exists()


@ENGINES
@pytest.mark.parametrize(
    "change",
    [
        lambda fills: fills[1:],
        lambda fills: fills.set_column(0, "row", pc.subtract(fills["row"], 1)),
        lambda fills: fills.set_column(2, "value", pa.array(["7"] * len(fills))),
    ],
)
def test_fills_that_are_not_those_on_record_are_not_published(project, monkeypatch, engine, change):
    def write_lines(lines, schema, sink):
        if "method" in schema.names:
            pq.write_table(change(pa.concat_tables(lines)), sink)

    monkeypatch.setattr(run_module, "write_lines", write_lines)
    message = project.refusal(table(x="1, _, 3, _"), "[impute: {x: mean}]", engine, status=3)
    assert "not those on record" in message and not project.output.exists()


def test_a_gap_that_is_filled_without_a_record_is_not_published(project, monkeypatch):
    accepted = chain._accepted

    def unmarked(*arguments):
        column, fills = accepted(*arguments)
        return replace(column, states=None), fills

    monkeypatch.setattr(chain, "_accepted", unmarked)
    assert "without a record" in project.refusal(table(x="1, _"), "[impute: {x: mean}]", status=3)


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl", "out.parquet", "out.feather"])
def test_a_large_output_is_counted_and_sampled_unless_all_is_cheap(project, monkeypatch, output):
    rows = 600_000
    source = pa.table({"a": range(rows), "b": pa.array([None, 1.5, 2.5] * (rows // 3))})
    monkeypatch.setattr(proof, "CELLS_ALWAYS_COMPARED", 1000)
    monkeypatch.setattr(proof, "_SHARE_OF_THE_RUN", 0)
    sampled = project.impute(source, "b: mean", output=output).rows_compared
    assert 0 < sampled < rows / 2
    name = output.removeprefix("out.")
    write = format_named(name).write
    break_writer(monkeypatch, name, lambda table, *rest: write(table.slice(0, rows - 1), *rest))
    assert "599,999 rows where 600,000" in project.refusal(source, KEEP, output=output)


def test_all_is_compared_where_that_is_cheap(project, monkeypatch):
    monkeypatch.setattr(proof, "CELLS_ALWAYS_COMPARED", 1000)
    monkeypatch.setattr(proof, "_SHARE_OF_THE_RUN", 1000)
    source = pa.table({"a": range(200_000)})
    assert project.run(source, output="out.feather").rows_compared == 200_000
