"""Reads whole transcripts into blocks of text, and searches blocks. Nothing that a file contains makes this raise."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from cube_tui.formats import registry
from cube_tui.formats.io.source import Source
from cube_tui.formats.layout import Layout
from cube_tui.model.episode import Episode
from cube_tui.search.call_blocks import call_findings, pack_calls
from cube_tui.search.displayed_text import searched_passages
from cube_tui.search.matching import TooSlow
from cube_tui.search.progress import names_of
from cube_tui.search.terms import SearchTerm, ToolUse
from cube_tui.search.text_blocks import BlockBuilder, BlockHits, BlockSearch, Excerpt, PackedText, excerpt_of
from cube_tui.search.transcript import marks_of, tool_uses
from cube_tui.store.arrays import Array
from cube_tui.store.values import column_text

QUICK_CHARACTERS = 2**23  # a larger block is searched only by a worker
# Files that are not begun by then are left. Mostly it is work that counts, or a busy machine would get small blocks.
_JOB_WORK_SECONDS, _JOB_SECONDS = 0.6, 3.0
_MOST_EPISODES, _MOST_NEEDS = 2000, 2000  # in a block


@dataclass
class ScanFiles:
    search_term: SearchTerm
    needs: dict[str, str]  # by path, in order: the other files that its rows were read from, as JSON
    layouts: tuple[Layout, ...]
    to_keep: bool


@dataclass
class ScanBlock:
    search_term: SearchTerm
    excerpt: Excerpt
    characters: int


@dataclass
class Scanned:
    """One block of a job's files."""

    first: str
    last: str
    names: Array
    findings: BlockHits
    characters: int
    needs: dict[str, int]
    parts: tuple[bytes, PackedText] | None  # to be kept: its calls and its text


@dataclass
class Ended:
    done: int = 0  # of the files
    errors: dict[str, str] = field(default_factory=dict)
    findings: BlockHits | None = None  # of a block
    refusal: str = ""


def is_quick(search_term: SearchTerm, characters: int) -> bool:
    return search_term.kind == "text" and characters < QUICK_CHARACTERS


def findings_in(
    text: PackedText, episodes: int, search_term: SearchTerm, block_is_kept: bool, spans: bytes = b""
) -> BlockHits:
    excerpt = excerpt_of(text.part, search_term)
    if excerpt is None:
        return BlockHits(np.zeros(episodes, np.uint8))
    return BlockSearch(excerpt, search_term, spans).findings(block_is_kept)


class _Batch:
    def __init__(self, job: ScanFiles) -> None:
        self._job, self._builder = job, BlockBuilder()
        self.paths: list[str] = []
        self._ids: list[str] = []
        self._calls: list[tuple[int, list[ToolUse]]] = []
        self._needs: dict[str, int] = {}
        self._to_keep = job.to_keep

    @property
    def is_full(self) -> bool:
        return self._builder.is_full or len(self.paths) >= _MOST_EPISODES or len(self._needs) >= _MOST_NEEDS

    def add(self, episode: Episode) -> None:
        calls, job = episode.calls, self._job
        summary = (
            (marks_of(episode, calls), tool_uses(calls)) if job.to_keep or job.search_term.kind == "calls" else (0, [])
        )
        texts, places = searched_passages(episode) if job.to_keep or job.search_term.kind != "calls" else ([], [])
        self._builder.add(texts, places)
        self._calls.append(summary)
        self.paths.append(episode.path)
        self._ids.append(column_text(episode.id))

    def note(self, source: Source) -> None:
        """A row's key does not change with a file that only its steps are read from."""
        self._to_keep &= not source.volatile
        if self._to_keep and len(source.stamps) > 1:
            known = dict(json.loads(self._job.needs[source.path] or "[]"))
            self._needs |= {path: source.stamps[path] for path in source.stamps.keys() - known.keys() - {source.path}}

    def finish(self) -> Scanned:
        search_term, characters = self._job.search_term, self._builder.characters
        text, calls = self._builder.build(self._to_keep), pack_calls(self._calls)
        if search_term.kind == "calls":
            findings = call_findings(calls)
        else:
            findings = findings_in(text, len(self.paths), search_term, self._to_keep and characters < QUICK_CHARACTERS)
        parts = (calls, text) if self._to_keep else None
        names = names_of(self.paths, self._ids)
        return Scanned(self.paths[0], self.paths[-1], names, findings, characters, self._needs, parts)


def _scan_files(job: ScanFiles) -> Iterator[Scanned | Ended]:
    batch, ended = _Batch(job), Ended()
    deadline, most_work = time.monotonic() + _JOB_SECONDS, time.process_time() + _JOB_WORK_SECONDS
    for path in job.needs:
        source = Source(path, full=True, layouts=job.layouts)
        source.wants_raw = False
        try:
            for episode in registry.read_episodes(source):
                # In a folder, an error means that some of its one episode is missing.
                if episode.steps_loaded and not (source.errors and source.is_folder):
                    batch.add(episode)
                if batch.is_full:
                    batch.note(source)
                    yield batch.finish()
                    batch = _Batch(job)
        except TooSlow:
            raise
        except Exception as error:
            source.errors.append(registry.cause_of(error))
        batch.note(source)
        ended.done += 1
        if source.errors:
            ended.errors[path] = str(source.errors[0])
        if time.monotonic() > deadline or time.process_time() > most_work:
            break
    if batch.paths:
        yield batch.finish()
    yield ended


def do(job: ScanFiles | ScanBlock) -> Iterator[Scanned | Ended]:
    """The last is an `Ended`."""
    try:
        if isinstance(job, ScanBlock):
            yield Ended(findings=BlockSearch(job.excerpt, job.search_term).findings(job.characters < QUICK_CHARACTERS))
        else:
            yield from _scan_files(job)
    except TooSlow as error:
        yield Ended(refusal=str(error))
