"""The map of the gaps: a lane for each column, with the rows running from left to right."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from gapwright.report.sampling import Glimpse
from gapwright.table import Floats

_MOST_LABELS = 40
_SHADES = 24


@dataclass(frozen=True)
class Strip:
    """One labelled picture, of one lane or, in a wide table, of several."""

    label: str
    lanes: int
    strokes: list[tuple[str, float, str]]
    """Each a tone, an opacity and an SVG path."""

    @classmethod
    def of(cls, label: str, lanes: list[tuple[str, Floats]]) -> Self:
        """From each lane's tone, and the share of each band to be painted."""
        paths: dict[tuple[str, int], list[str]] = defaultdict(list)
        for lane, (tone, shares) in enumerate(lanes):
            # The root keeps a few gaps among many rows visible.
            shades, start = np.ceil(np.sqrt(shares) * _SHADES).astype(int).tolist(), 0
            for shade, run in groupby(shades):
                length = len(list(run))
                if shade:
                    paths[tone, shade].append(f"M{start} {lane}h{length}")
                start += length
        strokes = [
            (tone, round(0.12 + 0.88 * (shade / _SHADES) ** 1.5, 2), "".join(steps))
            for (tone, shade), steps in paths.items()
        ]
        return cls(label, len(lanes), strokes)


@dataclass(frozen=True)
class GapMap:
    rows: int
    bands: int
    strips: list[Strip]

    @classmethod
    def of(cls, glimpse: Glimpse, tones: Mapping[str, str]) -> Self:
        """A column with no entry in `tones` is drawn as still missing."""
        names, sizes = list(glimpse.gaps), np.maximum(glimpse.rows_read, 1)
        per_strip = max(-(-len(names) // _MOST_LABELS), 1)
        groups = [names[first : first + per_strip] for first in range(0, len(names), per_strip)]
        strips = [
            Strip.of(
                group[0] if len(group) == 1 else f"{group[0]} … {group[-1]}",
                [(tones.get(name, "missing"), glimpse.gaps[name] / sizes) for name in group],
            )
            for group in groups
        ]
        if (lost := glimpse.rows_read - glimpse.rows_kept).any():
            strips.append(Strip.of("(dropped rows)", [("dropped", lost / sizes)]))
        return cls(int(glimpse.rows_read.sum()), len(sizes), strips)

    @property
    def caption(self) -> str:
        if self.bands >= self.rows:
            return "Each mark is one gap."
        rows = max(round(self.rows / self.bands), 2)
        return f"Each mark covers about {rows:,} rows, and is stronger the more gaps they have."
