"""The recorder writes the journal and the output into a run's folder, and reads the orders that are left there."""

import contextlib
import json
import os
import time
from typing import Any

from cube_tui.formats.journal import CONTROL, JOURNAL, OUTPUT, PRINTED
from cube_tui.runner.redaction import learn_environment, redact, redact_traceback

Record = dict[str, Any]
OUTPUT_HEAD_BYTES = 2**20
OUTPUT_TAIL_BYTES = 2**17
_INLINE_BYTES = 2**13
_LAST_LINES = 30
_LONGEST_LINE = 2**16


def _compact(record: Record) -> str:
    return json.dumps(record, separators=(",", ":"))


def _header_of(folder: str) -> Record:
    with open(os.path.join(folder, JOURNAL), encoding="ascii") as journal:
        return dict(json.loads(journal.readline()))


class Recorder:
    def __init__(self, folder: str, lock: int, header: Record | None = None) -> None:
        self.folder = folder
        self._lock = lock
        self.header = header or _header_of(folder)
        self.broken = False
        self.output_tail = b""
        self.output_bytes = 0
        self.tools: set[str] = set()  # These are the tools that any task has offered.
        self._half_line = b""
        self._printed_bytes = 0
        self._observations = 0
        self._orders_read = 0
        learn_environment()

    def _append(self, name: str, data: bytes) -> None:
        if self.broken:
            return
        try:
            with open(os.path.join(self.folder, name), "ab") as file:
                file.write(data)
        except OSError as error:
            self.give_up(
                f"the run was stopped because {name} could not be written in {self.folder}: {error.strerror}. "
                "Free some room (cube-tui runs --prune) or point CUBE_TUI_HOME elsewhere"
            )

    def give_up(self, reason: str) -> None:
        """Record why the run stops. This overwrites room that was kept in the lock file, so it works on a full disk."""
        self.broken = True
        with contextlib.suppress(OSError):
            os.pwrite(self._lock, reason.encode(errors="replace"), 0)

    def write(self, kind: str, /, **fields: Any) -> None:
        record = {"type": kind, "t": time.time(), **fields}
        line = _compact(record)
        # A large observation gets its own file, so that the journal stays quick to follow.
        if len(line) > _INLINE_BYTES and "obs" in record:
            self._observations += 1
            record["obs_file"] = f"observation-{self._observations:05}.json"
            bulk = {key: record.pop(key) for key in ("obs", "info") if key in record}
            self._append(record["obs_file"], json.dumps(bulk).encode())
            line = _compact(record)
        self._append(JOURNAL, line.encode() + b"\n")

    def keep(self, name: str, data: bytes) -> None:
        """Write a whole file, and ignore a failure.

        A run can do without the file, and the journal reports a full disk.
        """
        path = os.path.join(self.folder, name)
        with contextlib.suppress(OSError):
            with open(f"{path}.part", "wb") as file:
                file.write(data)
            os.replace(f"{path}.part", path)

    def keep_printed(self, text: str) -> list[int]:
        """Store printed text outside the journal, which stays quick to follow, and return its offset and length."""
        data = redact_traceback(text).encode(errors="replace")
        self._append(PRINTED, data)
        self._printed_bytes += len(data)
        return [self._printed_bytes - len(data), len(data)]

    def last_output(self, since: int) -> str:
        tail = self.output_tail[max(0, len(self.output_tail) - (self.output_bytes - since)) :]
        lines = redact(tail.decode(errors="replace")).rstrip().split("\n")
        return "\n".join(line.rstrip().rpartition("\r")[2][-400:] for line in lines[-_LAST_LINES:])

    def _log(self, data: bytes, last: bool = False) -> None:
        """Redact and append the output by whole lines, so that no secret is split."""
        data = self._half_line + data
        end = len(data) if last or len(data) > _LONGEST_LINE else data.rfind(b"\n") + 1
        key_start = data.rfind(b"-----BEGIN ", 0, end)
        is_inside_a_key = key_start > data.rfind(b"-----END ", 0, end)
        if is_inside_a_key and not last and len(data) <= _LONGEST_LINE:
            end = key_start
        self._half_line = data[end:]
        if end:
            self._append(OUTPUT, redact_traceback(data[:end].decode("latin-1")).encode("latin-1"))

    def capture(self, data: bytes) -> None:
        room = OUTPUT_HEAD_BYTES - self.output_bytes
        self.output_bytes += len(data)
        self.output_tail = (self.output_tail + data)[-OUTPUT_TAIL_BYTES:]
        if room > 0:
            self._log(data[:room], last=room <= len(data))
        if 0 <= room < len(data):
            kept = f"first {OUTPUT_HEAD_BYTES >> 20} MiB and last {OUTPUT_TAIL_BYTES >> 10} KiB"
            notice = f"the output is capped: its {kept} are kept"
            self._append(OUTPUT, f"\n[cube-tui: {notice}]\n".encode())
            self.write("warning", message=notice)

    def finish_output(self) -> None:
        self._log(b"", last=True)
        beyond = self.output_bytes - OUTPUT_HEAD_BYTES
        if beyond > 0:
            tail = self.output_tail[-beyond:]
            self._log(f"[cube-tui: {beyond - len(tail):,} bytes dropped]\n".encode() + tail, last=True)

    def orders(self) -> list[Record]:
        try:
            with open(os.path.join(self.folder, CONTROL), "rb") as control:
                control.seek(self._orders_read)
                lines = control.read().split(b"\n")[:-1]
        except OSError:
            return []
        orders = []
        for line in lines:
            self._orders_read += len(line) + 1
            with contextlib.suppress(ValueError):
                orders.append(json.loads(line))
        return [order for order in orders if isinstance(order, dict)]
