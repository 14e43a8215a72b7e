"""Work on a Dask cluster. Only this package's modules import Dask, and they are imported only for `--cluster`."""

PATIENCE_SECONDS = 30.0
NO_DASK = "it needs Dask; install that with: pip install 'cube-tui[cluster]'"


class ClusterError(Exception):
    """The cluster cannot be used, or no longer."""
