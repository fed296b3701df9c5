"""Delta Lake tables. `deltalake` reads the log, and Arrow reads and writes the data files."""
