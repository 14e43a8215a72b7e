"""The steps of the JSON Lines layout, read from where the last read stopped."""

import os
from typing import Any

from cube_tui.formats.cube_harness.timeline import Timeline
from cube_tui.formats.io.decoding import is_whole_json, json_lines, mapping, mappings
from cube_tui.formats.io.lines import fold_lines
from cube_tui.formats.io.source import Source


class StepLines:
    def __init__(self) -> None:
        self.lacks_replies = False  # the model's lie in files of their own, which only a full read opens
        self.timeline = Timeline()
        self.last: dict[str, Any] = {}
        self._new: list[tuple[int, dict[str, Any]]] = []

    def add_lines(self, data: bytes, first_line: int) -> None:
        self._new += json_lines(data, first_line=first_line)

    def is_whole(self, line: bytes) -> bool:
        return is_whole_json(line)

    def extend_timeline(self, source: Source, root: str, name: str) -> None:
        for number, record in self._new:
            self.last = mapping(record, "output") or record
            for call in mappings(self.last.get("llm_calls")):
                reference = f"llm_calls/{name}_step{number - 1:03}_{call.get('llm_call_id')}.json"
                if not source.full:
                    self.lacks_replies |= "output" not in call
                elif path := source.reference(root, reference):
                    call.update(source.json(path))
            self.timeline.add("obs" if "obs" in self.last else "act", record)
        self._new = []


def read_step_lines(source: Source, root: str, stem: str) -> StepLines:
    path = f"{stem}.jsonl"
    if not source.stat(path):
        return StepLines()
    lines = fold_lines(source, path, StepLines)
    try:
        lines.extend_timeline(source, root, os.path.basename(stem))
    except Exception:
        (source.bookmarks or {}).pop(path, None)  # it is past lines that the timeline lacks
        raise
    return lines
