"""Read a `.json` log one sample at a time, since parsed whole it would take ten times its size."""

import re
from collections.abc import Iterator
from typing import IO, Any

from cube_tui.formats.io.decoding import Corrupt, UnknownFormat
from cube_tui.formats.io.json_stream import JsonStream, text_chunks
from cube_tui.formats.io.values import mapping

_TASK = re.compile(rb'"task"\s*:\s*"')
_LARGE_KEYS = {"samples": 1, "reductions": 3}  # Each has the depth at which its parts are small.


def is_json_log(head: bytes) -> bool:
    """Say whether a file starts like a `.json` log.

    Only an `eval` at the top counts: a call's arguments, or a manifest of logs, may hold one further down.
    """
    if b'"eval"' not in head or not _TASK.search(head):
        return False
    stream = JsonStream(iter([head.decode(errors="replace")]))
    try:
        for key in stream.members():
            if key == "eval":
                return stream.peek() == "{"
            stream.skip()
    except Corrupt:
        pass
    return False


class JsonLog:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.header: dict[str, Any] = {}
        self._has_samples = False
        self._read_header()
        logged = self._has_samples or self.header.keys() & {"status", "plan"}
        if not logged or not mapping(self.header, "eval").keys() >= {"task", "model"}:
            raise UnknownFormat

    def _read_header(self) -> None:
        stream = JsonStream(text_chunks(self._file))
        for key in stream.members():
            self._has_samples |= key == "samples"
            # Inspect writes all this before the samples. A file that was saved again may have another order.
            if key == "samples" and self.header.keys() >= {"eval", "status", "stats"}:
                return
            if key in _LARGE_KEYS:
                stream.skip(_LARGE_KEYS[key])
            else:
                self.header[key] = stream.take()

    def samples(self) -> Iterator[Any]:
        stream = JsonStream(text_chunks(self._file))
        for key in stream.members():
            if key != "samples":
                stream.skip(_LARGE_KEYS.get(key, 0))
            elif stream.peek() == "[":
                yield from (stream.take() for _ in stream.items())
            elif stream.take() is not None:
                raise Corrupt("samples must be a list")
        stream.finish()

    summaries = samples
