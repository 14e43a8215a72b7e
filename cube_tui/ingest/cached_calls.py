"""A trace is a reading before it is scored, with just the calls: enough to score it again under another rubric."""

from collections.abc import Iterator

from msgspec import Struct, structs

from cube_tui import zstd
from cube_tui.formats.io.source import current_stamp
from cube_tui.model import wire
from cube_tui.model.episode import Episode, Step
from cube_tui.model.file_result import FileResult

_WORTH_COMPRESSING = 2**12
_COMPRESSED = b"z"


class CachedCalls(Struct, array_like=True):
    reading: FileResult  # with no rows
    modified: float
    steps_read: bool
    packed_episodes: list[bytes]
    layouts: str = ""  # that it was read under

    def episodes(self) -> Iterator[Episode]:
        return (wire.decode(packed, Episode) for packed in self.packed_episodes)

    def is_unchanged(self) -> bool:
        reading = self.reading
        return all(current_stamp(path) == stamp for path, stamp in ((reading.path, reading.stamp), *reading.needs))


def calls_only(episode: Episode) -> Episode:
    """All that scoring needs."""
    if any(step.raw is not None or step.kind != "call" for step in episode.steps):
        calls = [Step(c.tool, c.args, c.turn, c.seconds, c.error, c.seen_in_turn) for c in episode.calls]
        return structs.replace(episode, steps=calls)
    return episode


def pack_calls(trace: CachedCalls) -> bytes:
    data = wire.encode(trace)
    return _COMPRESSED + zstd.compress(data, 1) if len(data) > _WORTH_COMPRESSING else data


def unpack_calls(data: bytes) -> CachedCalls:
    return wire.decode(zstd.decompress(data[1:]) if data.startswith(_COMPRESSED) else data, CachedCalls)
