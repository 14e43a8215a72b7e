"""What a format implements."""

from collections.abc import Collection, Iterable

from cube_tui.formats.io.source import Source
from cube_tui.model.episode import Episode


class Reader:
    """A format. Recognise files with `recognises`, or folders with `markers` and `owns`."""

    name = ""
    version = 1  # raise it when results change, to drop what is cached
    markers: frozenset[str] = frozenset()  # `owns` is asked about folders that hold one of these names

    def recognises(self, path: str, head: bytes) -> bool:
        return False

    def owns(self, folder: str, names: Collection[str]) -> bool:
        return False

    def read(self, source: Source) -> Iterable[Episode]:
        """The episodes; none for a file that is only a companion of others."""
        raise NotImplementedError
