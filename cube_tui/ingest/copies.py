"""Files and folders that are another program's working copies, and so hold no episodes of their own."""

import os
import re

from cube_tui.formats.source import Source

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
_USUAL_ENDINGS = (".jsonl", ".json", ".eval", ".xml")


def why_a_copy(source: Source) -> str:
    folder, name = os.path.split(source.path)
    if source.is_folder:
        return "a folder of another program's copies" if name in SKIPPED_FOLDERS else ""
    if name.endswith(_USUAL_ENDINGS) and not name.startswith(".#"):
        return ""
    if _TEMPORARY.fullmatch(name):
        return "a temporary copy"
    backup = _BACKUP.fullmatch(name)
    return "a backup copy" if backup and source.stat(os.path.join(folder, backup[1])) else ""
