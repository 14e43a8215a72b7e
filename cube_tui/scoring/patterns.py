"""A rubric's regular expressions, within limits on their size and their time."""

import contextlib
import functools
import importlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cube_tui.model.episode import ScoringError
from cube_tui.text import literal

MOST_CHARACTERS = 100_000
MOST_PARTS = 500_000  # of all the patterns of one ground truth; each takes about 270 bytes
SECONDS = 1.0
_FULL_TIMEOUTS = 3
_SHORT_SECONDS, _SECONDS_A_CHARACTER = 0.05, 1e-6
_CASE_FOLDED_SET = 100  # such a set also stands for each character that folds into several
_compiled: dict[tuple[str, bool], Any] = {}
_compiled_parts = 0
_timeouts: Counter[str] = Counter()


def is_pattern(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and "regex" in value


def looks_like_pattern(keys: Iterable[Any]) -> str:
    """The key that is `regex` or a slip for it, if there is one."""
    import difflib

    return "".join(difflib.get_close_matches("regex", [str(key).lower() for key in keys], n=1, cutoff=0.8))


def patterns_in(value: Any) -> Iterator[Any]:
    pending = [value]
    while pending:
        value = pending.pop()
        if is_pattern(value):
            yield value["regex"]
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value


@functools.lru_cache(maxsize=256)
def size_of(pattern: str) -> int:
    """About how many parts it compiles to. `regex` writes out what a repeat requires, so nested repeats multiply."""
    core: Any = importlib.import_module("regex._regex_core")  # there is no public way only to parse
    flags = core.IGNORECASE
    while True:
        source = core.Source(pattern)
        info = core.Info(flags, source.char_type, {})
        info.guess_encoding, source.ignore_space = core.UNICODE, bool(info.flags & core.VERBOSE)
        try:
            pending = [(core._parse_pattern(source, info), 1)]
            break
        except core._UnscopedFlagSet:  # a flag for the whole pattern, so it is parsed again
            flags = info.global_flags
        except Exception:
            return 0  # it is not valid, which compiling it says before any cost
    size = int(info.group_count) ** 2 // 200  # compiling takes time by the square of the groups
    while pending and size <= MOST_PARTS:
        node, copies = pending.pop()
        folded = isinstance(node, core.SetBase | core.Range) and node.case_flags & core.FULLCASE
        size += copies * (_CASE_FOLDED_SET if folded else 1)
        if isinstance(node, core.GreedyRepeat) and node.max_count != 1:
            copies *= node.min_count + 1
        for held in vars(node).values():
            children = held if isinstance(held, list | tuple) else [held]
            pending += [(child, copies) for child in children if isinstance(child, core.RegexBase)]
    return size


def compile_pattern(pattern: str, ignore_case: bool = False) -> Any:
    """Its size must have been checked. Raises whatever `regex` does for one that is not valid."""
    global _compiled_parts
    if (compiled := _compiled.get((pattern, ignore_case))) is None:
        import regex  # unlike `re`, it can time out and lets other threads run

        compiled = regex.compile(pattern, regex.IGNORECASE if ignore_case else 0, cache_pattern=False)
        if _compiled_parts > 2 * MOST_PARTS:
            _compiled.clear()
            _compiled_parts = 0
        _compiled[pattern, ignore_case] = compiled
        _compiled_parts += size_of(pattern)
    return compiled


def search(pattern: Any, text: str, ignore_case: bool) -> bool:
    with _within_limits(pattern, text, ignore_case) as (compiled, seconds):
        return bool(compiled.search(text, timeout=seconds, concurrent=True))


def replace(pattern: Any, replacement: Callable[[Any], str], text: str, ignore_case: bool) -> str:
    with _within_limits(pattern, text, ignore_case) as (compiled, seconds):
        return str(compiled.sub(replacement, text, timeout=seconds, concurrent=True))


@contextlib.contextmanager
def _within_limits(pattern: Any, text: str, ignore_case: bool) -> Iterator[tuple[Any, float]]:
    """Give the compiled pattern and the seconds that it may take, and turn its failures into a ScoringError."""
    try:
        compiled = compile_pattern(pattern, ignore_case)
    except Exception as error:
        raise ScoringError(f"the regex {literal(pattern)} is not valid: {error}") from None
    seconds = SECONDS
    if _timeouts[pattern] >= _FULL_TIMEOUTS:
        # Not a second for each of thousands of episodes, yet ample for any value that it does not run away on.
        seconds = min(SECONDS, _SHORT_SECONDS + _SECONDS_A_CHARACTER * len(text))
    try:
        yield compiled, seconds
    except (TimeoutError, MemoryError):
        _timeouts[pattern] += 1
        raise ScoringError(f"the regex {literal(pattern)} is too slow: over {seconds:.2g} s on one value") from None
