"""The supervisor's side of a run's folder: it writes the journal and the output, and reads the orders."""

import contextlib
import json
import os
import time
from typing import Any

from cube_tui.formats.journal import CONTROL, JOURNAL, OUTPUT

Record = dict[str, Any]
OUTPUT_HEAD_BYTES = 2**20
OUTPUT_TAIL_BYTES = 2**17
_INLINE_BYTES = 2**13


class Recorder:
    def __init__(self, folder: str, lock: int) -> None:
        self._folder, self._lock = folder, lock
        with open(os.path.join(folder, JOURNAL), encoding="ascii") as journal:
            self.header: Record = json.loads(journal.readline())
        self.broken = False
        self.output_tail = b""
        self._output_bytes = 0
        self._observations = 0
        self._orders_read = 0

    def _append(self, name: str, data: bytes) -> None:
        if self.broken:
            return
        try:
            with open(os.path.join(self._folder, name), "ab") as file:
                file.write(data)
        except OSError as error:
            self.give_up(
                f"the run was stopped because {name} could not be written in {self._folder}: {error.strerror}. "
                "Free some room (cube-tui runs --prune) or point CUBE_TUI_HOME elsewhere"
            )

    def give_up(self, reason: str) -> None:
        """Overwrites the room kept in the lock file, which works on a full disk."""
        self.broken = True
        with contextlib.suppress(OSError):
            os.pwrite(self._lock, reason.encode(errors="replace"), 0)

    def write(self, kind: str, /, **fields: Any) -> None:
        record = {"type": kind, "t": time.time(), **fields}
        line = json.dumps(record)
        if len(line) > _INLINE_BYTES and "obs" in record:  # keeps the journal quick to follow
            self._observations += 1
            record["obs_file"] = f"observation-{self._observations:05}.json"
            bulk = {key: record.pop(key) for key in ("obs", "info") if key in record}
            self._append(record["obs_file"], json.dumps(bulk).encode())
            line = json.dumps(record)
        self._append(JOURNAL, line.encode() + b"\n")

    def capture(self, data: bytes) -> None:
        room = OUTPUT_HEAD_BYTES - self._output_bytes
        self._output_bytes += len(data)
        self.output_tail = (self.output_tail + data)[-OUTPUT_TAIL_BYTES:]
        if room > 0:
            self._append(OUTPUT, data[:room])
        if 0 <= room < len(data):
            kept = f"first {OUTPUT_HEAD_BYTES >> 20} MiB and last {OUTPUT_TAIL_BYTES >> 10} KiB"
            notice = f"the output is capped: its {kept} are kept"
            self._append(OUTPUT, f"\n[cube-tui: {notice}]\n".encode())
            self.write("warning", message=notice)

    def finish_output(self) -> None:
        if (beyond := self._output_bytes - OUTPUT_HEAD_BYTES) > 0:
            tail = self.output_tail[-beyond:]
            self._append(OUTPUT, f"[cube-tui: {beyond - len(tail):,} bytes dropped]\n".encode() + tail)

    def orders(self) -> list[Record]:
        try:
            with open(os.path.join(self._folder, CONTROL), "rb") as control:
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
