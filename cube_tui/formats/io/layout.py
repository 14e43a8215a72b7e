"""A `Layout` is a loaded layout file. A `Source` carries the layouts, and `formats.layout` loads and applies them."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from cube_tui.formats.io.decoding import without_gz

_ENDING = re.compile(r"\.\w+(\.gz)?$", re.IGNORECASE)
ROOT = "$."
METADATA, METRICS = "metadata.", "metrics."


class Layout(NamedTuple):
    path: str
    name: str
    files: tuple[str, ...]  # If there are no patterns, the layout is tried on whatever no format knows.
    episodes: str
    # This has the paths of each field. The values of several paths are put together.
    fields: Mapping[str, tuple[str, ...]]
    scale: float | None = None  # This is `reward_max`, if it is written as a number.

    def matches(self, path: str) -> bool:
        """Return whether one of the `files` patterns matches the last parts of the path, or all of it if absolute."""
        spellings = {_lower_ending(path), _lower_ending(without_gz(path))}
        return any(_pattern_matches(pattern, spelling) for pattern in self.files for spelling in spellings)

    def matches_at_any_depth(self, path: str) -> bool:
        """Return whether a pattern would match the path if its `*` could stand for several folders."""
        patterns = (pattern if pattern.startswith("/") else f"*/{pattern}" for pattern in self.files if "/" in pattern)
        return any(fnmatchcase(without_gz(path), without_gz(pattern)) for pattern in patterns)


def _lower_ending(path: str) -> str:
    return _ENDING.sub(lambda ending: ending[0].lower(), path)


def _pattern_matches(pattern: str, path: str) -> bool:
    wanted = _lower_ending(pattern).split("/")
    return _parts_match(wanted if pattern.startswith("/") else ["**", *wanted], path.split("/"))


def _parts_match(wanted: list[str], parts: list[str]) -> bool:
    """Match part by part, so that `*` stays within one name. A part `**` stands for any number of folders."""
    ends = {len(parts)}  # These are the places up to which the path is still to be matched.
    for pattern in reversed(wanted):
        if pattern == "**":
            ends = set(range(max(ends) + 1))
        else:
            ends = {end - 1 for end in ends if end and fnmatchcase(parts[end - 1], pattern)}
        if not ends:
            return False
    return 0 in ends
