"""Read the copy of the buffer that `--log-shared` keeps beside the log: a manifest, and numbered zips of new rows."""

import os
from typing import Any

from cube_tui.formats.inspect.archive import JsonZip
from cube_tui.formats.inspect.buffer.database import SampleLookup
from cube_tui.formats.inspect.buffer.sample import LISTED_CHARACTERS, BufferedSample
from cube_tui.formats.io.decoding import parse_json
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import mapping, mappings, to_int, to_str


def manifest_of(log: str) -> str:
    folder, name = os.path.split(log)
    return os.path.join(folder, ".buffer", os.path.splitext(name)[0], "manifest.json")


def read_shared(manifest: str, lookup: SampleLookup) -> None:
    source = Source(manifest)  # This is a separate source, since a segment never changes and need not be watched.
    wanted: dict[int, list[BufferedSample]] = {}
    for entry in mappings(source.json().get("samples")):
        segments = entry.get("segments")
        sample = lookup(entry.get("summary"))
        if sample and isinstance(segments, list):
            for number in {to_int(mapping(one).get("id", one)) or 0 for one in segments}:
                if number > sample.last_read.get("segments", 0):
                    wanted.setdefault(number, []).append(sample)
    for number in sorted(wanted):
        with source.open(os.path.join(os.path.dirname(manifest), f"segment.{number}.zip")) as file:
            segment = JsonZip(file)
            for sample in wanted[number]:
                name = f"{sample.summary['id']}_{sample.summary.get('epoch', 1)}.json"
                if name in segment.names:
                    _add_rows(sample, mapping(segment.json(name)))
                    sample.size += segment.size_of(name)
                sample.last_read["segments"] = number
                sample.episode = None


def _add_rows(sample: BufferedSample, rows: dict[str, Any]) -> None:
    if sample.full:
        sample.messages += [parse_json(to_str(row.get("data")).encode()) for row in mappings(rows.get("message_pool"))]
    for row in mappings(rows.get("events")):
        sample.events[to_str(row.get("event_id") or row.get("id"))] = mapping(row, "event")
    limit = None if sample.full else LISTED_CHARACTERS
    for row in mappings(rows.get("attachments")):
        sample.attachments[to_str(row.get("hash"))] = to_str(row.get("content"))[:limit]
