"""Which episodes a list covers."""

import os

from cube_tui.protocol.requests import Match
from cube_tui.settings.folders import is_within


class Scope:
    def __init__(
        self,
        title: str,
        paths: list[str],
        matches: tuple[Match, ...] = (),
        filters: tuple[str, ...] = (),
        filter_text: str = "",
    ) -> None:
        """The filters are those of the list that this one was opened from, and the text is how it showed them."""
        self.title, self.paths, self.matches = title, list(paths), matches
        self.filters, self.filter_text = filters, filter_text

    def follow(self, old: str, new: str) -> None:
        """A rerun takes the place of the run that it repeats."""
        if old in self.paths:
            self.paths[self.paths.index(old)] = new
        elif not self.covers(new):
            self.paths.append(new)

    def covers(self, path: str) -> bool:
        return any(is_within(path, root) or is_within(path, os.path.realpath(root)) for root in self.paths)
