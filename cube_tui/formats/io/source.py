"""The only way that a format touches the disk."""

import contextlib
import os
import stat
import time
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import IO, Any

from cube_tui.formats.io.decoding import MOST_BYTES, Corrupt, parse_json, to_utf8, too_large
from cube_tui.formats.io.layout import Layout
from cube_tui.formats.io.listings import SEPARATOR, listing_stamp
from cube_tui.model.row import Row
from cube_tui.model.run import RunRecord
from cube_tui.model.suite import SuiteRun

HEAD_BYTES = 2**16
_READ_WHOLE_BYTES = 2**18
_HUGE_BYTES = 2**27
MISSING = 0
_STAMPED = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")


def stamp_of(status: os.stat_result) -> int:
    """Changes whenever the file does. The change time catches a rewrite that keeps size and mtime."""
    return hash(_STAMPED(status))


def stamps_of(statuses: Iterable[os.stat_result]) -> Iterator[int]:
    return map(hash, map(_STAMPED, statuses))


def current_stamp(path: str) -> int:
    if SEPARATOR in path:
        return listing_stamp(path)
    try:
        return stamp_of(os.stat(path))
    except (OSError, ValueError):
        return MISSING


class Source:
    """A file or folder being read. It remembers each path consulted, so a change to any of them is noticed."""

    def __init__(
        self, path: str, *, full: bool = False, only: str | None = None, layouts: tuple[Layout, ...] = ()
    ) -> None:
        self.path = path
        self.full = full  # whether steps are wanted
        self.wants_raw = True  # whether those steps should also have the records that they were made from
        self.only = only  # the id of the one episode that is wanted
        self.stamps: dict[str, int] = {}
        self.parts: list[str] = []  # other files that belong to these episodes, and so are none themselves
        self.runs: list[RunRecord] = []
        self.errors: list[str] = []
        self.notes: list[str] = []
        self.suite: SuiteRun | None = None
        self.volatile = False  # the result may change with no file changing: it is read again soon, and never stored
        self.modified = 0.0
        self.bookmarks: dict[str, Any] | None = None  # where `fold_lines` stopped, if the caller follows the file
        self.resumed = False  # whether it went on from one, and so took the start of the file on trust
        self.layouts = layouts
        self.counts_calls = False  # whether a listing without steps should still count them, if it can
        self.needs_calls = False  # a rubric or a filter will probably ask for them, if a listing leaves them out
        self.may_fork = False
        self.size = 0  # of the file, once its head has been read
        self.known: Row | None = None  # the row of the one episode that is wanted
        self.place: tuple[int, int, int] | None = None  # for the row of the episode that was given last
        self.checked = False  # the types of that episode's fields are known to be right
        self.takes_appends = False  # the caller keeps the episodes that it was given, and needs only the new ones
        self.goes_by_appends = False  # the next read may give only those
        self.appended = False  # this read did
        self.replaced: set[str] = set()  # the ids of those among them that an earlier read gave too
        self.format = ""  # of the reader that has taken it
        self.memo: dict[str, Any] = {}  # what was worked out from the file, for the next reader that is asked
        self.shapes_barred = False  # no further reader may claim it by its structure
        self._head: bytes | None = None
        self._data: bytes | None = None
        self._is_folder: bool | None = None

    @property
    def is_folder(self) -> bool:
        if self._is_folder is None:
            self._is_folder = os.path.isdir(self.path)
        return self._is_folder

    @property
    def is_huge(self) -> bool:
        return self.size >= _HUGE_BYTES

    @property
    def wants_call_counts(self) -> bool:
        """Return whether a listing should count calls. A huge file's are counted only when something needs them."""
        return self.counts_calls or not self.is_huge

    def take_status(self, status: os.stat_result) -> None:
        """From a caller that has just looked the path up, which spares doing it again."""
        self.stamps[self.path], self._is_folder = stamp_of(status), stat.S_ISDIR(status.st_mode)

    def forget_findings(self) -> None:
        """Before it is read afresh. What was consulted stays on record."""
        self.parts, self.runs, self.errors, self.notes, self.suite = [], [], [], [], None
        if self.bookmarks:
            self.bookmarks.clear()
        self.resumed = self.goes_by_appends = self.appended = False
        self.place, self.checked, self.replaced = None, False, set()

    def _note(self, path: str, status: os.stat_result) -> None:
        self.stamps.setdefault(path, stamp_of(status))
        self.modified = max(self.modified, status.st_mtime)
        # A second write within one tick of the file system's clock would leave the stamp as it is.
        tick = 0.02 if status.st_ctime_ns % 10**9 else 2.0
        self.volatile |= abs(time.time() - status.st_ctime) < tick

    def stat(self, path: str) -> os.stat_result | None:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            self.stamps.setdefault(path, MISSING)
            return None
        self._note(path, status)
        return status

    def names(self, folder: str) -> list[str]:
        status = self.stat(folder)
        return os.listdir(folder) if status and stat.S_ISDIR(status.st_mode) else []

    @contextlib.contextmanager
    def open(self, path: str | None = None) -> Iterator[IO[bytes]]:
        path = path or self.path
        with self.within(path):
            if path != self.path:
                self.stamps.setdefault(path, current_stamp(path))
            # Without O_NONBLOCK, opening a FIFO waits for a writer.
            with open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
                status = os.fstat(file.fileno())
                self._note(path, status)
                if not stat.S_ISREG(status.st_mode):
                    raise Corrupt("is not a regular file")
                yield file

    @contextlib.contextmanager
    def within(self, path: str) -> Iterator[None]:
        """Puts the name of a part in front of its errors."""
        try:
            yield
        except Corrupt as error:
            if path == self.path:
                raise
            base = self.path if path.startswith(self.path + os.sep) else os.path.dirname(self.path)
            raise type(error)(f"{os.path.relpath(path, base)}: {error}") from None

    def head(self) -> bytes:
        """The start of the file as UTF-8, for recognising it."""
        if self._head is not None:
            return self._head
        # Most files are opened only here, so this does without `open` and its context managers.
        descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            self._note(self.path, status)
            if not stat.S_ISREG(status.st_mode):
                raise Corrupt("is not a regular file")
            self.size, small = status.st_size, 0 < status.st_size < _READ_WHOLE_BYTES
            data = os.read(descriptor, status.st_size + 1 if small else HEAD_BYTES)
        finally:
            os.close(descriptor)
        if small and len(data) == status.st_size:
            self._data = data
        self._head = to_utf8(data[:HEAD_BYTES], peek=HEAD_BYTES)
        return self._head

    def start(self, size: int) -> tuple[bytes, bool]:
        """About that much of the file as UTF-8, and whether that is surely all of it."""
        if (stored := self._data) is None:
            with self.open() as file:
                stored = file.read(size)
        data = to_utf8(stored, peek=size)
        if len(stored) >= size or len(data) >= size // 2:
            return data, len(stored) < size and stored.endswith(data)
        try:
            return to_utf8(stored), True
        except Corrupt:
            return data, False

    def raw(self, path: str | None = None) -> bytes:
        if path in (None, self.path) and self._data is not None:
            return self._data
        with self.open(path) as file:
            if os.fstat(file.fileno()).st_size > MOST_BYTES:
                raise too_large("the file", MOST_BYTES)
            return file.read()

    def text(self, path: str | None = None) -> bytes:
        """The whole file as UTF-8, however it was saved."""
        data = self.raw(path)
        with self.within(path or self.path):
            return to_utf8(data)

    def json(self, path: str | None = None) -> dict[str, Any]:
        data = self.text(path)
        with self.within(path or self.path):
            document = parse_json(data)
            if not isinstance(document, dict):
                raise Corrupt("line 1: must hold a JSON object")
        return document

    def optional_json(self, path: str) -> dict[str, Any]:
        """The file's object, also if it was gzipped. It is empty if there is no such file."""
        return next((self.json(stored) for stored in (path, f"{path}.gz") if self.stat(stored)), {})

    def tail(self, path: str, size: int) -> str:
        if not self.stat(path):
            return ""
        with self.open(path) as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - size))
            return file.read(size).decode(errors="replace")

    def reference(self, folder: str, name: object) -> str | None:
        """The file that a recording names, also if it was gzipped, unless it is absent or lies outside `folder`."""
        if not isinstance(name, str) or "\0" in name or len(name) > 1024:
            return None
        for stored in (name, f"{name}.gz"):
            path = os.path.realpath(os.path.join(folder, stored))
            if not path.startswith(os.path.join(os.path.realpath(folder), "")):
                return None
            if self.stat(path):
                return path
        return None
