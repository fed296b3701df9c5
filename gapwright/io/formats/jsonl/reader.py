"""Reading JSON Lines, with every number exact and every list and object as it was written."""

import codecs
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from orjson import Fragment
from pyarrow import json as arrow_json

from gapwright._utils import limits
from gapwright.errors import DataError
from gapwright.io.formats.base import Contents
from gapwright.io.formats.concatenation import raw_table
from gapwright.io.formats.jsonl.values import NAN, column_of
from gapwright.io.inference.declarations import Declarations
from gapwright.io.raw import NULL, RawTable, refuse_too_many_columns
from gapwright.io.storage import File, SourceFiles
from gapwright.io.storage.decoding import gathered, text_chunks
from gapwright.table import Mask, as_mask, parsing

Row = dict[str, Any]
_Tabulated = tuple[pa.Table, list[int], dict[str, Any]]
"""All the rows, how many each file has, and further arguments of `RawTable.of_arrow`."""

_SAMPLED_LINES = 1000
_FLAT_TYPES = {pa.int64(), pa.float64(), pa.bool_(), pa.large_string(), pa.null()}
_MAY_OUTGROW_A_FLOAT = r":\s*(-?[\d.]{16,}(?:[eE][+-]?\d+)?|-?[\d.]+[eE][+-]?\d{3,})"


def _in_utf8(content: bytes, file: File) -> bytes:
    if file.is_gzipped or content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        chunks = text_chunks(io.BytesIO(content), file, "utf-8")
        content = gathered(whole_lines(chunks, file.label), file)
    return content.removeprefix(codecs.BOM_UTF8)


def whole_lines(chunks: Iterable[bytes], label: str | None = None) -> Iterator[bytes]:
    """The chunks, cut anew at the ends of lines. With a `label`, an overlong line is refused."""
    pending = b""
    for chunk in chunks:
        lines, line_break, pending = (pending + chunk).rpartition(b"\n")
        if label and len(pending) > limits.ROW_BYTES:
            raise _overlong(f"A line of {label}")
        yield lines + line_break
    yield pending


def read_json_lines(contents: Contents, found: SourceFiles, declarations: Declarations) -> RawTable:
    """The rows of all the files as one table."""
    texts = [(_in_utf8(content, file), file.label) for file, content in contents]
    if not any(text and not text.isspace() for text, _ in texts):
        raise DataError(f"{found.files[0].label} is empty. Check the export that made it.")
    head = list(islice((row for each in texts for row in objects(*each)), _SAMPLED_LINES))
    read = None
    if len(head) == _SAMPLED_LINES:
        with suppress(pa.ArrowException, ValueError):
            read = _through_arrow([text for text, _ in texts], _tabulated([head])[0].schema)
    arrow, sizes, hints = read or _tabulated(objects(*each) for each in texts)
    return raw_table(arrow, found, sizes, has_dates_as_text=True, **hints)


def _through_arrow(contents: Sequence[bytes], schema: pa.Schema) -> _Tabulated:
    """Read flat rows like the first ones, ten times as fast. Any others raise `ValueError`."""
    if not set(schema.types) <= _FLAT_TYPES:
        raise ValueError("not flat")
    tables, absent = [], defaultdict(list)
    for content in contents:
        lines = pc.split_pattern(pa.array([content.strip()], pa.large_binary()), b"\n").flatten()
        if limits.is_too_sparse(len(lines) * len(schema), len(content) // 100):
            raise ValueError("sparse")
        table = arrow_json.read_json(
            pa.BufferReader(content),
            arrow_json.ReadOptions(block_size=limits.ROW_BYTES),
            arrow_json.ParseOptions(schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
        are_objects = not pc.starts_with(lines, "{").false_count
        if len(table) != len(lines) or not are_objects or _would_lose_digits(content, schema):
            raise ValueError("not exact")
        tables.append(table)
        for name, values in zip(schema.names, table.columns, strict=True):
            absent[name].append(_lacks_key(name, as_mask(values.is_null()), lines))
    masks = {name: mask for name, own in absent.items() if (mask := np.concatenate(own)).any()}
    return pa.concat_tables(tables), list(map(len, tables)), {"absent": masks}


def _would_lose_digits(content: bytes, schema: pa.Schema) -> bool:
    whole = pa.array([content], pa.large_binary())
    if pa.float64() not in schema.types:
        return False
    if not pc.match_substring_regex(whole, _MAY_OUTGROW_A_FLOAT).true_count:
        return False
    long = pa.array(re.findall(_MAY_OUTGROW_A_FLOAT.encode(), content), pa.large_string())
    return bool(parsing.numbers(long).type != pa.float64())


def _lacks_key(name: str, is_null: Mask, lines: pa.Array) -> Mask:
    """Which of the flat objects have no such key, rather than a null under it."""
    if is_null.any():
        keys = "|".join(re.escape(json.dumps(name, ensure_ascii=each)) for each in (True, False))
        text = lines.filter(is_null).view(pa.large_string())
        is_null[is_null] = ~as_mask(pc.match_substring_regex(text, rf"({keys})\s*:"))
    return is_null


def _without_repeats(pairs: list[tuple[str, Any]]) -> Row:
    if len(row := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return row


_DECODER = json.JSONDecoder(
    parse_float=Fragment,
    parse_int=Fragment,
    parse_constant=lambda word: NAN if word == "NaN" else Fragment(word),
    object_pairs_hook=_without_repeats,
)


def objects(content: bytes, label: str, is_limited: bool = True) -> Iterator[Row]:
    """Each line's object, in which a number is a `Fragment` of its own text."""
    for line, text in enumerate(io.BytesIO(content), start=1):
        if is_limited and len(text) > limits.ROW_BYTES:
            raise _overlong(f"Line {line} of {label}")
        if text.isspace():
            continue
        try:
            if not isinstance(row := _DECODER.decode(text.decode()), dict):
                raise ValueError("it is not an object")
        except (ValueError, RecursionError) as error:
            raise DataError(
                f"Line {line} of {label} is not one JSON object in UTF-8. Correct or remove it.",
                str(error),
            ) from None
        yield row


def _tabulated(files: Iterable[Iterable[Row]]) -> _Tabulated:
    """Turn objects into columns. They are grouped by their keys, so absent ones take no room."""
    shapes: dict[tuple[str, ...], tuple[list[int], list[Row]]] = {}
    names: dict[str, list[tuple[str, ...]]] = defaultdict(list)
    sizes: list[int] = []
    count = 0
    for rows in files:
        for row in rows:
            if (keys := tuple(row)) not in shapes:
                shapes[keys] = [], []
                for name in keys:
                    names[name].append(keys)
                refuse_too_many_columns(len(names))
            shapes[keys][0].append(count)
            shapes[keys][1].append(row)
            count += 1
        sizes.append(count - sum(sizes))
    _refuse_sparse(count, len(names), sum(len(keys) * len(at) for keys, (at, _) in shapes.items()))

    columns, absent, originals, cell_types = {}, {}, {}, {}
    for name, own in names.items():
        positions = np.concatenate([shapes[keys][0] for keys in own])
        cells = [row[name] for keys in own for row in shapes[keys][1]]
        values, original, mixed = column_of(name, cells)
        order = np.full(count, -1)
        order[positions] = np.arange(len(positions))
        if len(positions) < count:
            absent[name] = order < 0
        indices = pa.array(order, mask=order < 0)
        columns[name] = values.take(indices)
        if original is not None:
            originals[name] = original.take(indices)
        if mixed is not None:
            cell_types[name] = np.where(order < 0, NULL, mixed[order])
    if not columns:
        raise DataError("The source's objects have no keys. Check the export that made it.")
    facts = {"absent": absent, "originals": originals, "cell_types": cell_types}
    return pa.table(columns), sizes, facts


def _refuse_sparse(rows: int, columns: int, values: int) -> None:
    if limits.is_too_sparse(rows * columns, values):
        raise DataError(
            f"The source has {columns:,} different keys in {rows:,} rows, and a value in under "
            f"one cell in {limits.CELLS_PER_VALUE}, which is the limit. If its keys are data, "
            "export them as values, or nest them under one key."
        )


def _overlong(what: str) -> DataError:
    return DataError(
        f"{what} is over the limit of {limits.megabytes(limits.ROW_BYTES)}. Put each row on a "
        "line of its own."
    )
