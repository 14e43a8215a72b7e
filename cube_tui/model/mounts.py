"""This module tells whether other machines can write to a path."""

import os
import re

_NETWORK_FILE_SYSTEMS = re.compile(
    r"nfs|cifs|smb|afpfs|webdav|davfs|9p|(mac|osx)?fuse|lustre|gpfs|ceph|beegfs|virtiofs|vboxsf|afs|fakeowner|drvfs"
)


def network_file_system(path: str) -> str:
    """Return the type of the path's file system if other machines can write to it, or else an empty string.

    Such a file system reports no changes that are made elsewhere.
    """
    import psutil  # It is slow to import, and most commands do without it.

    try:
        mounts = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    except (OSError, psutil.Error):
        return ""
    inside = os.path.join(os.path.realpath(path), "")
    above = [point for point in mounts if inside.startswith(os.path.join(point, ""))]
    kind = mounts.get(max(above, key=len, default=""), "")
    return kind if _NETWORK_FILE_SYSTEMS.match(kind) else ""
