"""Layout files, which say where things lie in a harness's own JSON. This part is all that every start pays for."""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

ROOT = "$."
METADATA, METRICS = "metadata.", "metrics."


class Layout(NamedTuple):
    path: str
    name: str
    files: tuple[str, ...]  # with none, it is tried on whatever no format knows
    episodes: str
    fields: Mapping[str, tuple[str, ...]]  # the paths of each. Where there are several, their values are put together
    scale: float | None = None  # a `reward_max` that is written as a number

    def names(self, path: str) -> bool:
        """A pattern with slashes is matched against the path's last parts."""
        return any(
            fnmatchcase(name, pattern if pattern.startswith("/") else f"*/{pattern}" if "/" in pattern else pattern)
            for pattern in self.files
            for whole in (path, path.removesuffix(".gz"))
            for name in [whole if "/" in pattern else os.path.basename(whole)]
        )
