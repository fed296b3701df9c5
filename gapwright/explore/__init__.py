"""The commands that explore a table before it has a config: `profile`, `init` and `compare`."""
