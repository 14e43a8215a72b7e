"""Our own folders."""

import os
import re

_NETWORK_FILE_SYSTEMS = re.compile(r"nfs|cifs|smb|9p|fuse|lustre|gpfs|ceph|beegfs|virtiofs|vboxsf|afs|fakeowner|drvfs")


def _folder(kind: str) -> str:
    if home := os.environ.get("CUBE_TUI_HOME"):
        return os.path.realpath(os.path.join(os.path.expanduser(home), "cache" if kind == "cache" else ""))
    import platformdirs

    return os.path.realpath(str(getattr(platformdirs, f"user_{kind}_dir")("cube-tui")))


def runs_folder() -> str:
    return os.path.realpath(os.path.join(_folder("data"), "runs"))


def exports_folder() -> str:
    return os.path.join(_folder("data"), "exports")


def crash_log() -> str:
    return os.path.join(_folder("state"), "crash.log")


def cache_folder() -> str:
    return _folder("cache")


def config_folder() -> str:
    return _folder("config")


def usual_result_folders() -> list[str]:
    """Where other tools leave their results, as far as those folders exist."""
    usual = ("runs", "logs", "jobs", os.environ.get("CH_EXP_DIR"), "~/cube_harness_results")
    found = (os.path.realpath(os.path.expanduser(folder)) for folder in usual if folder)
    return list(dict.fromkeys(filter(os.path.isdir, found)))


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def is_within_any(path: str, folders: set[str]) -> bool:
    while path not in folders:
        if path == (path := os.path.dirname(path)):
            return False
    return True


def network_file_system(path: str) -> str:
    """The type of the path's file system, if other machines can write to it. Those report no changes from elsewhere."""
    try:
        with open("/proc/mounts", encoding="utf-8", errors="replace") as table:
            mounts = {fields[1].replace("\\040", " "): fields[2] for fields in map(str.split, table)}
    except OSError:
        return ""
    kind = mounts.get(max((point for point in mounts if is_within(path, point)), key=len, default=""), "")
    return kind if _NETWORK_FILE_SYSTEMS.match(kind) else ""
