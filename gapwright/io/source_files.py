"""The files that make up a source."""

from dataclasses import dataclass
from typing import Self

from gapwright.io.locations import Format, Source, format_of
from gapwright.io.storage import File, find_files
from gapwright.phrases import counted, listed


@dataclass(frozen=True)
class SourceFiles:
    files: list[File]
    format: Format
    is_one_file: bool
    """False of a glob or a folder, however few files it holds."""
    notes: list[str]

    @classmethod
    def of(cls, source: Source) -> Self:
        found = find_files(source)
        is_one_file = found[0].label == str(source)
        files, file_format = _readable(found, source)
        notes = [] if is_one_file else [f"Read {counted(len(files), 'file')}."]
        if others := sorted(file.label for file in set(found) - set(files)):
            notes.append(f"Passed over files that hold no table: {listed(others)}.")
        return cls(files, file_format, is_one_file, notes)

    def hashed_before(self, file: File) -> bytes:
        """Among several files, a name may hold a partition's value, and so is part of the input."""
        return b"" if self.is_one_file else f"{file.label}\0".encode()


def _readable(found: list[File], source: Source) -> tuple[list[File], Format]:
    if source.format:
        return found, source.format
    formats = {file: file_format for file in found if (file_format := format_of(file.path))}
    if not formats:
        raise source.address.error(source.unknown_format(found[0].label))
    examples = {file_format: file.label for file, file_format in formats.items()}
    if len(examples) > 1:
        raise source.address.error(
            "The source holds files of several formats, such as "
            f"{' and '.join(examples.values())}. Narrow it with a pattern, such as *.csv."
        )
    return list(formats), next(iter(examples))
