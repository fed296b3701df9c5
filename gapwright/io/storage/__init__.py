"""Files and object stores: listing, reading and atomic replacement."""

from gapwright.io.storage.atomic import write_atomically
from gapwright.io.storage.files import File
from gapwright.io.storage.filesystem import opened
from gapwright.io.storage.permissions import ANYONE, OWNER, Readers
from gapwright.io.storage.source_files import SourceFiles

__all__ = ["ANYONE", "OWNER", "File", "Readers", "SourceFiles", "opened", "write_atomically"]
