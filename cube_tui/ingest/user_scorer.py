"""A user's own scoring function: which it is, and how it is to be run. `scorers` runs it."""

import contextlib
import numbers
import os
import re
import sys
import types
import zlib
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

from msgspec import Struct

from cube_tui.ingest.process import Helper, parent_connection
from cube_tui.model.episode import Episode, ScoringError, finite
from cube_tui.protocol.requests import Sources
from cube_tui.settings.folders import exports_folder
from cube_tui.text import literal, suggestion

MOST_WORKERS = 256
_LOAD_SECONDS = 60.0


class Scorer(Struct, frozen=True):
    """Holds the code itself, so that the last good version outlives a broken save."""

    path: str
    function: str
    code: bytes
    seconds: float
    python: str = ""  # none: our own
    workers: int = 0  # none: one for each process that reads
    kept_in: str = ""  # the folder for its results, if they are kept
    imported: str = ""  # a digest of the modules beside it that it imports
    attempt: int = 0  # rises when a scorer that could not be run is tried again

    @property
    def fingerprint(self) -> str:
        return f"{zlib.crc32(self.function.encode() + self.code):08x}"

    @property
    def source_key(self) -> str:
        """Says which kept scores are its own."""
        return blake2b(f"{self.function} {self.imported} ".encode() + self.code, digest_size=16).hexdigest()


def scorer_file(name: str) -> str:
    return os.path.abspath(name.rpartition(":")[0] or name)


def load_scorer(sources: Sources) -> Scorer:
    """Checks `FILE.py:FUNCTION` without running any of it."""
    path, function = scorer_file(sources.scorer), sources.scorer.rpartition(":")[2]
    if ":" not in sources.scorer or not function.isidentifier():
        raise ScoringError("a scorer is named as FILE.py:FUNCTION")
    if not os.path.isfile(path):
        raise ScoringError("no such file")
    if sources.scorer_workers > MOST_WORKERS:
        raise ScoringError(f"--scorer-workers is at most {MOST_WORKERS}, as each is a process")
    python = _interpreter(sources.scorer_python) if sources.scorer_python else ""
    try:
        with open(path, "rb") as file:
            code = file.read()
        _check(code, path, function)
    except SyntaxError as error:
        if not python:  # another may know more syntax than ours, and will say so itself if not
            raise ScoringError(f"line {error.lineno}: SyntaxError: {error.msg}") from None
    except (OSError, ValueError) as error:
        raise ScoringError(str(error)) from None
    imported = _digest_of_imports(path, code) if sources.keep_scores else ""
    # Among the user's data, and not in the cache, which may be emptied at any time.
    kept_in = os.path.join(os.path.dirname(exports_folder()), "scores") if sources.keep_scores else ""
    return Scorer(path, function, code, sources.scorer_seconds, python, sources.scorer_workers, kept_in, imported)


def _check(code: bytes, path: str, function: str) -> None:
    import symtable

    compile(code, path, "exec")
    names = symtable.symtable(code.decode("utf-8-sig", errors="replace"), path, "exec").get_identifiers()
    if function not in names:
        raise ScoringError(f"defines no {function}{suggestion(function, names)}")


def _interpreter(name: str) -> str:
    """From a path, a command or an environment's folder. To follow a link would be to leave the environment."""
    import shutil

    path = os.path.expanduser(name)
    if found := shutil.which(os.path.join(path, "bin", "python")) or shutil.which(path):
        return os.path.abspath(found)
    raise ScoringError(f"--scorer-python {name}: no such interpreter")


def _imported_names(code: bytes) -> set[str]:
    """By the look of its lines, since it may be written for a later Python than ours."""
    lines = re.findall(r"(?m)^\s*(?:from\s+([\w.]+)\s+import\b|import\s+([\w., ]+))", code.decode(errors="replace"))
    return {part.split()[0].split(".")[0] for line in lines for part in "".join(line).split(",") if part.strip()}


def _digest_of_imports(path: str, code: bytes) -> str:
    """A change to a module or package beside the scorer is a change to the scorer."""
    import glob

    folder, found = os.path.dirname(path), dict[str, bytes]()
    names, seen = _imported_names(code), {""}
    while names := names - seen:
        seen.add(name := names.pop())
        is_package = os.path.isfile(os.path.join(folder, name, "__init__.py"))
        for file in glob.glob(f"{name}/**/*.py" if is_package else f"{name}.py", root_dir=folder, recursive=True):
            with contextlib.suppress(OSError), open(os.path.join(folder, file), "rb") as module:
                found[file] = module.read()
                names |= _imported_names(found[file])
    return blake2b(repr(sorted(found.items())).encode(), digest_size=16).hexdigest() if found else ""


class ScorerProcess:
    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self._helper: Helper | None = None
        self._load_error = ""

    def score(self, episode: Episode) -> dict[str, float]:
        """The score and any other named numbers."""
        if self._helper is None and not self._load_error:
            self._helper = Helper(__name__, own_group=False)
            try:
                self._ask(self.scorer, max(_LOAD_SECONDS, self.scorer.seconds))
            except ScoringError as error:
                self._load_error = str(error)
        if self._load_error:
            raise ScoringError(self._load_error)
        return self._ask(episode, self.scorer.seconds)

    def _ask(self, message: Any, seconds: float) -> dict[str, float]:
        assert self._helper is not None
        self._helper.send(message)
        in_time = self._helper.connection.poll(seconds)
        answer = self._helper.receive() if in_time else None
        if answer is None:
            self.close()
            answer = "its process died" if in_time else f"timeout: no answer in {seconds:g} s"
        if isinstance(answer, str):
            raise ScoringError(f"scorer {os.path.basename(self.scorer.path)}: {answer}")
        return dict(answer)

    def close(self) -> None:
        if self._helper:
            self._helper.kill()
        self._helper = None


def _numbers(result: Any) -> dict[str, float] | str:
    named = dict(result) if isinstance(result, Mapping) else {"score": result}
    if "score" not in named:
        return "it returned a mapping with no score"
    for name, value in named.items():
        if not isinstance(value, numbers.Real) or finite(float(value)) is None:
            return f"it returned {literal(value)} as {name}, which is not a finite number"
    return {str(name): float(value) for name, value in named.items()}


def _describe(error: BaseException, path: str) -> str:
    import traceback

    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == path]
    return f"{f'line {lines[-1]}: ' if lines else ''}{type(error).__name__}: {error}"


def main(descriptor: str) -> None:
    parent = parent_connection(descriptor)
    scorer: Scorer = parent.recv()
    sys.dont_write_bytecode = True
    sys.path.append(os.path.dirname(scorer.path))
    module = sys.modules["cube_tui_scorer"] = types.ModuleType("cube_tui_scorer")
    module.__file__ = scorer.path
    try:
        exec(compile(scorer.code, scorer.path, "exec"), module.__dict__)
    except BaseException as error:
        parent.send(_describe(error, scorer.path))
        return
    parent.send({})
    with contextlib.suppress(EOFError, OSError):
        while episode := parent.recv():
            try:
                answer = _numbers(getattr(module, scorer.function)(episode))
            except BaseException as error:
                answer = _describe(error, scorer.path)
            parent.send(answer)
