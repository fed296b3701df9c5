"""`gapwright init`: a config drafted from a profile."""
