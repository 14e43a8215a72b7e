"""Some files and folders are working copies or exports, and so hold no episodes of their own."""

import os
import re

from cube_tui.formats.io.source import Source
from cube_tui.model.episode import SCORE_EXPORT
from cube_tui.settings.folders import is_within

SKIPPED_FOLDERS = frozenset(
    {".git", ".ipynb_checkpoints", ".rsync-partial", ".~tmp~", ".snapshot", ".buffer", ".stversions"}
)
_TEMPORARY = re.compile(
    r"""
      \..+\..+\.(?!ndjson)[A-Za-z0-9]{6}               # rsync
    | .+\.(tmp|temp|part|partial|crdownload|filepart|kate-swp)([.-]?[0-9a-f]+)?
    | \..+\.sw[a-p] | \#.+\# | \.\#.+                  # editors
    | \.nfs[0-9a-f]+ | \.fuse_hidden[0-9a-f]+          # deleted, but still open
    | \.goutputstream-.+ | .+___jb_(tmp|old)___
    """,
    re.VERBOSE | re.DOTALL,
)
_BACKUP = re.compile(r"(.+?)(~|\.~\d+~|\.bak|\.orig)", re.DOTALL)
_EXPORTED_FROM = re.compile(r"<system-out>path: ([^<\n]+)")
USUAL_ENDINGS = (".jsonl", ".json", ".eval", ".xml")


def why_a_copy(source: Source) -> str:
    """Return what kind of copy the source is, or an empty string if it is none."""
    folder, name = os.path.split(source.path)
    if source.is_folder:
        return "a folder of another program's copies" if name in SKIPPED_FOLDERS else ""
    if name.endswith(USUAL_ENDINGS) and not name.startswith(".#"):
        return "an export of the results beside it" if name.endswith(".xml") and _exports_neighbours(source) else ""
    if _TEMPORARY.fullmatch(name):
        return "a temporary copy"
    backup = _BACKUP.fullmatch(name)
    return "a backup copy" if backup and source.stat(os.path.join(folder, backup[1])) else ""


def _exports_neighbours(source: Source) -> bool:
    """Return whether `score --junit` wrote the file from a recording in its folder, which a walk finds too."""
    head = source.head().decode(errors="replace")
    found = _EXPORTED_FROM.search(head)
    if f'<testsuite name="{SCORE_EXPORT}"' not in head or not found:
        return False
    from html import unescape

    recording = unescape(found[1])
    return is_within(recording, os.path.dirname(source.path)) and source.stat(recording) is not None
