"""Gives the text that a search goes through: what was recorded, spelled as the conversation shows it."""

import json
import re

from cube_tui.model.episode import Episode
from cube_tui.search.transcript import PARTS, ROLES, Passage, passages
from cube_tui.text import without_colour_codes

_TEXT, _REASONING, _CALL = (PARTS.index(part) for part in ("text", "reasoning", "call"))
_GRADER = ROLES.index("grader")
_JSON_START = re.compile(r"\s*[\[{]")
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_JSON_STRING = re.compile(r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"(: )?')
_MARKDOWN = re.compile(r"`([^`\n]+)`|(?<!\w)\*\*(?=\S)([^\n]{1,500}?)\*\*")


def searched_passages(episode: Episode) -> tuple[list[str], list[Passage]]:
    """Return every text of the episode in the order of its timeline, and where each stands."""
    texts, places = passages(episode)
    remarks = [f"{check.name}  {check.detail}" for check in episode.checks if check.passed is False] + episode.notes
    if not all(type(text) is str for text in (*texts, *remarks)):
        raise TypeError("its reader gave a field of the wrong type")
    for remark in remarks:
        if not any(remark in text for text in texts):
            texts.append(remark)
            places.append((len(episode.steps), 0, _GRADER, _TEXT))
    return [_as_shown(text, place[3]) for text, place in zip(texts, places, strict=True)], places


def _as_shown(text: str, part: int) -> str:
    """Where the screen drops quotes or Markdown's marks, both spellings are kept, so that either can be found."""
    if part != _CALL and _JSON_START.match(text) and (shown := _json_as_shown(text)):
        unescaped = _JSON_ESCAPES.sub(_unescaped, text) if "\\" in text else text
        text = unescaped if shown == unescaped else f"{unescaped}\n{shown}"
    elif part in (_TEXT, _REASONING) and ("`" in text or "**" in text):
        marked = [line for line in text.split("\n") if _MARKDOWN.search(line)]
        text = "\n".join([text, *map(_without_markdown, marked)])
    return without_colour_codes(text)


def _json_as_shown(text: str) -> str:
    """Return JSON on one line with no quotes around its keys, or nothing if the text is not JSON."""
    try:
        value = json.loads(text)
        spaced = json.dumps(value, ensure_ascii=False)
    except (ValueError, RecursionError):
        return ""
    return _JSON_STRING.sub(lambda string: f"{string[1]}: " if string[2] else string[0], spaced)


def _unescaped(escapes: re.Match[str]) -> str:
    characters: str = json.loads(f'"{escapes[0]}"')
    return characters


def _without_markdown(line: str) -> str:
    return _MARKDOWN.sub(lambda marked: marked[1] or marked[2].replace("`", ""), line)
