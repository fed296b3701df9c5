"""A file's text, unzipped and decoded a little at a time, so that limits apply as it grows."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO, cast

from gapwright._utils import limits
from gapwright._utils.memory import refuse_beyond_memory
from gapwright.errors import DataError
from gapwright.io.storage.files import File

CHUNK_BYTES = 1 << 20


def encoding_of(head: bytes, stated: str) -> str:
    """The encoding that a UTF-16 or UTF-32 byte-order mark names, or else the stated one."""
    is_marked = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    return json.detect_encoding(head) if is_marked else stated


def unzipped_chunks(stream: BinaryIO, file: File) -> Iterator[bytes]:
    """The file's bytes in chunks, decompressed if its name ends in `.gz`."""
    plain = cast(BinaryIO, gzip.GzipFile(fileobj=stream)) if file.is_gzipped else stream
    try:
        yield from iter(partial(plain.read, CHUNK_BYTES), b"")
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise DataError(
            f"{file.label} is not a whole gzip file. Check the export that made it, "
            "or remove .gz from its name if it is not compressed."
        ) from None


def unzipped(stream: BinaryIO, file: File) -> BinaryIO:
    """The file's bytes as a stream that can seek. A zipped file is unpacked in memory."""
    return io.BytesIO(b"".join(unzipped_chunks(stream, file))) if file.is_gzipped else stream


def text_chunks(stream: BinaryIO, file: File, encoding: str) -> Iterator[bytes]:
    """The file's text in chunks, transcoded to UTF-8."""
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
    """Join the chunks. Stops if they outgrow this machine's memory."""
    parts, size = [], 0
    for chunk in chunks:
        parts.append(chunk)
        size += len(chunk)
        refuse_beyond_memory(2 * size, file.label)
    return b"".join(parts)


def not_in_encoding(label: str, encoding: str, line: int) -> DataError:
    """The error for a file that cannot be decoded."""
    return DataError(
        f"{label} is not {encoding} text at line {line}. Name its encoding, as in "
        "`source: {path: ..., encoding: cp1252}`."
    )


def oversized_cell_error(what: str) -> DataError:
    """The error for a cell or a row that is over the size limit."""
    return DataError(
        f"{what} has a cell over the limit of {limits.megabytes(limits.CELL_BYTES)}, or a row over "
        "twice that. Look for a quote that is never closed, or shorten the cell."
    )
