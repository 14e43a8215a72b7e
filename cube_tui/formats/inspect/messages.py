"""Take Inspect's chat messages apart."""

import contextlib
from typing import Any, NamedTuple

from cube_tui.formats.common.observations import media_from_uri
from cube_tui.formats.io.decoding import Corrupt, parse_json
from cube_tui.formats.io.values import mappings, to_str
from cube_tui.model.episode import Failure, Media

_REFERENCES = ("attachment://", "tc://")  # Early releases wrote the second.


class MessageContent(NamedTuple):
    text: str = ""
    reasoning: str = ""
    media: tuple[Media, ...] = ()


def resolve(value: Any, attachments: dict[str, Any]) -> Any:
    """Return the value with each reference to an attachment replaced by the attachment's text."""
    if isinstance(value, str):
        return attachments.get(value.partition("://")[2], value) if value.startswith(_REFERENCES) else value
    if not attachments:
        return value
    if isinstance(value, list):
        return [resolve(item, attachments) for item in value]
    return {key: resolve(item, attachments) for key, item in value.items()} if isinstance(value, dict) else value


def content_of(content: Any) -> MessageContent:
    if not isinstance(content, list | dict):
        return MessageContent(to_str(content))
    parts = mappings(content if isinstance(content, list) else [content])
    thoughts = [part.get("summary") if part.get("redacted") else part.get("reasoning") for part in parts]
    kinds = [(to_str(part.get("type")), part) for part in parts]
    media = [media_from_uri(kind, "", part.get(kind)) for kind, part in kinds if kind in ("image", "audio", "video")]
    return MessageContent(
        "\n".join(to_str(part["text"]) for part in parts if part.get("text")),
        "\n".join(to_str(thought) for thought in thoughts if thought),
        tuple(media),
    )


def provider_calls(message: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the calls that the model's provider ran itself, such as a web search, with their results."""
    calls = [dict(part) for part in mappings(message.get("content")) if part.get("type") == "tool_use"]
    for call in calls:
        with contextlib.suppress(Corrupt, UnicodeError):
            call["arguments"] = parse_json(to_str(call.get("arguments")).encode())
    return calls


def tool_error(error: Any) -> Failure | None:
    if isinstance(error, dict):
        return Failure(to_str(error.get("type")), to_str(error.get("message")))
    return Failure("", to_str(error)) if error else None
