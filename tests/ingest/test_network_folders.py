"""Network file systems are known by the system's list of mounts."""

import os
from types import SimpleNamespace

import psutil
import pytest

from cube_tui.ingest.cache_file import open_database
from cube_tui.model.paths import network_file_system


@pytest.fixture
def mounts(monkeypatch):
    """The types of the file systems, by where they are mounted."""
    table = {"/": "apfs"}

    def partitions(all):
        assert all  # or it leaves out those that have no device
        return [SimpleNamespace(mountpoint=str(point), fstype=kind) for point, kind in table.items()]

    monkeypatch.setattr(psutil, "disk_partitions", partitions)
    return table


@pytest.mark.parametrize("kind", ["nfs4", "smbfs", "afpfs", "macfuse", "fuse.sshfs", "lustre"])
def test_the_innermost_mount_decides_also_through_a_link(mounts, work, kind):
    mounts |= {work / "my share": kind, work / "my share/scratch": "ext4"}
    os.symlink("my share/runs", "link")
    paths = ["my share", "link/a", "my share/scratch/a", "my shared"]
    assert [network_file_system(str(work / path)) for path in paths] == [kind, kind, "", ""]


def test_a_machine_that_shares_the_cache_has_its_own_index_and_a_local_one_asks_once(mounts, home, monkeypatch):
    def index_files():
        open_database([], None).close()
        return sorted(path.name for path in (home / "cache").glob("*.sqlite"))

    assert index_files() == ["index.sqlite"]
    mounts[home] = "nfs"
    assert index_files() == ["index.sqlite"]
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(nodename="other"))
    assert index_files() == ["index-other.sqlite", "index.sqlite"]
