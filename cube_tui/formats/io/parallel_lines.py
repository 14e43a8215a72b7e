"""Share the lines of a large file among forked processes, which take a block each in turn.

This is no `ProcessPool`, since the work is a closure over the reader's state, which only a fork can inherit, and since
the processes last for one file.
"""

import contextlib
import io
import itertools
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple, NoReturn

from cube_tui.processes.forking import has_one_thread, usable_cores

BLOCK_BYTES = 2**20
MIN_PARALLEL_BYTES = 2**25
_MAX_PROCESSES = 3  # More would only wait for the parent, which takes in their results.


class LineBlock(NamedTuple):
    lines: list[bytes]
    offset: int
    lines_before: int


def map_blocks(descriptor: int, offset: int, lines: int, work: Callable[[LineBlock], bytes]) -> Iterator[bytes]:
    """Yield the result of `work` for each block, in order.

    It may stop at any block, and the caller then reads the rest itself.
    """
    cores = usable_cores()
    if cores < 2 or not has_one_thread():
        return
    processes = min(cores, _MAX_PROCESSES)
    children = []
    pipes = []
    try:
        for turn in range(processes):
            read_end, write_end = os.pipe()
            pipes.append(open(read_end, "rb"))  # noqa: SIM115
            with open(write_end, "wb") as pipe:
                child = os.fork()
                if child == 0:
                    blocks = itertools.islice(_blocks(descriptor, offset, lines), turn, None, processes)
                    _send_and_exit(map(work, blocks), pipe, pipes)
                children.append(child)
        for incoming in itertools.cycle(pipes):
            size = int.from_bytes(incoming.read(8), "little")
            result = incoming.read(size)
            if not size or len(result) < size:
                return
            yield result
    except OSError:  # There may be no room for another process.
        return
    finally:
        for incoming in pipes:
            incoming.close()
        for child in children:
            with contextlib.suppress(OSError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def _blocks(descriptor: int, offset: int, lines: int) -> Iterator[LineBlock]:
    """Yield only full blocks, so that all processes agree on them even while the file grows."""
    size = BLOCK_BYTES
    while size <= MIN_PARALLEL_BYTES:
        data = os.pread(descriptor, size, offset)
        if len(data) < size:
            return
        whole_lines = io.BytesIO(data).readlines()  # This is faster than counting the line breaks.
        partial_line = b"" if data.endswith(b"\n") else whole_lines.pop()
        if whole_lines:
            yield LineBlock(whole_lines, offset, lines)
            offset += size - len(partial_line)
            lines += len(whole_lines)
            size = BLOCK_BYTES
        else:
            size *= 2


def _send_and_exit(results: Iterator[bytes], pipe: IO[bytes], inherited: Iterable[IO[bytes]]) -> NoReturn:
    try:
        # With the reading ends closed here, a write fails once the parent has died, and does not block.
        for other in inherited:
            other.close()
        for result in results:
            pipe.write(len(result).to_bytes(8, "little") + result)
            pipe.flush()
    finally:
        os._exit(0)
