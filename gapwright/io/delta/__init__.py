"""Delta Lake tables, as sources and as outputs."""
