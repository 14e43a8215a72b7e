"""A sample's calls to models and tools in order, each with whose it was."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from cube_tui.formats.io.values import mapping, mappings, to_str
from cube_tui.model.episode import Role

# The origins of events that are not the agent's doing.
_JUDGES = frozenset({"scorer", "approval", "review", "sentinel"})
_SURROUNDINGS = frozenset({"environment", "setup"})


class Scope(NamedTuple):
    role: Role = "agent"
    conversation: str = ""  # tells a sub-agent's conversation from all others. The agent's own has none
    name: str = ""
    within_agent: bool = False
    caller: "Scope | None" = None  # of a tool's own span


class Event(NamedTuple):
    kind: str  # model or tool
    record: dict[str, Any]
    scope: Scope

    @property
    def reply(self) -> dict[str, Any]:
        """The model's message, if it gave one."""
        if self.kind != "model" or self.record.get("error") or self.record.get("pending"):
            return {}
        return mapping(next(iter(mappings(mapping(self.record, "output").get("choices"))), None), "message")


def events_in(records: Any, outer: Scope) -> Iterator[Event]:
    spans: dict[str, Scope] = {}
    current = outer  # older logs mark steps in place of spans, and keep a tool's events inside its own
    for record in mappings(records):
        kind = record.get("event")
        if kind == "span_begin":
            parent, span = spans.get(to_str(record.get("parent_id")), current), to_str(record.get("id"))
            spans[span] = _inside(parent, to_str(record.get("type") or record.get("name")), record.get("name"), span)
        elif kind == "step" and record.get("type") == "scorer":
            current = Scope("grader") if record.get("action") == "begin" else outer
        elif kind in ("model", "tool", "subtask"):
            scope = spans.get(to_str(record.get("span_id")), current)
            if kind == "tool" and scope.caller and scope.name == record.get("function") and "origin" not in record:
                scope = scope.caller  # some versions put a call in the span that it opens
            if kind != "subtask":
                yield Event(kind, record, _by_origin(scope, kind, to_str(record.get("origin"))))
            if record.get("events"):
                name = record.get("agent") or record.get("function") or record.get("name")
                yield from events_in(record["events"], _inside(scope, "nested", name, f"nested {id(record)}"))


def _inside(parent: Scope, kind: str, name: Any, span: str) -> Scope:
    if parent.role != "agent":
        return parent
    if kind in ("scorer", "scorers"):  # no others: a span's type defaults to the name that its author gave it
        return Scope("grader")
    if kind == "agent" and not parent.within_agent:
        return Scope(within_agent=True)
    if kind in ("agent", "tool", "nested"):
        return Scope("agent", span, to_str(name), True, parent if kind == "tool" else None)
    return parent


def _by_origin(scope: Scope, kind: str, origin: str) -> Scope:
    if origin in _JUDGES:
        return Scope("grader")
    # A model may be asked on the side, as for a summary. A tool that runs there still acts.
    aside = origin in _SURROUNDINGS or (kind == "model" and origin not in ("", "agent", "tool"))
    return Scope("environment") if aside and scope.role == "agent" else scope
