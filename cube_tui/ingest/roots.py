"""The paths that were named, and the real ones that they lead to."""

import os
from collections.abc import Sequence

from cube_tui.ingest.walk import real_root
from cube_tui.model.host_paths import host_named
from cube_tui.settings.folders import is_within, is_within_any


class Roots:
    def __init__(self, named: Sequence[str]) -> None:
        self.links: dict[str, str] = {}  # those that a walk has met
        self.left: set[str] = set()  # the real paths that were read once, and are no longer named
        self._real_on_hosts: dict[str, tuple[str, ...]] = {}
        self._name(named)

    def _name(self, named: Sequence[str]) -> None:
        self.on_hosts = list(dict.fromkeys(filter(host_named, named)))  # all else here is of this machine alone
        self.named = {_absolute(path): path for path in named if path not in self.on_hosts}
        self._resolved = self._resolve()
        self.real = list(dict.fromkeys(map(real_root, self.named)))
        self._covered: dict[tuple[str, ...], tuple[str, ...]] = {}

    def change_to(self, named: Sequence[str]) -> None:
        self.left.update(self.all)
        self._name(named)
        self.left.difference_update(self.all)

    def _resolve(self) -> list[str]:
        return [os.path.realpath(path) for path in self.named]

    def follow_links(self) -> bool:
        """Returns whether a named path now leads elsewhere, as `latest` does when a new run begins."""
        if self._resolved == (resolved := self._resolve()):
            return False
        self._resolved, self.real = resolved, list(dict.fromkeys(map(real_root, self.named)))
        self.set_links({})
        return True

    def set_links(self, links: dict[str, str]) -> None:
        self.links, self._covered = links, {}

    def set_real_on_hosts(self, real: dict[str, tuple[str, ...]]) -> None:
        """What their hosts say that the paths there lead to."""
        if real != self._real_on_hosts:
            self._real_on_hosts, self._covered = real, {}

    @property
    def everywhere(self) -> tuple[str, ...]:
        return (*self.all, *(root for roots in self._real_on_hosts.values() for root in roots))

    @property
    def all(self) -> tuple[str, ...]:
        return self.covered_by(tuple(self.named))

    def covers(self, path: str) -> bool:
        return any(is_within(path, root) for root in self.all)

    def no_longer_covered(self, paths: Sequence[str]) -> set[str]:
        """Return those of the paths that lie below a root which has been removed, and below no present one."""
        if not self.left:
            return set()
        return {path for path in paths if is_within_any(path, self.left) and not self.covers(path)}

    def covered_by(self, paths: Sequence[str]) -> tuple[str, ...]:
        """The real paths below which their episodes lie."""
        key = tuple(paths)
        if key not in self._covered:
            roots = {root for path in paths for root in self._real(path)}
            while linked := {
                target
                for link, target in self.links.items()
                if not is_within_any(target, roots) and is_within_any(link, roots)
            }:
                roots |= linked
            self._covered[key] = tuple(sorted(roots))
        return self._covered[key]

    def _real(self, path: str) -> tuple[str, ...]:
        if path in self._real_on_hosts or host_named(path):
            return self._real_on_hosts.get(path) or (path,)
        return (real_root(_absolute(path)),)


def _absolute(path: str) -> str:
    """Not normalised: `link/..` is not the folder that holds the link."""
    return os.path.join(os.getcwd(), os.path.expanduser(path)) if not os.path.isabs(path) else path
