"""Our own folders."""

import os

from cube_tui.model.mounts import network_file_system as network_file_system


def _folder(kind: str) -> str:
    if home := os.environ.get("CUBE_TUI_HOME"):
        return os.path.realpath(os.path.join(os.path.expanduser(home), "cache" if kind == "cache" else ""))
    import platformdirs

    return os.path.realpath(str(getattr(platformdirs, f"user_{kind}_dir")("cube-tui")))


def runs_folder() -> str:
    return os.path.realpath(os.path.join(_folder("data"), "runs"))


def exports_folder() -> str:
    return os.path.join(_folder("data"), "exports")


def kept_scores_folder() -> str:
    """Not in the cache, which may be emptied at any time."""
    return os.path.join(_folder("data"), "scores")


def annotations_file(chosen: str = "") -> str:
    return os.path.realpath(os.path.expanduser(chosen) or os.path.join(_folder("data"), "annotations.jsonl"))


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
