"""Where a table's rows are held and worked on: in memory, or on Dask."""
