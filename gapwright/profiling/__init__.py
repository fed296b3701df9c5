"""Looking at a table before there is a config: `profile`, and the draft that `init` writes."""

from gapwright.profiling.profile import Profile
from gapwright.profiling.reading import Reading

__all__ = ["Profile", "Reading"]
