"""The map of the gaps: a lane for each column, with the rows running from left to right."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby

import numpy as np

from gapwright.report.sampling import TableSample
from gapwright.table import Floats

_MAX_TRACKS = 40
_SHADES = 24


class Track:
    """One labelled SVG of the map. It has a lane for one column or, in a wide table, for several.

    Each of `lanes` is a CSS class, and the share of each bin of rows that is to be painted.
    """

    def __init__(self, label: str, lanes: list[tuple[str, Floats]]) -> None:
        segments: dict[tuple[str, int], list[str]] = defaultdict(list)
        for lane, (css_class, shares) in enumerate(lanes):
            # The root keeps a few gaps among many rows visible.
            shades, start = np.ceil(np.sqrt(shares) * _SHADES).astype(int).tolist(), 0
            for shade, run in groupby(shades):
                length = len(list(run))
                if shade:
                    segments[css_class, shade].append(f"M{start} {lane}h{length}")
                start += length
        self.label, self.lanes = label, len(lanes)
        self.paths = [
            (css_class, round(0.12 + 0.88 * (shade / _SHADES) ** 1.5, 2), "".join(steps))
            for (css_class, shade), steps in segments.items()
        ]


class GapMap:
    """A missingness matrix. A column with no entry in `css_classes` is drawn as still missing."""

    def __init__(self, sample: TableSample, css_classes: Mapping[str, str]) -> None:
        names, sizes = list(sample.gaps), np.maximum(sample.rows_read, 1)
        per_track = max(-(-len(names) // _MAX_TRACKS), 1)
        groups = [names[first : first + per_track] for first in range(0, len(names), per_track)]
        self.rows, self.bins = int(sample.rows_read.sum()), len(sizes)
        self.tracks = [
            Track(
                group[0] if len(group) == 1 else f"{group[0]} … {group[-1]}",
                [(css_classes.get(name, "missing"), sample.gaps[name] / sizes) for name in group],
            )
            for group in groups
        ]
        if (dropped := sample.rows_read - sample.rows_kept).any():
            self.tracks.append(Track("(dropped rows)", [("dropped", dropped / sizes)]))

    @property
    def caption(self) -> str:
        if self.bins >= self.rows:
            return "Each mark is one gap."
        rows = max(round(self.rows / self.bins), 2)
        return f"Each mark covers about {rows:,} rows, and is stronger the more gaps they have."
