"""Git takes lines that two branches add to the end of a file for a conflict, unless it is told to keep both."""

import contextlib
import fnmatch
import os
import re
from pathlib import Path

_ATTRIBUTES = ".gitattributes"
_MERGE_ATTRIBUTE = re.compile(r"[-!]?merge(=.*)?|binary")


def let_git_merge(path: str) -> str:
    """Add a rule for merging the file if it lies in a repository that has none, and return a sentence saying so."""
    file = Path(path)
    top = next((folder for folder in file.parents if os.path.lexists(folder / ".git")), None)
    if top is None:
        return ""
    rules = [(folder, folder / _ATTRIBUTES) for folder in file.parents if folder.is_relative_to(top)]
    if any(_has_rule(attributes, file, folder) for folder, attributes in [*rules, (top, top / ".git/info/attributes")]):
        return ""
    attributes = file.parent / _ATTRIBUTES
    rule = f"{_pattern(file.name)} merge=union"
    try:
        with open(attributes, "a+b", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, 0o666)) as out:
            out.seek(max(0, out.tell() - 1))
            missing_newline = b"" if out.read() in (b"", b"\n") else b"\n"
            out.write(missing_newline + os.fsencode(rule) + b"\n")
    except OSError as error:
        return f"For git to merge it, put `{rule}` in {attributes} ({error.strerror})."
    return f"Added `{rule}` to {attributes}, so that git merges it. Commit both."


def _pattern(name: str) -> str:
    """Return a pattern for the name, with `?` in place of white space and of the signs that patterns use."""
    return "/" + re.sub(r"[\s\\*\[\]\"]", "?", name)


def _has_rule(attributes: Path, file: Path, folder: Path) -> bool:
    with contextlib.suppress(OSError):
        for line in os.fsdecode(attributes.read_bytes()).splitlines():
            pattern, *settings = line.split() or [""]
            name = str(file.relative_to(folder)) if "/" in pattern else file.name
            if any(map(_MERGE_ATTRIBUTE.fullmatch, settings)) and fnmatch.fnmatchcase(name, pattern.lstrip("/")):
                return True
    return False
