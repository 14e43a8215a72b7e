"""Whether a path is on this machine alone."""

import os
import re

_NETWORK_FILE_SYSTEMS = re.compile(r"nfs|cifs|smb|9p|fuse|lustre|gpfs|ceph|beegfs|virtiofs|vboxsf|afs|fakeowner|drvfs")


def network_file_system(path: str) -> str:
    """The type of the path's file system, if other machines can write to it. Those report no changes from elsewhere."""
    try:
        with open("/proc/mounts", encoding="utf-8", errors="replace") as table:
            mounts = {fields[1].replace("\\040", " "): fields[2] for fields in map(str.split, table)}
    except OSError:
        return ""
    above = [point for point in mounts if os.path.join(path, "").startswith(os.path.join(point, ""))]
    kind = mounts.get(max(above, key=len, default=""), "")
    return kind if _NETWORK_FILE_SYSTEMS.match(kind) else ""
