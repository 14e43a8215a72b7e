"""Which tool error or rejected call an episode's failure goes back to."""

import json
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from .redaction import redact_data
from .report import Report, shortfall
from .values import Event

REJECTED = "rejected call"
_MOST_SAID = 240


class Mishap(NamedTuple):
    step: int
    error: Event
    call: tuple[str, ...]  # its tool and values, under whatever names

    @property
    def kind(self) -> str:
        """The same for one fault of one tool, whatever the values, and also once its line has moved."""
        places = re.findall(r'File "[^\n]*", line \d+, (in [^\n]*(?:\n    [^\n]*)?)', self.error.get("traceback", ""))
        return f"{self.call[0]}: {self.error['type']}: {places[-1] if places else self.error['message']}"


def _call(action: Event) -> tuple[str, ...]:
    arguments = action["arguments"]
    return action["name"], *sorted(map(repr, arguments.values() if isinstance(arguments, dict) else [arguments]))


def errors_of(event: Event) -> list[Event | None]:
    """Of a step, one for each action. Of several sent together, the error goes to the one in its traceback."""
    errors: list[Event | None] = [
        {"type": REJECTED, "message": why} if why else None
        for why in event.get("rejected") or [""] * len(event["actions"])
    ] or [None]
    if error := event["error"]:
        functions = re.findall(r'File ".*", line \d+, in (\w+)', error.get("traceback", ""))
        named = [index for index, action in enumerate(event["actions"]) if action["name"] in functions]
        at = named[-1] if named else -1
        if not errors[at] or error.get("frames"):
            errors[at] = error
    return errors


def _refusal(failure: Event) -> Mishap | None:
    """If `step()` raised because of the call itself, as CUBE's does for a tool that it does not have."""
    why, error = next(filter(None, failure.get("rejected", ())), ""), failure["error"]
    return Mishap(failure["step"], {**error, "type": REJECTED, "message": why}, ("",)) if why else None


class Blame:
    """Is given each step, and keeps the mishaps that the agent did not make good by sending the call again."""

    def __init__(self) -> None:
        self.first: Mishap | None = None
        self._open: dict[tuple[str, ...], Mishap] = {}
        self._streak: Mishap | None = None  # the first of the failed steps that the episode ends with
        self._done = False

    @property
    def kinds(self) -> set[str]:
        """If the episode passed, it shows that these do no harm."""
        return {mishap.kind for mishap in self._open.values()}

    def add(self, event: Event) -> None:
        if not (self._open or event["error"] or event.get("rejected")):
            return
        mishaps, self._done = [], event["done"]
        for action, error in zip(event["actions"] or [{"name": "", "arguments": {}}], errors_of(event), strict=False):
            if error:
                mishaps.append(Mishap(event["step"], error, _call(action)))
                self._open.setdefault(mishaps[-1].call, mishaps[-1])
            else:
                self._open.pop(_call(action), None)
        if mishaps:
            self.first = self.first or mishaps[0]
            keeps = self._streak and (self._streak.error["type"] != REJECTED or not event["error"])
            self._streak = self._streak if keeps else mishaps[0]
        else:
            self._streak = None

    def culprit(self, failure: Event | None, harmless: Collection[str] = ()) -> Mishap | None:
        """`failure` is the exception that ended the episode, if one did. The cube's own crash stays its own cause.

        A mishap of a `harmless` kind is only blamed if the episode got stuck on it.
        """
        if failure and failure["phase"] != "agent":
            return _refusal(failure)
        if failure and failure["error"]["type"] != "StopIteration":
            raised = failure["error"].get("traceback", "").startswith("Traceback")  # not a timeout or a signal
            return self._streak if raised and failure["error"]["type"] != "Breakpoint" else None
        last = [one for one in [self._streak] if one and not (self._done and one.kind in harmless)]
        mishaps = [*last, *(one for one in self._open.values() if one.kind not in harmless)]
        return next((one for one in mishaps if one.error["type"] != REJECTED), next(iter(mishaps), None))


def consequence(report: Report, failure: Event | None, said: str) -> str:
    """How the episode ended, to follow the error that is blamed for it."""
    if failure is None:
        return explained(report, said)
    error = failure["error"]
    if error["type"] == "StopIteration":
        return "the scripted agent ran out of actions"
    return f"{'the agent' if failure['phase'] == 'agent' else 'step()'} raised {error['type']}: {error['message']}"


def explained(report: Report, said: str) -> str:
    why = shortfall(report)
    return f"{why} ({said})" if why and said and not report["error"] else why


def info_text(info: Any) -> str:
    """What `evaluate()` said, as in `got 50, wanted 45`. A long value leaves room for the others."""
    if not isinstance(info, dict) or not info:
        return ""
    room = max(40, _MOST_SAID // len(info))
    parts = []
    for name, value in redact_data(info).items():
        wordy = isinstance(value, str) and " " in value.strip() and "\n" not in value
        text = f"{name}: {value}" if wordy else f"{name} {json.dumps(value, ensure_ascii=False)}"
        parts.append(text if len(text) <= room else text[: room - 1] + "…")
    said = ", ".join(parts)
    return said if len(said) <= _MOST_SAID else said[: _MOST_SAID - 1] + "…"
