"""What came back from two calls, compared."""

import re
import zlib
from typing import Any, NamedTuple

from cube_tui.model.episode import Step
from cube_tui.runner.checks import ABSENT, differ, differences
from cube_tui.text import literal

_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+")


class Change(NamedTuple):
    part: str  # error, reward, done, result, media or info
    old: Any
    new: Any

    def __str__(self) -> str:
        """The first place where it differs, as in `info.got 45 → 50`."""
        path, old, new = next(differences(self.old, self.new))
        if isinstance(old, str) and isinstance(new, str):
            parted = next(
                (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))
            )
            old, new = (f"…{text[parted - 20 :]}" if parted > 40 else text for text in (old, new))
        old, new = ("none" if value is None or value is ABSENT else literal(value, 60) for value in (old, new))
        return f"{self.part}{'.' if path[:1] not in '[' else ''}{path} {old} → {new}"


def outcome_changes(old: Step, new: Step) -> list[Change]:
    """The most telling first. Empty only if the two calls had the same result in every recorded respect."""
    sides = [
        {
            "error": _ADDRESS.sub("0x…", str(step.error)) if step.error else None,
            "reward": step.reward,
            "done": step.done,
            "info": step.info or {},
            "result": step.result,
            "media": [
                f"{one.kind} {one.name} {zlib.crc32(one.base64.encode(errors='replace')):08x}" for one in step.media
            ],
        }
        for step in (old, new)
    ]
    return [Change(part, value, sides[1][part]) for part, value in sides[0].items() if differ(value, sides[1][part])]
