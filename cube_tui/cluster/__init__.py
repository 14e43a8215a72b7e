"""This package does work on a Dask cluster. Only its modules import Dask, and only `--cluster` imports them."""

TIMEOUT_SECONDS = 30.0
NO_DASK = "it needs the extra cube-tui[cluster]; in cube-tui's checkout, run: pip install '.[cluster]'"


class ClusterError(Exception):
    """The cluster cannot be used, or can no longer be used."""
