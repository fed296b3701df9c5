"""Databases, as sources and as outputs."""
