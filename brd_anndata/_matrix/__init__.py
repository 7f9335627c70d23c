"""Block-wise access to a matrix in memory, on disk or on dask."""
