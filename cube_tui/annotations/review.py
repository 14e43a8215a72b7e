"""This module keeps the annotations of a service's rows in step with the annotations file, and adds to that file."""

import math
import queue
import threading
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec import structs

from cube_tui.annotations.agreement import fill_agreement
from cube_tui.annotations.entries import Entry, RowSummary, nameless_file
from cube_tui.annotations.file import AnnotationsFile
from cube_tui.annotations.joining import AnnotationJoin, FingerprintResult
from cube_tui.annotations.lost import lost_annotations
from cube_tui.annotations.messages import (
    Agreement,
    Annotate,
    Annotated,
    Candidate,
    CheckAgreement,
    Fingerprints,
    TakeFingerprints,
)
from cube_tui.formats.layout import Layout
from cube_tui.model.episode import ScoringError
from cube_tui.model.row import UNREADABLE, Row, RowKey
from cube_tui.protocol.answers import Answer, Notice, Refused
from cube_tui.protocol.requests import Query, Sources
from cube_tui.query.queries import Queries
from cube_tui.store.row_hashes import reading_versions
from cube_tui.store.store import Store

_SLICE_SECONDS = 0.02  # A watching service works this long between two answers.
_RETRY_SECONDS = 15.0
_MAX_IN_A_ROUND = 2000
_MAX_NOTICES = 10
_UNDER_WAY = ("queued", "running", "paused")
Wanted = dict[RowKey, tuple[Candidate, int]]  # Each candidate has the edition of the reading that gave its row.


def _bare(row: Row) -> Row:
    """Return only what it takes to find the episode in its file, since a note is not for another machine."""
    return Row("", row.id, row.status, row.position, task=row.task, trial=row.trial, place=row.place)


def _may_be_the_same(seen: Row, latest: Row) -> bool:
    ends = {seen.ended, latest.ended} - {None}
    return len(ends) < 2 and RowSummary.of(seen).resembles(RowSummary.of(latest))


def _replaced(row: Row) -> Refused:
    return Refused(f"{row.id} has been written again, and is not the episode that it was")


class Review:
    """A review finds the episodes that annotations belong to, and writes new annotations.

    Episodes are read for their fingerprints in rounds, which a watching service runs on a thread.
    """

    def __init__(
        self,
        sources: Sources,
        store: Store,
        queries: Queries,
        layouts: Callable[[], tuple[Layout, ...]],
        ask_host: Callable[[TakeFingerprints], Answer],
    ) -> None:
        self._store = store
        self._queries = queries
        self._layouts = layouts
        self._watching = sources.watch
        self._ask_host = ask_host
        self._file = AnnotationsFile(sources.annotations)
        self._joining = AnnotationJoin(store, self._file)
        self._found: queue.SimpleQueue[dict[RowKey, FingerprintResult | None]] = queue.SimpleQueue()
        self._round: threading.Thread | None = None
        self._in_round: list[RowKey] = []
        self._is_behind = False
        self._failed: dict[RowKey, str] = {}
        self._retried_at = time.monotonic()
        self._file_notices: list[Notice] = []

    def update(self) -> bool:
        """Catch up with the file and the rows, and return whether more can be done at once.

        A service that watches does only a slice of the work. Any other does it all.
        """
        if not self._file.path:
            return False
        joining = self._joining
        joining.invalidate_names(self._file.refresh())
        if self._file.notices != self._file_notices:
            self._file_notices = self._file.notices
            self._store.note_change()
        self._take_findings()
        was_behind = self._is_behind
        self._is_behind = joining.catch_up(_SLICE_SECONDS if self._watching else math.inf)
        if was_behind and not self._is_behind:
            self._store.note_change()
        if joining.wanted and not self._watching:
            wanted, joining.wanted = joining.wanted, {}
            self._identify(wanted)
            return self.update()
        if joining.wanted and not self._round:
            self._in_round = list(joining.wanted)[:_MAX_IN_A_ROUND]
            wanted = {key: joining.wanted.pop(key) for key in self._in_round}
            self._round = threading.Thread(target=self._identify, args=(wanted,), daemon=True)
            self._round.start()
        return self._is_behind

    @property
    def undecided(self) -> int:
        """Return the number of episodes that may yet turn out to have annotations."""
        pending = {*self._joining.wanted, *self._in_round}
        unknown = sum(key not in self._joining.findings for key in pending)
        return unknown + 1 if self._is_behind else unknown

    def _take_findings(self) -> None:
        if self._round and not self._round.is_alive():
            self._round = None
            self._in_round = []
            self._store.note_change()
        findings: dict[RowKey, FingerprintResult | None] = {}
        if self._watching and time.monotonic() - self._retried_at > _RETRY_SECONDS:  # A host may be back.
            findings = dict.fromkeys(self._failed)
            self._retried_at = time.monotonic()
        while not self._found.empty():
            findings |= self._found.get()
        for key, finding in findings.items():
            self._joining.wanted.pop(key, None)  # It is wanted again if this does not settle it.
            self._failed.pop(key, None)
            if finding and finding.error:
                self._failed[key] = finding.error
        self._joining.take(findings)

    def fingerprints(self, request: TakeFingerprints) -> Fingerprints:
        """Take the fingerprints of some episodes of a recording on this machine."""
        from cube_tui.annotations.fingerprint import take_fingerprints

        return take_fingerprints(request, self._layouts())

    def _identify(self, wanted: Wanted) -> None:
        by_path: dict[str, list[tuple[Candidate, int]]] = {}
        for (path, _), one in wanted.items():
            by_path.setdefault(path, []).append(one)
        for some in by_path.values():
            most = _MAX_IN_A_ROUND if some[0][0].row.host else len(some)  # A message to a host has a limit.
            for start in range(0, len(some), most):
                self._found.put({**self._findings(some[start : start + most])})

    def _findings(self, wanted: list[tuple[Candidate, int]]) -> dict[RowKey, FingerprintResult]:
        """Take the fingerprints of some episodes of one recording, here or on its host."""
        first = wanted[0][0].row
        request = TakeFingerprints(first.path, tuple(structs.replace(one, row=_bare(one.row)) for one, _ in wanted))
        answer = self.fingerprints(request) if first.host is None else self._ask_host(request)
        if not isinstance(answer, Fingerprints):
            why = answer.why if isinstance(answer, Refused) else "its host gave no answer"
            answer = Fingerprints(errors={candidate.row.id: why for candidate, _ in wanted})
        return {
            one.row.key: FingerprintResult(
                edition,
                RowSummary.of(one.row),
                answer.found.get(one.row.id),
                one.sizes,
                answer.errors.get(one.row.id, ""),
                one.former_ids,
                answer.former.get(one.row.id, ()),
                one.row.id in answer.lines,
            )
            for one, edition in wanted
        }

    def annotate(self, request: Annotate) -> Callable[[], Answer] | Refused:
        """Check a request, and return the work of writing it, which can be done on another thread."""
        current = self._queries.unfrozen()
        row, latest = self._queries.row(request.key), current.row(request.key)
        if not self._file.path:
            return Refused("there is no file for annotations")
        if request.edit.fault:
            return Refused(request.edit.fault)
        if not (row and latest) or row.format == UNREADABLE:
            return Refused("that episode is no longer there")
        if latest.state(time.time()) in _UNDER_WAY or latest.stale:
            return Refused(f"{row.id} is still being written. It can be annotated once it has ended")
        if (RowSummary.of(row), row.ended) != (RowSummary.of(latest), latest.ended):
            return Refused(f"{row.id} has changed since the view was frozen")
        if request.seen and not _may_be_the_same(request.seen, latest):
            return _replaced(row)
        entries = [] if nameless_file(latest) else self._joining.entries.get(latest.key, [])
        moved = [entry for entry in entries if entry.id != latest.id]
        [edition] = reading_versions(current.frame, np.array([current.frame.find(request.key)]))
        return partial(self._write, latest, edition, request, moved)

    def _write(self, row: Row, edition: int, request: Annotate, moved: list[Entry]) -> Annotated | Refused:
        from cube_tui.annotations.git_attributes import let_git_merge

        try:
            finding = self._findings([(Candidate(row), edition)])[row.key]
            if finding.fingerprint is None:
                return Refused(f"{row.path}: {row.id}: {finding.error}")
            self._found.put({row.key: finding})
            if request.fingerprint and not request.fingerprint.matches(finding.fingerprint):
                return _replaced(row)
            before, after = self._file.add(row, finding.fingerprint, request.edit, moved)
        except ScoringError as error:
            return Refused(str(error))
        undo = Annotate(row.key, after.edit_to(before), fingerprint=finding.fingerprint)
        return Annotated(after.on(row), undo, let_git_merge(self._file.path))

    def agreement(self, request: CheckAgreement) -> Agreement:
        selection = self._queries.select(request.query)
        answer = self._queries.answer(Agreement, selection)
        fill_agreement(answer, selection, self._joining.entries, request.most)
        answer.file = self._file.path
        return answer

    def lost(self, roots: set[str]) -> list[Notice]:
        """Warn of annotations below these roots that find no episode. It is for when all has been read."""
        if not self._file.by_name or self.undecided or self._round or self._joining.wanted:
            return []
        return lost_annotations(self._file, self._joining.entries, roots, self._queries.select(Query()).runs.names)

    @property
    def notices(self) -> list[Notice]:
        failed = [(key, why) for key, why in self._failed.items() if self._queries.frame.find(key) is not None]
        return self._file.notices + [
            Notice("error", path, f"{name}: cannot tell whether it has annotations: {why}")
            for (path, name), why in failed[:_MAX_NOTICES]
        ]
