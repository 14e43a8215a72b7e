"""Takes over the scores that were kept in version 1 of the format.

Those were keyed by only a part of the episode, and say nothing of the files that the scorer read. So one is taken over
for a single episode, and only if the scorer's source gives no reason to think that it was for another.
"""

import ast
import contextlib
import glob
import json
import os
import re
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from cube_tui.ingest.earlier_releases import status_before_scales
from cube_tui.model.episode import Episode
from cube_tui.model.wire import as_built_in

_OF_AN_EPISODE = "id status scenario task model agent trial variant reward answer tokens cost metrics metadata truth"
_OF_A_STEP = "kind role tool args result text reasoning reward seconds sub_agent info output"
_NAMED_AFTER_A_FOLDER = ("chat", "loopsmith")
_LEFT_OUT_OF_AN_EPISODE = "seconds ended_at source_status reason labels notes surface"
_LEFT_OUT_OF_A_STEP = "tokens cost model_seconds note rejected raw"
_TEXT_FILES = (".txt", ".md", ".json", ".yaml", ".yml", ".toml", ".csv", ".j2", ".jinja", ".jinja2", ".prompt")
_WRITES = re.compile(r"""["'][wax]b?\+?["']|write""")
_ATTRIBUTE = re.compile(r"(?<!\bos)(?<!\bsys)\.(\w+)\b(?!\s*\()")


class OldKey(NamedTuple):
    key: str
    left_out: list[str]  # The fields in which another episode with this key could differ.


def _recorded(value: Any, names: str) -> dict[str, Any]:
    return {**{name: getattr(value, name) for name in names.split()}, "error": str(value.error or "")}


def old_key(episode: Episode) -> OldKey:
    content = _recorded(episode, _OF_AN_EPISODE) | {"status": status_before_scales(episode)}
    left_out = ["path", "run"]
    if episode.format in _NAMED_AFTER_A_FOLDER:
        del content["scenario"]
        left_out.append("scenario")
    content["checks"] = [(check.name, check.passed) for check in episode.checks]
    content["steps"] = [
        {**_recorded(step, _OF_A_STEP), "media": [media.base64 for media in step.media]} for step in episode.steps
    ]
    if not any(step.seconds for step in episode.steps):  # No two episodes take the very same time for each step.
        left_out += [name for name in _LEFT_OUT_OF_AN_EPISODE.split() if getattr(episode, name)]
        left_out += [name for name in _LEFT_OUT_OF_A_STEP.split() if any(getattr(one, name) for one in episode.steps)]
    text = json.dumps(content, default=lambda value: msgspec.to_builtins(value, enc_hook=as_built_in), skipkeys=True)
    return OldKey(blake2b(text.encode(), digest_size=16).hexdigest(), left_out)


def _imported_names(code: bytes) -> set[str]:
    """By the look of its lines, since it may be written for a later Python than ours."""
    lines = re.findall(r"(?m)^\s*(?:from\s+([\w.]+)\s+import\b|import\s+([\w., ]+))", code.decode(errors="replace"))
    return {part.split()[0].split(".")[0] for line in lines for part in "".join(line).split(",") if part.strip()}


def _modules_beside(path: str, code: bytes) -> dict[str, bytes]:
    """Return the modules and packages beside the scorer that it imports, by their paths from its folder."""
    folder, found = os.path.dirname(path), dict[str, bytes]()
    names, seen = _imported_names(code), {""}
    while names := names - seen:
        seen.add(name := names.pop())
        is_package = os.path.isfile(os.path.join(folder, name, "__init__.py"))
        for file in glob.glob(f"{name}/**/*.py" if is_package else f"{name}.py", root_dir=folder, recursive=True):
            with contextlib.suppress(OSError), open(os.path.join(folder, file), "rb") as module:
                found[file] = module.read()
                names |= _imported_names(found[file])
    return found


def old_file_name(path: str, function: str, code: bytes) -> str:
    modules = _modules_beside(path, code)
    imported = blake2b(repr(sorted(modules.items())).encode(), digest_size=16).hexdigest() if modules else ""
    return blake2b(f"{function} {imported} ".encode() + code, digest_size=16).hexdigest() + ".v1.scores"


def _texts_in(code: bytes) -> set[str]:
    """Return the string literals, but for those that seem to name a file which the code writes."""
    try:
        nodes, lines = ast.walk(ast.parse(code)), code.decode(errors="replace").splitlines()
    except (SyntaxError, ValueError):
        return set()
    writing = {line for line in lines if _WRITES.search(line)}
    variables = {word for line in writing for word in re.findall(r"\w+", line)}
    writing.update(line for line in lines if line.partition("=")[0].strip() in variables)
    texts = [(one.value, one.lineno) for one in nodes if isinstance(one, ast.Constant) and isinstance(one.value, str)]
    return {text for text, number in texts if writing.isdisjoint(lines[number - 1 : number])}


class OldSource:
    """What a scorer's source tells, without running it, of what its old results depended on."""

    def __init__(self, path: str, code: bytes) -> None:
        folder, modules = os.path.dirname(path), _modules_beside(path, code)
        sources = [code, *modules.values()]
        texts = set[str]().union(*map(_texts_in, sources))
        self.attributes = texts.union(*(_ATTRIBUTE.findall(one.decode(errors="replace")) for one in sources))
        self.modules = {os.path.join(folder, name) for name in modules}
        names = [text if text.endswith((*_TEXT_FILES, ".py")) else f"{text}.py" for text in texts]
        places = {os.path.normpath(place) for name in names for place in (name, os.path.join(folder, name))}
        # These were not in the old key: a prompt, or a module that is imported by a name in quotes.
        self.other_files = {one for one in places if os.path.isfile(one) and os.path.abspath(one) != path}
        self.other_files -= self.modules

    def was_edited_after(self, moment: float) -> bool:
        return any(os.path.getmtime(path) > moment for path in self.other_files)
