"""These functions tell where a path lies: on a host, or on a file system that other machines share.

What lies on a host is written `HOST:PATH` everywhere, so it can never be taken for a path on this machine.
"""

import os
import re

# It cannot begin with a dash, so it is never an option of ssh's.
_HOST = r"(?:\w[\w.@-]*@)?(?:\w[\w.-]*|\[[0-9A-Fa-f:.]+\])"
_ON_A_HOST = re.compile(rf"({_HOST}):(?!//)", re.ASCII)


def is_host_name(text: str) -> bool:
    return bool(re.fullmatch(_HOST, text, re.ASCII))


def host_of(path: str) -> str:
    """Return the path's host, or "" for a path on this machine."""
    found = _ON_A_HOST.match(path)
    return found[1] if found else ""


def host_named(path: str) -> str:
    """Return the host of a path as a user wrote it. If such a path exists on this machine, it has no host."""
    host = host_of(path)
    return "" if host and os.path.lexists(path) else host


def without_host(path: str) -> str:
    host = host_of(path)
    return path[len(host) + 1 :] if host else path


def on_host(host: str, path: str) -> str:
    """Return the path as `HOST:PATH`. Whatever the host has named, it stays below that host's root."""
    return f"{host}:{os.path.normpath('/' + path.lstrip('/'))}" if path else ""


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
