"""Type inference: from raw cells to typed columns."""
