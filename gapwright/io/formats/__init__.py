"""File formats. Each module or package with a named `FileFormat` is found by the registry."""
