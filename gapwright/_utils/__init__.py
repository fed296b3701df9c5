"""Helpers that know nothing of tables."""
