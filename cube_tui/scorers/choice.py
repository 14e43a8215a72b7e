"""Tell whoever reads the files, here or on a host, which episodes the scorer is to be asked about."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from hashlib import blake2b

from msgspec import Struct

from cube_tui.model.paths import host_of, without_host
from cube_tui.model.row import RowKey


def _hash(path: str, episode_id: str) -> int:
    # The id may have been read back from the store, which replaces NUL characters in this way.
    name = path + "\0" + episode_id.replace("\0", "\ufffd")
    digest = blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def _hashes_by_host(keys: Iterable[RowKey]) -> dict[str, bytes]:
    hashes = defaultdict(list)
    for path, episode_id in keys:
        hashes[host_of(path)].append(_hash(without_host(path), episode_id))
    return {host: array("Q", sorted(numbers)).tobytes() for host, numbers in hashes.items()}


class EpisodeChoice(Struct, frozen=True):
    """A choice holds either some episodes or all but some. By default it holds every episode."""

    hashes: dict[str, bytes] = {}  # Each host has sorted hashes of eight bytes an episode. This machine is the host "".
    lists_the_chosen: bool = False

    @classmethod
    def only(cls, keys: Iterable[RowKey]) -> "EpisodeChoice":
        return cls(_hashes_by_host(keys), lists_the_chosen=True)

    @classmethod
    def all_but(cls, keys: Iterable[RowKey]) -> "EpisodeChoice":
        return cls(_hashes_by_host(keys))

    def for_host(self, host: str) -> "EpisodeChoice":
        """Return the choice as that host sees it, to which its files are local."""
        return EpisodeChoice({"": self.hashes.get(host, b"")}, self.lists_the_chosen)

    def includes(self, key: RowKey) -> bool:
        """Tell whether an episode on this machine is chosen."""
        hashes = memoryview(self.hashes.get("", b"")).cast("Q")
        wanted = _hash(*key)
        place = bisect_left(hashes, wanted)
        is_listed = place < len(hashes) and hashes[place] == wanted
        return is_listed == self.lists_the_chosen
