"""Read CUBE's observations and errors, which our journal and cube-harness record in the same way."""

from typing import Any

from cube_tui.formats.io.values import mapping, mappings, to_str
from cube_tui.model.episode import Failure, Media


def media_from_uri(kind: str, name: str, uri: Any) -> Media:
    inline = isinstance(uri, str) and uri.startswith("data:") and kind == "image"
    return Media(kind, name, uri.partition(",")[2] if inline else "")


def split_observation(observation: Any) -> tuple[Any, tuple[Media, ...]]:
    """Return the observation's text and structured parts as one value, and its media apart."""
    if not isinstance(mapping(observation).get("contents"), list):
        return observation, ()
    parts: dict[str, Any] = {}
    media = []
    named = False
    for position, content in enumerate(mappings(observation["contents"]), 1):
        data = content.get("data")
        name = to_str(content.get("name"))
        kind = to_str(content.get("_type")).lower()
        if isinstance(data, str) and data.startswith("data:image/"):
            media.append(media_from_uri("image", name, data))
        elif kind.endswith(("audiocontent", "videocontent")):
            media.append(Media("audio" if kind.endswith("audiocontent") else "video", name))
        else:
            named |= bool(name)
            parts[name if name and name not in parts else f"part {position}"] = data
    value = parts if named or len(parts) > 1 else next(iter(parts.values()), None)
    return value, tuple(media)


def step_error(error: Any) -> Failure | None:
    if not isinstance(error, dict):
        return None
    return Failure(
        to_str(error.get("error_type")), to_str(error.get("exception_str")), to_str(error.get("stack_trace"))
    )
