"""A message crosses a byte stream as a frame, which is its length and then its bytes."""

from typing import IO

from cube_tui.model.wire import WireError

MAX_BYTES = 2**31
LENGTH_BYTES = 4


def write_frame(stream: IO[bytes], data: bytes) -> None:
    stream.write(len(data).to_bytes(LENGTH_BYTES, "big"))
    stream.write(data)
    stream.flush()


def read_frame(stream: IO[bytes]) -> bytes | None:
    """Return the next message, or None once the other side has gone."""
    header = stream.read(LENGTH_BYTES)
    if len(header) < LENGTH_BYTES:
        return None
    size = int.from_bytes(header, "big")
    if size > MAX_BYTES:
        raise WireError(f"a message of {size:,} bytes is over the limit")
    data = stream.read(size)
    return data if len(data) == size else None
