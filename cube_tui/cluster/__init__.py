"""Work on a Dask cluster. Only this package's modules import Dask, and they are imported only for `--cluster`."""

TIMEOUT_SECONDS = 30.0
NO_DASK = "it needs the extra cube-tui[cluster]; in cube-tui's checkout, run: pip install '.[cluster]'"


class ClusterError(Exception):
    """The cluster cannot be used, or no longer."""
