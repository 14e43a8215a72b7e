"""A user's own scoring function, run in a child process with a timeout."""

import contextlib
import numbers
import os
import sys
import types
import zlib
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from cube_tui.ingest.process import Helper, parent_connection
from cube_tui.model.episode import Episode, ScoringError, finite
from cube_tui.text import literal, suggestion

_LOAD_SECONDS = 60.0


class Scorer(Struct, frozen=True):
    """Holds the code itself, so that the last good version outlives a broken save."""

    path: str
    function: str
    code: bytes
    seconds: float

    @property
    def fingerprint(self) -> str:
        return f"{zlib.crc32(self.function.encode() + self.code):08x}"


def scorer_file(name: str) -> str:
    return os.path.abspath(name.rpartition(":")[0] or name)


def load_scorer(name: str, seconds: float) -> Scorer:
    """Checks `FILE.py:FUNCTION` without running any of it."""
    import symtable

    path, function = scorer_file(name), name.rpartition(":")[2]
    if ":" not in name or not function.isidentifier():
        raise ScoringError("a scorer is named as FILE.py:FUNCTION")
    if not os.path.isfile(path):
        raise ScoringError("no such file")
    try:
        with open(path, "rb") as file:
            code = file.read()
        compile(code, path, "exec")
        names = symtable.symtable(code.decode("utf-8-sig", errors="replace"), path, "exec").get_identifiers()
    except SyntaxError as error:
        raise ScoringError(f"line {error.lineno}: SyntaxError: {error.msg}") from None
    except (OSError, ValueError) as error:
        raise ScoringError(str(error)) from None
    if function not in names:
        raise ScoringError(f"defines no {function}{suggestion(function, names)}")
    return Scorer(path, function, code, seconds)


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
