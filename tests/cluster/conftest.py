import contextlib
import os
from importlib.util import find_spec

import psutil
import pytest

from dask_cluster import DaskCluster
from waiting import until


@pytest.fixture(scope="session")
def _dask():
    if find_spec("distributed") is None:
        (pytest.fail if os.environ.get("CUBE_TUI_TEST_EVERYTHING") else pytest.skip)(
            "needs Dask: pip install '.[cluster]'"
        )


@pytest.fixture(scope="module")
def _pair(_dask, tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.add("w1", "w2")
        yield cluster


@pytest.fixture
def pair(_pair):
    """The workers w1 and w2, with a thread each. Tests share them, and may leave nothing running on them."""
    yield _pair
    until(lambda: not any(psutil.Process(process.pid).children() for process in _pair.processes.values()))


@pytest.fixture
def own_cluster(_dask, work, tmp_path):
    """Starts a scheduler with no workers, which the test may do harm to."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags: stack.enter_context(DaskCluster(tmp_path / "dask", *flags))
