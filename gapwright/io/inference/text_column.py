"""A column of text that is being typed, and the errors that point to one of its cells."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import as_yaml
from gapwright.errors import DataError
from gapwright.io.inference.ambiguity import Ambiguity, refusing
from gapwright.io.inference.declarations import ColumnSettings
from gapwright.table import Kind, Origin
from gapwright.table.column import as_mask

_MOST_SENTINELS = 10


@dataclass(frozen=True)
class TextColumn:
    """Text to be typed, with what is needed to explain a refusal."""

    name: str
    text: pa.Array
    settings: ColumnSettings
    origin: Origin
    codes: pa.Array | None = None
    """Each row's position in `text`, when that holds each spelling only once."""

    def rows_where(self, mask: pa.Array) -> int:
        needs_expanding = self.codes is not None and mask.true_count
        rows, repeats = mask.take(self.codes) if needs_expanding else mask, self.origin.repeats
        return int(
            rows.true_count if repeats is None else repeats[np.flatnonzero(as_mask(rows))].sum()
        )

    def numbers_or_text(self, position: int, claim: str, reason: str, kind: Kind) -> DataError:
        key = as_yaml(self.name)
        return self.error(
            position,
            f"{claim}, as at {{place}}. Under columns, write `{key}: {{type: {kind}}}` or "
            f"`{key}: {{type: text}}`.",
            Ambiguity.kept_as_text(reason, {"type": kind.value}),
        )

    def misfits(self, claim: str, cells: pa.Array, fits: pa.Array) -> DataError:
        is_odd = pc.and_(cells.is_valid(), pc.invert(fits))
        odd = pc.unique(cells.filter(is_odd)).to_pylist()
        others = [{"missing": odd}] if 0 < len(odd) <= _MOST_SENTINELS else []
        return self.refusal(
            claim,
            max(pc.index(is_odd, True).as_py(), 0),
            Ambiguity.kept_as_text(f"it {claim}, but not every cell fits", *others),
        )

    def refusal(self, claim: str, position: int, doubt: Ambiguity | None = None) -> DataError:
        key = as_yaml(self.name)
        return self.error(
            position,
            f"{claim}, but {{place}} cannot be read that way. Correct the cell"
            f"{' or the format' * bool(self.settings.format)}; or under columns "
            f"write `{key}: {{missing: [THE VALUE]}}` if it means a gap, or `{key}: {{type: "
            "text}` to keep the column as it is written.",
            doubt,
        )

    def error(self, position: int, complaint: str, doubt: Ambiguity | None = None) -> DataError:
        row = position if self.codes is None else pc.index(self.codes, position).as_py()
        error = DataError(
            f"Column '{self.name}' " + complaint.replace("{place}", self.origin.locate(row), 1),
            f"The value is '{self.text[position].as_py()[:200]}'.",
        )
        is_undeclared = self.settings.kind is None and not self.settings.format
        return refusing(doubt, error) if doubt and is_undeclared else error
