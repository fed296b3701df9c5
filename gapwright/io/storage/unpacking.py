"""A file's text, unzipped and decoded a little at a time, so that limits apply as it grows."""

import codecs
import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import BinaryIO, cast

from gapwright._utils import limits
from gapwright._utils.memory import refuse_beyond_memory
from gapwright.errors import DataError
from gapwright.io.storage.files import File

CHUNK_BYTES = 1 << 20


def encoding_of(head: bytes, stated: str) -> str:
    """A byte-order mark says UTF-16 or UTF-32. Nothing else is ever guessed."""
    is_marked = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    return json.detect_encoding(head) if is_marked else stated


def unzipped_chunks(stream: BinaryIO, file: File) -> Iterator[bytes]:
    plain = cast(BinaryIO, gzip.GzipFile(fileobj=stream)) if file.is_zipped else stream
    with _unzipping(file):
        yield from iter(partial(plain.read, CHUNK_BYTES), b"")


def text_chunks(stream: BinaryIO, file: File, encoding: str) -> Iterator[bytes]:
    """In UTF-8."""
    chunks, line = unzipped_chunks(stream, file), 1
    head = next(chunks, b"")
    encoding = encoding_of(head, encoding)
    if encoding == "utf-8":  # Its parser finds any fault.
        yield from chain([head], chunks)
        return
    decoder = codecs.getincrementaldecoder(encoding)()
    for chunk in chain([head], chunks, [b""]):
        try:
            text = decoder.decode(chunk, final=not chunk).encode()
        except UnicodeError as error:
            line += chunk.count(b"\n", 0, getattr(error, "start", 0))
            raise not_in_encoding(file.label, encoding, line) from None
        line += text.count(b"\n")
        yield text


def gathered(chunks: Iterable[bytes], file: File) -> bytes:
    """All of them, unless they outgrow this machine."""
    parts, size = [], 0
    for chunk in chunks:
        parts.append(chunk)
        size += len(chunk)
        refuse_beyond_memory(2 * size, file.label)
    return b"".join(parts)


@contextmanager
def _unzipping(file: File) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise DataError(
            f"{file.label} is not a whole gzip file. Check the export that made it, "
            "or remove .gz from its name if it is not compressed."
        ) from None


def not_in_encoding(label: str, encoding: str, line: int) -> DataError:
    return DataError(
        f"{label} is not {encoding} text at line {line}. Name its encoding, as in "
        "`source: {path: ..., encoding: cp1252}`."
    )


def overlong(what: str) -> DataError:
    return DataError(
        f"{what} has a cell over the limit of {limits.megabytes(limits.CELL_BYTES)}, or a row over "
        "twice that. Look for a quote that is never closed, or shorten the cell."
    )
