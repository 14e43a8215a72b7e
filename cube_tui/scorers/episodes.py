"""An episode as a scorer is sent it, and the key that its score is kept under."""

import json
import pickle
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, structs

from cube_tui.model.episode import Episode
from cube_tui.model.wire import as_built_in
from cube_tui.scorers.process import PICKLE
from cube_tui.scorers.script import WHEREABOUTS
from cube_tui.scorers.version_1 import OldEpisode, old_episode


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


class EpisodeKey(NamedTuple):
    content: str  # A digest of the whole episode, apart from its whereabouts.
    whereabouts: dict[str, str]  # A digest of each field that may change when its folder is moved or copied.
    old: OldEpisode | None = None


def _digest(value: Any) -> str:
    text = json.dumps(value, default=lambda other: msgspec.to_builtins(other, enc_hook=as_built_in), skipkeys=True)
    return blake2b(text.encode(), digest_size=16).hexdigest()


def _filled_in(fields: dict[str, Any]) -> dict[str, Any]:
    """Leave the empty fields out, so that a key outlives a release that adds one."""
    return {name: value for name, value in sorted(fields.items()) if value not in (None, "", [], (), {})}


def episode_key(episode: Episode, with_old: bool = False) -> EpisodeKey:
    fields = _by_name(episode)
    whereabouts = {name: _digest(fields.pop(name)) for name in WHEREABOUTS}
    fields["steps"] = list(map(_filled_in, fields["steps"]))
    return EpisodeKey(_digest(_filled_in(fields)), whereabouts, old_episode(episode) if with_old else None)
