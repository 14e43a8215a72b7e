"""The formats that are known, and reading a path with the right one."""

import functools
import os
import sys
from collections import Counter
from collections.abc import Collection, Iterator

from cube_tui.formats.atif import AtifReader
from cube_tui.formats.capability import CapabilityReader
from cube_tui.formats.cube_harness.reader import CubeHarnessReader
from cube_tui.formats.decoding import Corrupt, UnknownFormat, near_miss
from cube_tui.formats.harbor import HarborReader
from cube_tui.formats.inspect.reader import InspectReader
from cube_tui.formats.journal.reader import JournalReader
from cube_tui.formats.junit import JunitReader
from cube_tui.formats.loopsmith import LoopsmithReader
from cube_tui.formats.procedure import ProcedureReader
from cube_tui.formats.reader import Reader
from cube_tui.formats.source import Source
from cube_tui.model.episode import Episode, ScoringError
from cube_tui.text import suggestion

ENTRY_POINT_GROUP = "cube_tui.formats"
BUILT_IN = (
    ProcedureReader,
    JournalReader,
    CubeHarnessReader,
    InspectReader,
    AtifReader,
    HarborReader,
    CapabilityReader,
    JunitReader,
    LoopsmithReader,
)


def _any_plugin_installed() -> bool:
    """A look at the entry-point files costs far less than importing `importlib.metadata` in every worker."""
    for folder in filter(os.path.isdir, sys.path):
        try:
            for name in os.listdir(folder):
                path = os.path.join(folder, name, "entry_points.txt")
                if name.endswith("-info") and os.path.isfile(path):
                    with open(path, "rb") as file:
                        if ENTRY_POINT_GROUP.encode() in file.read():
                            return True
        except OSError:
            return True
    return False


@functools.cache
def installed() -> tuple[list[Reader], list[str]]:
    """The readers, and a message for each plug-in that failed to load."""
    readers: list[Reader] = [reader() for reader in BUILT_IN]
    failures = []
    if _any_plugin_installed():
        from importlib import metadata

        for entry in metadata.entry_points(group=ENTRY_POINT_GROUP):
            try:
                reader = entry.load()()
                reader.name = reader.name or entry.name
                readers.append(reader)
            except Exception as error:
                failures.append(f"the format plug-in {entry.name} did not load: {type(error).__name__}: {error}")
    return readers, failures


@functools.cache
def markers() -> frozenset[str]:
    return frozenset().union(*(reader.markers for reader in installed()[0]))


def owner(folder: str, names: Collection[str]) -> Reader | None:
    """The reader for which this folder is one recording."""
    for reader in installed()[0]:
        try:
            if not reader.markers.isdisjoint(names) and reader.owns(folder, names):
                return reader
        except Exception:  # its files are then read one by one, which reports what is wrong with them
            continue
    return None


def recording_of(path: str) -> str:
    """The folder that a named file is a part of, such as a trajectory's trial; else the path itself."""
    folder = path
    for _ in range(4):
        folder = os.path.dirname(folder)
        present = [name for name in markers() if os.path.exists(os.path.join(folder, name))]
        if present and owner(folder, os.listdir(folder)):
            return folder
    return path


def reader_for(source: Source) -> Reader:
    if os.path.isdir(source.path):
        reader = owner(source.path, source.names(source.path))
        if reader is None:
            raise UnknownFormat
        return reader
    head = source.head()
    for reader in installed()[0]:
        if reader.recognises(source.path, head):
            return reader
    text = head.strip()
    if not text:
        raise UnknownFormat(half_written=True, why="it is empty")
    if why := near_miss(source.path, head):
        raise UnknownFormat(why=why)
    raise UnknownFormat(half_written=text[:1] in b"{<" and text[:1] + text[-1:] not in (b"{}", b"<>"))


def episodes_in(source: Source, reader: Reader) -> Iterator[Episode]:
    seen: Counter[str] = Counter()
    for episode in reader.read(source):
        seen[episode.id] += 1
        if seen[episode.id] > 1:
            episode.id += f"#{seen[episode.id]}"
        episode.path, episode.format = source.path, episode.format or reader.name
        episode.run = episode.run or source.path
        if episode.call_count is None and episode.steps_loaded and not episode.calls_gap:
            episode.call_count = len(episode.calls)
        yield episode


def cause_of(error: Exception) -> str:
    if isinstance(error, Corrupt):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror + (f" ({os.path.basename(error.filename)})" if isinstance(error.filename, str) else "")
    if isinstance(error, RecursionError):
        return "is nested too deeply"
    return f"has a shape that its reader does not expect ({type(error).__name__}: {error})"


def load_episode(path: str, episode_id: str) -> Episode:
    """One episode with all its steps."""
    source = Source(path, full=True, only=episode_id)
    others = []
    try:
        for episode in episodes_in(source, reader_for(source)):
            if episode.id == episode_id:
                if episode.steps_loaded:
                    return episode
                break
            others.append(episode.id)
    except Exception as error:
        raise ScoringError(f"{path}: {cause_of(error)}") from error
    cause = source.errors[0] if source.errors else f"holds no episode {episode_id}{suggestion(episode_id, others)}"
    raise ScoringError(f"{path}: {cause}")
