"""Measure a suite whose tasks wait, as for a VM or a model, on one Dask worker and on four."""

import contextlib
import tempfile
from importlib.util import find_spec
from pathlib import Path

from dask_cluster import DaskCluster
from measuring import Bench, report, seconds
from terminal import CUBE_TUI

_MEASURE = "Tasks that wait, on four Dask workers against one"
_PLAIN_CUBE = Path(__file__).parent.parent / "tests" / "cubes" / "plain_cube.py"


class ClusterBench(Bench):
    def cluster_speed_up(self, tasks: int = 24, wait: float = 3.0) -> None:
        """Time the whole command, from its start to its verdict. Each worker has one thread."""
        if find_spec("distributed") is None:
            print(f"| {_MEASURE} | | not measured: it needs the extra `cluster` | |")
            return
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), DaskCluster(Path(folder)) as cluster:
            waits = f"TASKS = [f't{{n}}' for n in range({tasks})]\ndef on_any_step(task): time.sleep({wait} / STEPS)\n"
            Path("waiting_cube.py").write_text(_PLAIN_CUBE.read_text() + waits)
            command = CUBE_TUI, "test", "waiting_cube", "--cluster", cluster.address
            cluster.add("w1")
            one = seconds(*command)
            cluster.add("w2", "w3", "w4")
            four = seconds(*command)
        measured = f"{one / four:.2f}x: {four:.1f} s against {one:.1f} s, for {tasks} tasks of {wait:g} s"
        report(_MEASURE, "3.2x", measured, one / four >= 3.2)
