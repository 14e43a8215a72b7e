"""The roots are the real paths that the paths named by the user lead to."""

import os
from collections.abc import Sequence

from cube_tui.ingest.walk import real_root
from cube_tui.model.paths import host_named
from cube_tui.settings.folders import is_within, is_within_any


class Roots:
    def __init__(self, named: Sequence[str]) -> None:
        self.links: dict[str, str] = {}  # These are the links that a walk has met, with their targets.
        self.left: set[str] = set()  # These real paths were read once, and are no longer named.
        self._real_on_hosts: dict[str, tuple[str, ...]] = {}
        self._set_named(named)

    def _set_named(self, named: Sequence[str]) -> None:
        self.on_hosts = list(dict.fromkeys(filter(host_named, named)))  # The rest is of this machine alone.
        self.named = {_absolute(path): path for path in named if path not in self.on_hosts}
        self._resolved = self._resolve()
        self.real = list(dict.fromkeys(map(real_root, self.named)))
        self._covered: dict[tuple[str, ...], tuple[str, ...]] = {}

    def change_to(self, named: Sequence[str]) -> None:
        self.left.update(self.all)
        self._set_named(named)
        self.left.difference_update(self.all)

    def _resolve(self) -> list[str]:
        return [os.path.realpath(path) for path in self.named]

    def follow_links(self) -> bool:
        """Resolve the named paths again. Return whether one leads elsewhere, as `latest` does when a new run begins."""
        resolved = self._resolve()
        if resolved == self._resolved:
            return False
        self._resolved = resolved
        self.real = list(dict.fromkeys(map(real_root, self.named)))
        self.set_links({})
        return True

    def set_links(self, links: dict[str, str]) -> None:
        self.links = links
        self._covered = {}

    def set_real_on_hosts(self, real: dict[str, tuple[str, ...]]) -> None:
        """Record where the hosts say that the paths on them lead."""
        if real != self._real_on_hosts:
            self._real_on_hosts = real
            self._covered = {}

    @property
    def everywhere(self) -> tuple[str, ...]:
        """Return the roots on this machine and on the hosts."""
        return (*self.all, *(root for roots in self._real_on_hosts.values() for root in roots))

    @property
    def all(self) -> tuple[str, ...]:
        """Return the roots on this machine, with the targets of the links below them."""
        return self.covered_by(tuple(self.named))

    def covers(self, path: str) -> bool:
        return any(is_within(path, root) for root in self.all)

    def no_longer_covered(self, paths: Sequence[str]) -> set[str]:
        """Return those of the paths that lie below a root which has been removed, and below no present one."""
        if not self.left:
            return set()
        return {path for path in paths if is_within_any(path, self.left) and not self.covers(path)}

    def covered_by(self, paths: Sequence[str]) -> tuple[str, ...]:
        """Return the real paths below which the episodes of these paths lie, with the targets of links among them."""
        key = tuple(paths)
        if key not in self._covered:
            roots = {root for path in paths for root in self._real(path)}
            while targets := self._link_targets_outside(roots):
                roots |= targets
            self._covered[key] = tuple(sorted(roots))
        return self._covered[key]

    def _link_targets_outside(self, roots: set[str]) -> set[str]:
        return {to for link, to in self.links.items() if not is_within_any(to, roots) and is_within_any(link, roots)}

    def _real(self, path: str) -> tuple[str, ...]:
        if path in self._real_on_hosts or host_named(path):
            return self._real_on_hosts.get(path) or (path,)
        return (real_root(_absolute(path)),)


def _absolute(path: str) -> str:
    """Make the path absolute without normalising it, since `link/..` is not the folder that holds the link."""
    return os.path.join(os.getcwd(), os.path.expanduser(path)) if not os.path.isabs(path) else path
