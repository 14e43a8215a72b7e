"""Which paths a list of episodes covers."""

import os
from collections.abc import Mapping

from cube_tui.live.query import Test
from cube_tui.settings.folders import is_within


class Scope:
    def __init__(self, title: str, paths: list[str], only: Test | None = None, filters: str = "") -> None:
        self.title, self.paths, self.only = title, list(paths), only
        self.filters = filters  # those of the list that this one was opened from

    def follow(self, old: str, new: str) -> None:
        """A rerun takes the place of the run that it repeats."""
        if old in self.paths:
            self.paths[self.paths.index(old)] = new
        elif not self.covers(new):
            self.paths.append(new)

    def covers(self, path: str) -> bool:
        return any(is_within(path, root) for root in self.paths)

    def tests(self, links: Mapping[str, str]) -> list[Test]:
        roots = set(self.paths)
        while (
            linked := {target for link, target in links.items() if any(is_within(link, root) for root in roots)} - roots
        ):
            roots |= linked
        folders = tuple(os.path.join(root, "") for root in roots if not os.path.isfile(root))
        return [lambda row: row.path.startswith(folders) or row.path in roots, *([self.only] if self.only else [])]
