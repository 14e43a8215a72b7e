"""Name an episode's agent, so that agents that differ in name or settings are never pooled."""

import contextlib
import functools
import json
import os
import zlib
from typing import Any

from cube_tui.formats.common.run_settings import shown_settings
from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.source import Source, current_stat_hash
from cube_tui.formats.io.values import mapping, to_str
from cube_tui.text import as_text

_LONGEST_SETTINGS = 40
_EPISODES_TO_CHECK = 8
# The model has a column of its own. The others change how it is reached, and not what is measured.
_NOT_AGENT_SETTINGS = ("model_name", "timeout", "num_retries", "retry_strategy", "api_base", "set_cache_control")


def agent_of(config: dict[str, Any], name: str) -> str:
    """Return the agent's name with its settings, or with a checksum of them if they are long."""
    kind = to_str(config.get("_type")).rsplit(".", 1)[-1]
    model = to_str(mapping(config, "llm_config").get("model_name")).replace("/", "_")
    if kind:  # By default the name is that of the class, and the built-in agents add their model to it.
        name = name.removesuffix(f"-{model}").removesuffix("Config") or kind.removesuffix("Config")
    settings = _settings(config)
    text = ", ".join(f"{key}={as_text(value)}" for key, value in sorted(settings.items()))
    # A nested value may hold a credential, so it is never shown.
    if len(text) > _LONGEST_SETTINGS or any(isinstance(value, dict | list) for value in settings.values()):
        text = f"#{zlib.crc32(json.dumps(settings, sort_keys=True).encode()):08x}"
    if kind and not name.startswith(kind.removesuffix("Config")):
        name = f"{kind.removesuffix('Config')} {name}"
    return f"{name}({text})" if text else name


def _settings(config: dict[str, Any]) -> dict[str, Any]:
    model = {key: value for key, value in mapping(config, "llm_config").items() if key not in _NOT_AGENT_SETTINGS}
    return {
        key: value
        for key, value in (config | model).items()
        if key != "llm_config" and value not in (None, {}, []) and shown_settings({key: True})
    }


def name_in_experiment(source: Source) -> str:
    """Return the name that the experiment's first episodes give their agent, for an episode that has not begun."""
    folder = os.path.dirname(source.path)
    others = Source(
        source.path
    )  # This is a separate source, since their writes do not show that this episode is alive.
    name = ""
    with contextlib.suppress(Corrupt, OSError):
        for episode in _first_episodes(folder, current_stat_hash(folder)):
            metadata = others.optional_json(f"{folder}/{episode}/episode.metadata.json")
            if name := to_str(mapping(metadata, "metadata").get("agent_name")):
                break
    source.stat_hashes |= others.stat_hashes
    source.volatile |= others.volatile
    return name


@functools.lru_cache(maxsize=8)
def _first_episodes(folder: str, _stamp: int) -> list[str]:
    numbers = {name: name.rpartition("_ep")[2] for name in os.listdir(folder)}
    numbered = [name for name, number in numbers.items() if number.isdecimal()]
    return sorted(numbered, key=lambda name: (int(numbers[name]), name))[:_EPISODES_TO_CHECK]
