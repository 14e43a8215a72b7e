"""Does the work of searches: first in the stored text, then in the files that it lacks, which it gains on the way."""

import queue
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import wait
from typing import Any

import numpy as np

from cube_tui.formats.layout import Layout
from cube_tui.ingest.scoring_config import ScoringConfig
from cube_tui.model.host_paths import without_host
from cube_tui.protocol.answers import Answer, Refused
from cube_tui.search import worker as scanning
from cube_tui.search.messages import SearchedFiles, SearchFiles
from cube_tui.search.pool import SearchPool
from cube_tui.search.progress import OUT_OF_REACH, FileHits, Search, Searches
from cube_tui.search.tasks import MAX_ROWS_TO_DIVIDE, SearchTask, next_task
from cube_tui.search.text_blocks import BlockSearch, Excerpt
from cube_tui.search.text_index import TextBlock, TextIndex
from cube_tui.search.text_store import TextStore
from cube_tui.search.worker import Ended, ScanBlock, ScanFiles, Scanned, findings_in, is_quick
from cube_tui.store.row_hashes import hosts_of

AskHost = Callable[[str, SearchFiles, Callable[[Any], None]], None]
_SLICE_SECONDS = 0.012  # between answers
_NEWS_SECONDS, _BACKGROUND_NEWS_SECONDS = 0.2, 5.0
_ABANDONED_SECONDS = 10.0
_POLL_SECONDS = 0.1  # of another host
_WORTH_WORKERS = 100  # episodes


@dataclass(eq=False)
class _InBlock:
    search: Search
    block: TextBlock


def _no_hosts(host: str, _: SearchFiles, done: Callable[[Any], None]) -> None:
    done(Refused(f"{host} is not connected"))


class SearchCoordinator:
    def __init__(self, store: TextStore, workers: int, watching: bool, ask_host: AskHost = _no_hosts) -> None:
        """With no workers, it starts no process."""
        self.searches, self.index, self._watching = Searches(), TextIndex(store), watching
        self.ask_host = ask_host
        self.progress: Callable[[int, int], None] | None = None  # of `finish`
        self._layouts: tuple[Layout, ...] = ()
        self._scanners: SearchPool[SearchTask | _InBlock] = SearchPool(workers, may_fork=not watching)
        self._abroad: dict[str, SearchTask] = {}  # by host
        self._next_poll: dict[str, float] = {}
        self._from_abroad: queue.SimpleQueue[tuple[str, Answer]] = queue.SimpleQueue()
        self._suspects: set[str] = set()  # a worker died with them, so each is read again, alone
        self._told_at = 0.0

    def close(self) -> None:
        self._scanners.close()
        self.index.close()

    def read_under(self, scoring_config: ScoringConfig) -> None:
        self._layouts = scoring_config.layouts
        self.searches.read_under(scoring_config.layout_key)

    def shrink(self) -> None:
        self._scanners.shrink()

    @property
    def connections(self) -> list[Any]:
        return self._scanners.connections

    def _wanted(self) -> list[Search]:
        """The latest first."""
        since = time.monotonic() - _ABANDONED_SECONDS if self._watching else -1.0
        return [one for one in reversed(self.searches.asked.values()) if one.asked_at > since and not one.is_done]

    def turn(self, in_background: bool = False) -> bool:
        """Does a little. Returns whether it has more at hand."""
        for task, message in self._scanners.arrivals(Ended):
            self._take(task, message)
        while not self._from_abroad.empty():
            self._take_from_host(*self._from_abroad.get())
        wanted, deadline = self._wanted(), time.monotonic() + _SLICE_SECONDS
        if in_background and not wanted and not self.searches.background.is_done:
            wanted = [self.searches.background]
        has_more = False
        for search in wanted:
            if has_more := any(time.monotonic() > deadline for _ in self._advance(search)):
                break
        self._tell()
        return has_more

    def finish(self, progress: Callable[[int, int], None] | None = None) -> bool:
        """Returns when every search is done, with whether any had work to do."""
        had_work, most, progress = bool(self._wanted()), 0, progress or self.progress
        while (wanted := self._wanted()) or self._scanners.tasks:
            if progress and self._scanners.tasks:
                due = sum(int(np.count_nonzero(search.hits.pending)) for search in wanted)
                most = max(most, due)
                progress(most - due, most)
            if not self.turn() and (self.connections or self._abroad or self._next_poll):
                wait(self.connections, _POLL_SECONDS / 4 if self._abroad or self._next_poll else 1.0)
        if progress and most:
            progress(most, most)
        self.searches.change += had_work
        return had_work

    def _tell(self) -> None:
        now, searches = time.monotonic(), self.searches
        news = [one for one in (*searches.asked.values(), searches.background) if one.has_news]
        pause = _BACKGROUND_NEWS_SECONDS if news == [searches.background] else _NEWS_SECONDS
        if news and (now - self._told_at > pause or any(one.is_done for one in news)):
            self._told_at = now
            searches.change += 1
            for search in news:
                search.has_news = False

    def _has_a_place(self, search: Search) -> bool:
        return len(self._scanners.tasks) < (1 if search is self.searches.background else self._scanners.size)

    def _advance(self, search: Search) -> Iterator[None]:
        """Yields after each bit of work, and ends when it has to wait."""
        if not search.has_begun:
            search.has_begun = True
            self.index.refresh()
            search.blocks_seen = len(self.index.blocks)  # No pass over the index is under way.
        blocks, hits = self.index.blocks, search.hits
        while not search.refusal:
            bounds = hits.lookup_bounds()
            while search.blocks_seen < len(blocks) and not search.refusal:
                block = blocks[search.blocks_seen]
                is_of_use = bounds.may_overlap(block.listed.first, block.listed.last)
                if is_of_use and not self._look_in(block, search):
                    return
                search.blocks_seen += 1
                if is_of_use:
                    yield
            hits.end_lookup()
            if any(isinstance(task, _InBlock) and task.search is search for task in self._scanners.tasks):
                return
            for host in filter(None, hosts_of(hits.frame, hits.to_read)):
                self._send_abroad(search, host)
            while not search.refusal and self._read_files(search):
                yield
            if not hits.begin_lookup():
                return
            search.blocks_seen = 0

    def _look_in(self, block: TextBlock, search: Search) -> bool:
        """False if that has to wait for a worker."""
        index, search_term = self.index, search.search_term
        if block.is_lost or (block.names is None and not index.is_sound(block)):
            return True
        rows, slots = block.rows_in(search.hits)
        if len(rows):
            index.in_use.add(block.listed.id)
        if not search.hits.any_pending(rows) or not index.is_sound(block):
            return True
        quick = search_term.kind == "calls" or is_quick(search_term, block.listed.characters)
        if not quick and self._scanners.size and not self._has_a_place(search):
            return False
        findings = index.read(block, search_term)
        if isinstance(findings, Excerpt):
            if not quick:
                job = ScanBlock(search_term, findings, block.listed.characters)
                self._start(job, _InBlock(search, block), here=not self._scanners.size)
                return True
            findings = BlockSearch(findings, search_term).findings(block_is_kept=True)
        if findings is not None:
            search.hits.set_result(block.result(findings), rows, slots)
            search.has_news = True
        return True

    def _start(self, job: ScanFiles | ScanBlock, task: SearchTask | _InBlock, here: bool) -> None:
        if here:
            for message in scanning.do(job):
                self._take(task, message)
        else:
            self._scanners.submit(job, task)

    def _read_files(self, search: Search) -> bool:
        """Hands some out, if it can."""
        size = self._scanners.size
        if size and not self._has_a_place(search):
            return False
        tasks = self._scanners.tasks
        here = not size or not (self._watching or tasks or np.count_nonzero(search.hits.to_read) > _WORTH_WORKERS)
        busy = {path for task in tasks if isinstance(task, SearchTask) for path in task.paths}
        ways = MAX_ROWS_TO_DIVIDE if self._suspects else 1 if here else size - len(tasks)
        if (share := next_task(search, "", busy, ways)) is None:
            return False
        to_keep = share.is_settled and self.index.store.has_room
        self._start(ScanFiles(search.search_term, share.dependencies, self._layouts, to_keep), share, here)
        return True

    def _take(self, task: SearchTask | _InBlock, message: Scanned | Ended | None) -> None:
        search = task.search
        if isinstance(message, Ended) and message.refusal:
            search.refusal, search.has_news = message.refusal, True
        elif isinstance(task, _InBlock):
            if isinstance(message, Ended) and message.findings:
                search.add_result(task.block.result(message.findings), only_if_current=True)
        elif isinstance(message, Scanned):
            self._take_block(task, message)
        elif message is None and (len(task.paths) > 1 or task.paths[0] not in self._suspects):
            self._suspects.update(task.paths)
        else:
            death = {task.paths[0]: "the process that searched it died, perhaps for lack of memory"}
            why = {path: message.errors.get(path, "") for path in task.paths[: message.done]} if message else death
            self._suspects -= why.keys()
            for result in task.failures(why):
                search.add_result(result)
            task.end()

    def _take_block(self, share: SearchTask, scanned: Scanned) -> None:
        keys, findings, search_term = share.keys_of(scanned.names), scanned.findings, share.search.search_term
        block = self.index.add(scanned, keys)
        if block is None and scanned.parts and not findings.detail and findings.counts.any():
            findings = findings_in(scanned.parts[1], len(keys), search_term, block_is_kept=False, spans=findings.spans)
        unkept = FileHits(scanned.first, scanned.last, scanned.names, keys, findings.counts, findings.detail)
        share.search.add_result(block.result(findings) if block else unkept)

    def _send_abroad(self, search: Search, host: str) -> None:
        if host in self._abroad or time.monotonic() < self._next_poll.get(host, 0):
            return
        if (share := next_task(search, host, (), 1)) is not None:
            self._abroad[host] = share
            self._next_poll.pop(host, None)
            request = SearchFiles(search.search_term, tuple(map(without_host, share.paths)))
            self.ask_host(host, request, partial(self._arrived, host))

    def _arrived(self, host: str, answer: Answer) -> None:
        self._from_abroad.put((host, answer))

    def _take_from_host(self, host: str, answer: Answer) -> None:
        share = self._abroad.pop(host)
        search = share.search
        if isinstance(answer, SearchedFiles):
            done = {f"{host}:{path}": episodes for path, episodes in answer.done.items()}
            why = dict.fromkeys(done, "") | {f"{host}:{path}": cause for path, cause in answer.failed.items()}
            for result in (share.result_from(done), *share.failures(why)) if done else ():
                search.add_result(result)
            if len(done) < len(share.paths):
                self._next_poll[host] = time.monotonic() + _POLL_SECONDS
            else:
                share.end()
        elif isinstance(answer, Refused) and answer.bad_query:
            search.refusal, search.has_news = answer.why, True
        else:
            cause = getattr(answer, "why", f"{host} cannot search")
            for result in share.failures(dict.fromkeys(share.paths, cause), OUT_OF_REACH):
                search.add_result(result)
