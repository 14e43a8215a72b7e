"""Puts together a sample that `inspect log convert-chunked` split into a folder of the archive.

The folder has `sample.json` with the small fields, and sequences of messages, events and attachments. Each file of a
sequence is named by the index of its first item.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.values import mapping, to_int

_PART = re.compile(r"(samples/.*_epoch_\d+)/(.+)", re.DOTALL)
_CHUNK = re.compile(r"(messages|events|attachments)/(\d{1,18})\.json")
_MOST_REPEATS = 4  # A conversation may repeat a stored message, but not without end.


def chunked_samples(names: Iterable[str]) -> dict[str, list[str]]:
    """Return the files in each chunked sample's folder, by the name that the sample would have as a single file."""
    folders = defaultdict(list)
    for name in names:
        if name.count("/") > 1 and (found := _PART.fullmatch(name)):
            folders[f"{found[1]}.json"].append(found[2])
    return {member: files for member, files in folders.items() if "sample.json" in files}


def join_chunks(member: str, files: list[str], load: Callable[[str], Any]) -> dict[str, Any]:
    """Return the sample as a single file would hold it. `load` parses a member of the archive."""
    folder = member.removesuffix(".json")
    sample = mapping(load(f"{folder}/sample.json"))
    sequences: dict[str, list[Any]] = {"messages": [], "events": [], "attachments": []}
    for start, kind in sorted((int(found[2]), found[1]) for found in map(_CHUNK.fullmatch, files) if found):
        name, items = f"{folder}/{kind}/{start}.json", sequences[kind]
        if start != len(items):
            raise Corrupt(f"{name}: does not follow on from the {len(items):,} {kind} before it")
        chunk = load(name)
        if not isinstance(chunk, list):
            raise Corrupt(f"{name}: must hold a list")
        items += chunk
    if "metadata.json" in files:
        sample["metadata"] = load(f"{folder}/metadata.json")
    return sample | {
        "messages": _conversation(sample.get("message_refs"), sequences["messages"], folder),
        "events": sequences["events"],
        "events_data": {"messages": sequences["messages"]},
        "attachments": {str(index): text for index, text in enumerate(sequences["attachments"])},
    }


def _conversation(ranges: Any, stored: list[Any], folder: str) -> list[Any]:
    """Pick the final conversation out of the stored messages, which also hold every input to a model."""
    fault = Corrupt(f"{folder}/sample.json: message_refs must be ranges within its {len(stored):,} stored messages")
    if not isinstance(ranges, list):
        raise fault
    messages: list[Any] = []
    for bounds in ranges:
        start, end = map(to_int, bounds) if isinstance(bounds, list) and len(bounds) == 2 else (None, None)
        if start is None or end is None or not 0 <= start <= end <= len(stored):
            raise fault
        messages += stored[start:end]
        if len(messages) > _MOST_REPEATS * (len(stored) + len(ranges)):
            raise fault
    return messages
