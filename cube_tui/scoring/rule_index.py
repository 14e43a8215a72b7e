"""Find the few rules that a call might meet, so that scoring need not try every rule on every call."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from cube_tui.scoring.matching import canonical
from cube_tui.scoring.patterns import is_pattern
from cube_tui.scoring.rules import Action, Normaliser, Truth

_Path = tuple[str | int, ...]
_Leaf = tuple[_Path, Any]
_MAX_LEAF_DEPTH = 8
_MAX_CACHED = 64


class RuleIndex:
    """Rules are numbered in the order that they are tried: required, forbidden, optional.

    Rules that ask for the same call form a group, which is filed under its tool and its rarest plain value.
    """

    def __init__(self, truth: Truth, normalisers: dict[str, Normaliser]) -> None:
        self.truth = truth
        self.normalisers = normalisers
        self.actions: list[Action] = [*truth.required, *truth.forbidden, *truth.optional]
        alike: dict[tuple[str, str, str], list[int]] = {}
        for number, action in enumerate(self.actions):
            alike.setdefault((action.tool, action.expect_error, canonical(action.args)), []).append(number)
        self.groups = list(alike.values())
        self._always: dict[str, list[int]] = {}
        self._by_value: dict[str, dict[_Path, dict[Any, list[int]]]] = {}
        actions = [self.actions[numbers[0]] for numbers in self.groups]
        leaves = [list(self._leaves(action.args, ())) for action in actions]
        uses = Counter(leaf for found in leaves for leaf in found)
        for group, (action, found) in enumerate(zip(actions, leaves, strict=True)):
            if found:
                path, value = min(found, key=uses.__getitem__)
                self._by_value.setdefault(action.tool, {}).setdefault(path, {}).setdefault(value, []).append(group)
            else:
                self._always.setdefault(action.tool, []).append(group)

    def _leaves(self, value: Any, path: _Path) -> Iterator[_Leaf]:
        if not isinstance(value, dict | list):
            yield path, self._normalised(value, path)
        elif len(path) < _MAX_LEAF_DEPTH and not is_pattern(value):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            for key, item in items:
                yield from self._leaves(item, (*path, key))

    def _normalised(self, value: Any, path: _Path) -> Any:
        if not isinstance(value, str):
            return value
        name = next(key for key in reversed(path) if isinstance(key, str))
        return self.normalisers[name](value) if name in self.normalisers else value

    def candidates(self, tool: str, args: dict[str, Any]) -> list[int]:
        """Return the groups that such a call might meet."""
        found = self._always.get(tool, [])
        for path, groups in self._by_value.get(tool, {}).items():
            value: Any = args
            try:
                for key in path:
                    value = value[key]
                found = found + groups.get(self._normalised(value, path) if self.normalisers else value, [])
            except (LookupError, TypeError):  # The call has no plain value there.
                continue
        return found


_cache: dict[int, RuleIndex] = {}  # The key is the truth's id, which stays its own while the index holds it.


def index_of(truth: Truth, normalisers: dict[str, Normaliser]) -> RuleIndex:
    index = _cache.get(id(truth))
    if index is None or index.normalisers != normalisers:
        if len(_cache) >= _MAX_CACHED:
            _cache.clear()
        index = _cache[id(truth)] = RuleIndex(truth, normalisers)
    return index
