"""Whether the patch that was evaluated is the one that was submitted."""

import re

_FILE = re.compile(r"^diff --git ", re.MULTILINE)
# OpenHands takes these out of a patch before it is evaluated.
_TAKEN_OUT = ("a/pyproject.toml ", "a/tox.ini ", "a/setup.py ")


def changes_in(patch: str) -> list[str]:
    """The lines that it adds and removes. Line endings, hashes and binary files differ between copies of one patch."""
    parts = (part for part in _FILE.split(patch) if not part.startswith(_TAKEN_OUT))
    return [line.rstrip() for part in parts for line in part.split("\n") if line.startswith(("+", "-"))]
