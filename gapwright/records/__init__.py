"""What a run leaves on record, and what earlier runs left."""

from gapwright.records.record import RunRecord

__all__ = ["RunRecord"]
