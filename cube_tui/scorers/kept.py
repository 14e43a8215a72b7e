"""Scores that were paid for. One serves again for the same episode while the scorer's inputs are the same."""

import contextlib
import os
import threading
from collections import defaultdict
from typing import Any

import msgspec
from msgspec import Struct

from cube_tui.scorers.episodes import EpisodeKey
from cube_tui.scorers.inputs import InputChecker, InputSet, environment_digest
from cube_tui.scorers.process import Answer, Orders
from cube_tui.scorers.score_file import ScoreFile, entry_in
from cube_tui.scorers.script_inputs import file_digest
from cube_tui.scorers.version_1 import OldSource

VERSION = 2
_INPUTS = "inputs:"  # It comes before the name of a set of inputs, where that stands among the keys of episodes.


class _Result(Struct, omit_defaults=True):
    answer: Answer
    inputs: str = ""  # The name of a set.
    saw: dict[str, str] = {}  # The digests of those fields that tell where the episode lay, and that the scorer read.
    old_key: str = ""  # It is given if the result was taken over from version 1.


class KeptScores:
    """Any thread may use it. With no file to keep scores in, it holds them for the session."""

    def __init__(self, orders: Orders) -> None:
        """Raises OSError if the file cannot be opened."""
        self._orders, self._folder = orders, os.path.dirname(orders.path)
        self._environment = environment_digest(orders.python)
        self._file = ScoreFile(orders.kept_in) if orders.kept_in else None
        self._results: dict[str, list[_Result]] = defaultdict(list)
        self._sets: dict[str, InputSet] = {}
        self._checker = InputChecker(self._folder, self._environment, self._sets)
        self._lock = threading.RLock()
        self._taken_over: set[str] = set()
        self._old_answers: dict[str, Answer] = {}
        self._old_source: OldSource | None = None
        self._old_inputs = ""
        with contextlib.suppress(FileNotFoundError):
            self._read_version_1()

    def _read_version_1(self) -> None:
        with open(self._orders.kept_before, "rb") as file:
            source = OldSource(self._orders.path, self._orders.code)
            if not source.was_edited_after(os.fstat(file.fileno()).st_mtime):
                self._old_answers, self._old_source = dict(filter(None, map(entry_in, file))), source
                files = {path: file_digest(path) for path in source.modules | source.other_files}
                self._old_inputs = self.add_inputs(files, after="")

    def _read_on(self) -> None:
        for key, value in self._file.new_entries() if self._file else ():
            if key.startswith(_INPUTS):
                self._sets[key.removeprefix(_INPUTS)] = msgspec.convert(value, InputSet)
            else:
                self._results[key].append(result := msgspec.convert(value, _Result))
                self._taken_over.add(result.old_key)

    def _put(self, key: str, value: Any) -> None:
        if self._file:
            self._file.put(key, msgspec.to_builtins(value))

    def claim(self, key: EpisodeKey | None) -> contextlib.AbstractContextManager[None]:
        """Wait while another thread or session is paying for the same episode."""
        if not (self._file and key):
            return contextlib.nullcontext()
        return self._file.claim(key.content)

    def get(self, key: EpisodeKey) -> Answer | None:
        with self._lock:
            self._read_on()
            for result in self._results.get(key.content, ()):
                if result.saw.items() <= key.whereabouts.items() and self._checker.holds(result.inputs):
                    self._checker.note_in_use(result.inputs)
                    return result.answer
        return None

    def take_over(self, key: EpisodeKey) -> Answer | None:
        """Return the episode's score from version 1, if it has one that no other episode has had. Raises OSError."""
        if not (self._file and key.old and self._old_source):
            return None
        old_key, unproven = next((one for one in key.old.possible_keys() if one[0] in self._old_answers), ("", []))
        if not old_key or not self._old_source.attributes.isdisjoint(unproven):
            return None
        with self._file.claim(old_key), self._lock:
            self._read_on()
            if old_key in self._taken_over or not self._checker.holds(self._old_inputs):
                return None
            self._put(key.content, _Result(self._old_answers[old_key], self._old_inputs, old_key=old_key))
            self._checker.note_in_use(self._old_inputs)
        return self._old_answers[old_key]

    def add_inputs(self, files: dict[str, str], after: str) -> str:
        """Return the name of the set that has these files on top of another's. Raises OSError."""
        if not files:
            return after
        inputs = InputSet.of(self._folder, files, after, self._environment)
        name = inputs.name
        with self._lock:
            self._read_on()
            if name not in self._sets:
                self._put(_INPUTS + name, inputs)
                self._sets[name] = inputs
        return name

    def put(self, key: EpisodeKey | None, answer: Answer, inputs: str, looked_at: list[str]) -> None:
        """Raises OSError."""
        with self._lock:
            self._checker.note_in_use(inputs)
        if key is None:
            return
        result = _Result(answer, inputs, {name: key.whereabouts[name] for name in looked_at})
        if self._file:
            self._put(key.content, result)
        else:
            result.saw["path"] = key.whereabouts["path"]  # As in a command, an episode in another file is scored anew.
            with self._lock:
                self._results[key.content].append(result)

    @property
    def a_module_was_edited(self) -> bool:
        with self._lock:
            return self._checker.a_module_was_edited
