"""Looking at a table before there is a config: `profile`, and the draft that `init` writes."""

from gapwright.explore.profiling.loading import Reading
from gapwright.explore.profiling.profile import Profile

__all__ = ["Profile", "Reading"]
