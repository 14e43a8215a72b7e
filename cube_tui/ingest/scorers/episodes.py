"""An episode as a scorer is sent it, and the key that its score is kept under."""

import json
import pickle
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec import Struct, structs

from cube_tui.ingest.scorers.child import PICKLE
from cube_tui.model.episode import Episode
from cube_tui.model.wire import as_built_in

# What was recorded, and not where it lies. A change to these lists has every kept score paid for again.
_OF_AN_EPISODE = "id status scenario task model agent trial variant reward answer tokens cost metrics metadata truth"
_OF_A_STEP = "kind role tool args result text reasoning reward seconds sub_agent info output"
_NAMED_AFTER_A_FOLDER = ("chat", "loopsmith")  # formats whose scenario changes when that is renamed


def _by_name(value: Struct) -> dict[str, Any]:
    fields = structs.asdict(value)
    if fields.get("error"):
        fields["error"] = _by_name(fields["error"])
    for name in fields.keys() & {"steps", "checks", "media", "frames"}:
        fields[name] = [_by_name(item) for item in fields[name]]
    return fields


def _built_in(value: Any) -> Any:
    return msgspec.to_builtins(value, enc_hook=as_built_in, builtin_types=[bytes])


def packed(episode: Episode, for_another_python: bool) -> bytes:
    return pickle.dumps(_built_in(_by_name(episode)) if for_another_python else episode, PICKLE)


def _recorded(value: Any, names: str) -> dict[str, Any]:
    return {**{name: getattr(value, name) for name in names.split()}, "error": str(value.error or "")}


def content_key(episode: Episode) -> str:
    content = _recorded(episode, _OF_AN_EPISODE)
    if episode.format in _NAMED_AFTER_A_FOLDER:
        del content["scenario"]
    content["checks"] = [(check.name, check.passed) for check in episode.checks]
    content["steps"] = [
        {**_recorded(step, _OF_A_STEP), "media": [media.base64 for media in step.media]} for step in episode.steps
    ]
    text = json.dumps(content, default=lambda value: msgspec.to_builtins(value, enc_hook=as_built_in), skipkeys=True)
    return blake2b(text.encode(), digest_size=16).hexdigest()
