"""Compare what came back from two calls."""

import re
import zlib
from typing import Any, NamedTuple

from cube_tui.model.episode import Step
from cube_tui.runner.checks import ABSENT, differ, differences
from cube_tui.text import literal

_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+")


class Change(NamedTuple):
    part: str  # This is error, reward, done, result, media or info.
    old: Any
    new: Any

    def __str__(self) -> str:
        """Describe the first place where the values differ, as in `info.got 45 → 50`."""
        path, old, new = next(differences(self.old, self.new))
        if isinstance(old, str) and isinstance(new, str):
            shortest = min(len(old), len(new))
            shared = next((index for index in range(shortest) if old[index] != new[index]), shortest)
            if shared > 40:
                old, new = (f"…{text[shared - 20 :]}" for text in (old, new))
        old, new = ("none" if value is None or value is ABSENT else literal(value, 60) for value in (old, new))
        dot = "." if path and not path.startswith("[") else ""
        return f"{self.part}{dot}{path} {old} → {new}"


def outcome_changes(old: Step, new: Step) -> list[Change]:
    """Return every recorded respect in which the results of two calls differ, with the most telling first."""
    before, after = _outcome(old), _outcome(new)
    return [Change(part, before[part], after[part]) for part in before if differ(before[part], after[part])]


def _outcome(step: Step) -> dict[str, Any]:
    return {
        "error": _ADDRESS.sub("0x…", str(step.error)) if step.error else None,
        "reward": step.reward,
        "done": step.done,
        "info": step.info or {},
        "result": step.result,
        "media": [
            f"{item.kind} {item.name} {zlib.crc32(item.base64.encode(errors='replace')):08x}" for item in step.media
        ],
    }
