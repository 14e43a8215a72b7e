"""Shares the lines of a large file out among forked processes, a block each in turn."""

import contextlib
import io
import itertools
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple, NoReturn

from cube_tui.processes.forking import has_one_thread

BLOCK_BYTES = 2**20
WORTH_SHARING_BYTES = 2**25
_MOST_PROCESSES = 3  # more would wait for the one that takes in their results


class Block(NamedTuple):
    lines: list[bytes]
    offset: int
    lines_before: int


def shared_out(descriptor: int, offset: int, lines: int, work: Callable[[Block], bytes]) -> Iterator[bytes]:
    """What `work` makes of each block, in order. It may stop at any block, and the caller then reads on by itself."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    if cores < 2 or not has_one_thread():
        return
    processes, children, pipes = min(cores, _MOST_PROCESSES), [], []
    try:
        for turn in range(processes):
            ours, theirs = os.pipe()
            pipes.append(open(ours, "rb"))  # noqa: SIM115
            with open(theirs, "wb") as pipe:
                if not (child := os.fork()):
                    blocks = itertools.islice(_blocks(descriptor, offset, lines), turn, None, processes)
                    _send(map(work, blocks), pipe, pipes)
                children.append(child)
        for incoming in itertools.cycle(pipes):
            size = int.from_bytes(incoming.read(8), "little")
            if not size or len(result := incoming.read(size)) < size:
                return
            yield result
    except OSError:  # such as no room for another process
        return
    finally:
        for incoming in pipes:
            incoming.close()
        for child in children:
            with contextlib.suppress(OSError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def _blocks(descriptor: int, offset: int, lines: int) -> Iterator[Block]:
    """Up to the first that is not full, so that all processes agree on them even while the file grows."""
    size = BLOCK_BYTES
    while size <= WORTH_SHARING_BYTES and len(data := os.pread(descriptor, size, offset)) == size:
        whole = io.BytesIO(data).readlines()  # faster than counting the line breaks
        cut = b"" if data.endswith(b"\n") else whole.pop()
        if whole:
            yield Block(whole, offset, lines)
        offset, lines, size = offset + size - len(cut), lines + len(whole), BLOCK_BYTES if whole else 2 * size


def _send(results: Iterator[bytes], pipe: IO[bytes], inherited: Iterable[IO[bytes]]) -> NoReturn:
    try:
        for other in inherited:  # so that it gets no answer but an error, once its parent has died
            other.close()
        for result in results:
            pipe.write(len(result).to_bytes(8, "little") + result)
            pipe.flush()
    finally:
        os._exit(0)
