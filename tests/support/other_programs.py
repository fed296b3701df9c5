"""Every format as other programs write and read it. None of this goes through Gapwright.

A format joins the contract and conformance suites by an entry in `PROGRAMS`.
"""

import csv
import json
import sqlite3
from contextlib import closing
from datetime import date
from decimal import Decimal

import duckdb
import openpyxl
import polars as pl
import psycopg
from psycopg import sql
from psycopg.types.json import Jsonb

from support.awkward_tables import MARKERS, SORTS
from support.services import PASSWORD

PROGRAMS = {}
EVERYWHERE = {"count", "float", "boolean", "day", "time", "words", "markers", "codes"}
LONG = {"int64", "far day", "microseconds", "offset"}


def registered(name):
    def register(cls):
        PROGRAMS[name] = cls
        return cls

    return register


def as_json(value):
    if isinstance(value, dict):
        members = (f"{json.dumps(key)}: {as_json(each)}" for key, each in value.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_json, value)) + "]"
    if isinstance(value, date):
        return json.dumps(value.isoformat())
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


class Program:
    holds = EVERYWHERE
    """The sorts of column that it can write."""
    has_types = True
    has_records = False
    tells_empty_text = True

    def __init__(self, folder, name, request):
        self.path = folder / f"{name}.{self.suffix}"
        self.address = self.path.name

    def exists(self):
        return self.path.exists()


@registered("csv")
class Csv(Program):
    suffix, has_types, tells_empty_text = "csv", False, False
    holds = EVERYWHERE | LONG | {"amount", "long number"}

    def write(self, columns, sorts):
        with self.path.open("w", newline="", encoding="utf-8") as file:
            rows = [columns, *zip(*columns.values(), strict=True)]
            csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)

    def read(self):
        with self.path.open(newline="", encoding="utf-8") as file:
            names, *rows = csv.reader(file, strict=True)
        assert duckdb.read_csv(self.path, all_varchar=True, header=True).shape[0] == len(rows)
        return names, [[cell or None for cell in row] for row in rows]


@registered("xlsx")
class Workbook(Program):
    suffix, tells_empty_text = "xlsx", False

    def write(self, columns, sorts):
        book = openpyxl.Workbook()
        for row in [list(columns), *zip(*columns.values(), strict=True)]:
            book.active.append(row)
        for cell in (cell for row in book.active.rows for cell in row):
            if isinstance(cell.value, str):
                cell.data_type = "s"
        book.save(self.path)

    def read(self):
        def value(cell):
            assert cell.data_type != "f"
            is_text = isinstance(cell.value, str)
            return openpyxl.utils.escape.unescape(cell.value) or None if is_text else cell.value

        names, *rows = (list(map(value, row)) for row in openpyxl.load_workbook(self.path).active)
        return names, rows


@registered("jsonl")
class JsonLines(Program):
    suffix = "jsonl"
    holds = EVERYWHERE | LONG | {"amount", "long number", "list", "record", "any json"}

    def write(self, columns, sorts):
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        self.path.write_text("".join(as_json(row) + "\n" for row in rows))

    def read(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        lines = self.path.read_bytes().splitlines()
        rows = [json.loads(line, parse_float=Decimal, parse_constant=refuse) for line in lines]
        return list(rows[0]), [list(row.values()) for row in rows]


class Columnar(Program):
    has_records = True
    holds = EVERYWHERE | LONG | {"amount", "long number", "list", "record", "bytes", "duration"}

    def frame(self, columns):
        return pl.DataFrame([pl.Series(name, cells) for name, cells in columns.items()])


@registered("parquet")
class Parquet(Columnar):
    suffix = "parquet"

    def write(self, columns, sorts):
        self.frame(columns).write_parquet(self.path, row_group_size=3)

    def read(self):
        frame = duckdb.read_parquet(str(self.path)).pl()
        # DuckDB reads a duration as its bare number, and Polars reads JSON as bytes.
        own = pl.read_parquet(self.path)
        spans = [own[name] for name, dtype in own.schema.items() if dtype == pl.Duration]
        return own.columns, frame.with_columns(spans).rows()


@registered("feather")
class Feather(Columnar):
    suffix = "feather"

    def write(self, columns, sorts):
        self.frame(columns).write_ipc(self.path)

    def read(self):
        frame = pl.read_ipc(self.path.read_bytes())
        return frame.columns, frame.rows()


@registered("sqlite")
class Sqlite(Program):
    holds = EVERYWHERE - {"boolean"} | LONG | {"bytes"}

    def __init__(self, folder, name, request):
        self.path = folder / f"{name}.db"
        self.address = f"{{url: 'sqlite:///{name}.db', table: t}}"

    def write(self, columns, sorts):
        names = ", ".join('"' + name.replace('"', '""') + '"' for name in columns)
        rows = [
            [cell.isoformat() if isinstance(cell, date) else cell for cell in row]
            for row in zip(*columns.values(), strict=True)
        ]
        with closing(sqlite3.connect(self.path)) as database, database:
            database.execute(f"CREATE TABLE t ({names})")
            database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(columns))})", rows)

    def exists(self):
        with closing(sqlite3.connect(self.path)) as database:
            return bool(database.execute("SELECT * FROM sqlite_master").fetchall())

    def read(self):
        with closing(sqlite3.connect(self.path)) as database:
            cursor = database.execute("SELECT * FROM t ORDER BY 1")
            return [each[0] for each in cursor.description], cursor.fetchall()


@registered("postgres")
class Postgres(Program):
    types = {
        **dict.fromkeys(["count", "int64"], "bigint"),
        **dict.fromkeys(["amount", "long number"], "numeric"),
        **dict.fromkeys(["day", "far day"], "date"),
        **dict.fromkeys(["time", "microseconds"], "timestamp"),
        **dict.fromkeys(["words", "markers", "codes"], "text"),
        **{"float": "float8", "boolean": "boolean", "offset": "timestamptz"},
        **{"bytes": "bytea", "any json": "jsonb"},
    }
    holds = set(types)

    def __init__(self, folder, name, request):
        self.server, self.table = request.getfixturevalue("postgres"), sql.Identifier(name)
        self.address, self.name = f'{{url: "{self.server.url}", table: {name}}}', name
        self.server.sql(f"DROP TABLE IF EXISTS {name}")

    def connect(self):
        return psycopg.connect(
            f"host=127.0.0.1 port={self.server.port} user=cleaner dbname=postgres",
            password=PASSWORD,
            options="-c datestyle=ISO -c timezone=UTC",
        )

    def write(self, columns, sorts):
        definitions = sql.SQL(", ").join(
            sql.Identifier(name) + sql.SQL(f" {self.types[sort]}")
            for name, sort in zip(columns, sorts, strict=True)
        )
        with self.connect() as database:
            database.execute(sql.SQL("CREATE TABLE {} ({})").format(self.table, definitions))
            with database.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(self.table)) as copy:
                for row in zip(*columns.values(), strict=True):
                    copy.write_row(
                        [Jsonb(c, as_json) if isinstance(c, dict | list) else c for c in row]
                    )

    def exists(self):
        return self.server.sql(f"SELECT to_regclass('{self.name}')") != [(None,)]

    def read(self):
        with self.connect() as database:
            psycopg.types.json.set_json_loads(
                lambda text: json.loads(text, parse_float=Decimal), database
            )
            cursor = database.execute(sql.SQL("SELECT * FROM {} ORDER BY 1").format(self.table))
            return [each.name for each in cursor.description], cursor.fetchall()


def without_nulls(record):
    """A record type has every key of the column, and null under those that one object lacks."""
    return {key: value for key, value in record.items() if value is not None}


def assert_same_cells(columns, sorts, source, output):
    names, rows = output.read()
    assert names == list(columns)
    for name, sort, found in zip(columns, sorts, zip(*rows, strict=True), strict=True):
        parse, types = SORTS[sort].parse, SORTS[sort].types
        for wanted, cell in zip(columns[name], found, strict=True):
            is_blank = wanted == "" and not (source.tells_empty_text and output.tells_empty_text)
            # A delimited file has no other way to say null.
            is_null = wanted in MARKERS and not source.has_types and output.has_types
            if wanted is None or is_blank or is_null:
                assert cell is None, name
            elif isinstance(cell, dict) and output.has_records:
                assert without_nulls(parse(cell)) == without_nulls(parse(wanted)), name
            else:
                assert cell is not None and parse(cell) == parse(wanted), name
                assert not (output.has_types and types) or isinstance(cell, types), name
