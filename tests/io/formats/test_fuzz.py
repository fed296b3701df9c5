"""Damaged and random files end in a table or in a clear refusal, and never in another error.

`GAPWRIGHT_FUZZ_SECONDS` runs each test for that long, from `GAPWRIGHT_FUZZ_SEED` on.
"""

import csv
import gzip
import io
import json
import os
import time
import zipfile
from decimal import Decimal
from itertools import count
from random import Random

import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
from support import KEEP
from support.awkward_tables import SORTS, awkward_table
from support.engines import assert_engines_agree
from support.other_programs import as_json

from gapwright import ConfigError, DataError

CELLS = [
    *("", " ", "NA", "None", "?", "-", "a", "b c", "é", "#", "# x", "true", "Total", "EU", "x"),
    *(
        "0",
        "1",
        "-7",
        "007",
        "1.5",
        "1,5",
        "1.234",
        "1,234.5",
        "1 000",
        "1e5",
        "2E3",
        "1e999",
        "inf",
    ),
    *("$5", "-$1,200.00", "5 €", "12%", "(3)", "<0.5", "4.9 p", "9" * 20, "9" * 90, "." + "1" * 30),
    *("2026-01-31", "0000-00-00", "31/01/2026", "1/2/26", "2026-01-31T10:00+02:00", "3 May 2026"),
    *("9999-12-31 23:59:59.999999999", "13/01/2026 25:00", "1/13/2026 9:05 PM", "1 day, 0:00:05"),
    *("\N{MINUS SIGN}1", "\N{FULLWIDTH DIGIT ONE}", "a,b", 'q"q', "a\nb", "a\\", "\ufeff", "\0"),
]
BYTES = [
    *(bytes([each]) for each in b'",;\t|\r\n \\#{}[]:\0\xff'),
    b'\\"',
    b"\r\n",
    b"sep=;\n",
    b"null",
]
OPTIONS = ["header: false", "header: 2", "footer: 1", "skip: []", "skip: [header]", "decimal: ','"]
OPTIONS += [
    "short_rows: true",
    "escape: backslash",
    "names: [a, b]",
    "sep: ' '",
    "missing: [0, '?']",
]
TYPES = ["integer", "float", "boolean", "date", "datetime", "duration", "category", "text"]
OUTPUTS = ["out.csv", "out.csv", "out.parquet", "out.jsonl", "out.xlsx", "out.feather"]
STEPS = [KEEP, '[impute: {"*": [mode, keep]}, impute: {"*": keep}]']
STEPS += ['[impute: {"*": [mean, keep]}, impute: {"*": keep}]']


def randoms(quick):
    first, seconds = (
        int(os.environ.get(f"GAPWRIGHT_FUZZ_{each}", 0)) for each in ("SEED", "SECONDS")
    )
    deadline = time.monotonic() + seconds
    for seed in count(first):
        if time.monotonic() > deadline if seconds else seed == first + quick:
            return
        print("seed", seed)
        yield Random(seed)


def damaged(content, random):
    for _ in range(random.choice([0, 0, 1, 1, 2, 5])):
        at, other = (random.randrange(len(content) + 1) for _ in range(2))
        piece = random.choice([*BYTES, b"", content[other : other + 12], random.randbytes(1)])
        content = content[:at] + piece + content[at + random.choice([0, 0, 1, 9]) :]
    return content


def random_rows(random):
    pools = [random.sample(CELLS, random.randint(1, 3)) for _ in range(random.randint(1, 4))]
    rows = [
        [random.choice([*pool, *pool, ""]) for pool in pools] for _ in range(random.randint(0, 7))
    ]
    return [[f"c{position}" for position in range(len(pools))], *rows]


def random_csv(random):
    text = io.StringIO()
    style = {"delimiter": random.choice(",,,;\t|"), "quoting": random.choice([0, 0, 1])}
    csv.writer(text, lineterminator=random.choice(["\n", "\r\n"]), **style).writerows(
        random_rows(random)
    )
    return text.getvalue().encode(random.choice(["utf-8"] * 9 + ["utf-16"]))


def configure(project, random, name, content, options=()):
    (project.folder / name).write_bytes(content)
    chosen = random.sample(options, random.choice([0, 0, 1, 2])) if options else []
    source = f"{{path: {name}, {', '.join(chosen)}}}"
    declared = f"columns: {{c0: {{type: {random.choice(TYPES)}}}}}" * (random.random() < 0.3)
    project.write(
        project.folder / name, random.choice(STEPS), declared, random.choice(OUTPUTS), source
    )
    project.output.unlink(missing_ok=True)


def publishes(project):
    """A refusal must be the source's or the config's fault: the proof may find none of ours."""
    try:
        record = project.rerun()
    except (DataError, ConfigError) as error:
        if "nothing was published" in error.message:
            raise
        return False
    assert not [note for note in record.notes if "Error)" in note]
    return True


def test_delimited_files(project):
    outcomes = set()
    for random in randoms(150):
        name, content = "in.csv", damaged(random_csv(random), random)
        if random.random() < 0.1:
            name, content = "in.csv.gz", damaged(gzip.compress(content, mtime=0), random)
        configure(project, random, name, content, OPTIONS)
        outcomes.add(publishes(project))
    assert outcomes == {True, False}


def test_delimited_files_that_are_published_have_the_csv_modules_cells(project):
    published = 0
    for random in randoms(100):
        rows = [[str(n or "n"), *row] for n, row in enumerate(random_rows(random))]
        text = io.StringIO()
        csv.writer(text, quoting=random.choice([0, 1])).writerows(rows)
        project.write(text.getvalue(), KEEP, source="{path: in.csv, decimal: '.'}")
        if publishes(project):
            assert project.rows() == rows
            published += 1
    assert published > 10


def test_both_engines_read_a_delimited_file_alike(project):
    for random in randoms(25):
        project.write(random_csv(random), random.choice(STEPS), output=random.choice(OUTPUTS[:3]))
        assert_engines_agree(project.config, 16, with_reasons=False)


def test_json_lines(project):
    outcomes = set()
    for random in randoms(100):
        columns, _ = awkward_table(random, random.sample(sorted(JSON_SORTS), 2), rows=4)
        rows = [
            dict(zip(["c0", "c1", "c2"], row, strict=True))
            for row in zip(*columns.values(), strict=True)
        ]
        lines = "".join(as_json(row) + "\n" for row in rows).encode()
        content = lines * random.choice([0] * 9 + [300]) + damaged(lines, random)
        configure(project, random, "in.jsonl", content)
        outcomes.add(is_published := publishes(project))
        is_as_read = KEEP in (config := project.config.read_text()) and "columns" not in config
        if is_published and is_as_read and project.output.suffix == ".jsonl":
            assert objects_in(project.output.read_bytes()) == objects_in(content)
    assert outcomes == {True, False}


JSON_SORTS = SORTS.keys() - {"codes", "bytes", "duration"}


def objects_in(content):
    return [json.loads(line, parse_float=Decimal) for line in content.split(b"\n") if line.strip()]


def test_workbooks(project):
    outcomes = set()
    for random in randoms(50):
        values = [
            1,
            2.5,
            True,
            1e300,
            *(SORTS[sort].draw(random) for sort in ("day", "time", "duration")),
        ]
        rows = [
            [random.choice([cell.strip("\0")] * 3 + [random.choice(values)]) for cell in row]
            for row in random_rows(random)
        ]
        path, content = project.workbook(["A2:A3"] * random.randint(0, 1), Data=rows), io.BytesIO()
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(content, "w") as new:
            for name in old.namelist():
                is_spared = "sheet1" not in name or random.random() < 0.5
                new.writestr(name, old.read(name) if is_spared else damaged(old.read(name), random))
        configure(project, random, "in.xlsx", content.getvalue(), OPTIONS)
        outcomes.add(publishes(project))
    assert outcomes == {True, False}


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_typed_files(project, suffix):
    outcomes = set()
    for random in randoms(40):
        sorts = random.sample(sorted(SORTS.keys() - {"codes", "any json"}), 3)
        columns, _ = awkward_table(random, sorts, rows=4)
        table, sink = pa.table(list(columns.values())[::-1], ["c0", "c1", "c2", "c3"]), io.BytesIO()
        (pq.write_table if suffix == "parquet" else feather.write_feather)(table, sink)
        configure(project, random, f"in.{suffix}", damaged(sink.getvalue(), random))
        outcomes.add(publishes(project))
    assert outcomes == {True, False}
