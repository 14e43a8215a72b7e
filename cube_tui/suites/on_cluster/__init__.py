"""This package spreads a suite's episodes over a Dask cluster."""
