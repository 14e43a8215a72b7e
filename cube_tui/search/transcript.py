"""What a whole transcript holds: its passages of text, its loops, and its use of tools."""

import json
from typing import Any

from cube_tui.model.episode import Episode, Failure, Step, finite
from cube_tui.search.terms import CALLS_UNKNOWN, HAS_NO_CALL, LOOP_CALLS, LOOPS, ToolUse

PARTS = ("text", "reasoning", "call", "result", "error", "output")
_TEXT, _REASONING, _CALL, _RESULT, _ERROR, _OUTPUT = range(len(PARTS))
ROLES = ("agent", "system", "user", "environment", "grader")
_ROLE_NUMBERS = {role: number for number, role in enumerate(ROLES)}
_AGENT, _ENVIRONMENT, _GRADER = (_ROLE_NUMBERS[role] for role in ("agent", "environment", "grader"))
_WORDS = {None: "null", True: "true", False: "false"}
_PLAIN = {str, int, float}  # most values, which need no call to be written
Passage = tuple[int, int, int, int]  # the entry, the number of the call or 0, the role and the part


def section_of(role: str, part: str) -> str:
    if part in ("call", "error"):
        return f"{part}s"
    if part in ("text", "reasoning") and role in ("agent", "system", "user"):
        return "agent" if role == "agent" else "prompts"
    return "results"


def flat(value: Any) -> str:
    """A value with its strings as they are: in JSON, a quote or a backslash could not be found."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        pairs = [f"{key}: {item if type(item) in _PLAIN else flat(item)}" for key, item in value.items()]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join([flat(item) for item in value]) + "]"
    return _WORDS[value] if value is None or isinstance(value, bool) else str(value)


def _flat_at_any_depth(value: Any) -> str:
    try:
        return flat(value)
    except RecursionError:
        words, pending = [], [value]
        while pending:
            if isinstance(value := pending.pop(), dict):
                pending += [part for pair in reversed(value.items()) for part in reversed(pair)]
            elif isinstance(value, list | tuple):
                pending += reversed(value)
            else:
                words.append(flat(value))
        return " ".join(words)


def _error_text(error: Failure) -> str:
    return "\n".join(filter(None, (str(error), error.traceback, error.output)))


def passages(episode: Episode) -> tuple[list[str], list[Passage]]:
    """Every text of the episode in the order of its timeline, and where each stands."""
    texts: list[str] = []
    places: list[Passage] = []
    calls = 0

    def add(text: str, role: int, part: int) -> None:
        texts.append(text)
        places.append((entry, number, role, part))

    for entry, step in enumerate(episode.steps):  # noqa: B007 (`add` reads it)
        is_call = step.kind == "call"
        calls += is_call
        number, role = calls * is_call, _ROLE_NUMBERS.get(step.role, _AGENT)
        answering = _ENVIRONMENT if is_call else role
        if step.reasoning:
            add(step.reasoning, role, _REASONING)
        if step.text:
            add(step.text, role, _TEXT)
        if is_call or step.args:
            given = step.args.items()
            arguments = [f"{key}={one if type(one) in _PLAIN else _flat_at_any_depth(one)}" for key, one in given]
            add(f"{step.tool}({', '.join(arguments)})", role, _CALL)
        if (result := step.result) is not None and result != "":
            add(result if type(result) is str else _flat_at_any_depth(result), answering, _RESULT if is_call else _TEXT)
        if step.error:
            add(_error_text(step.error), answering, _ERROR)
        if step.rejected:
            add(step.rejected, answering, _ERROR)
        if step.output or step.note or step.info:
            beside = (step.output, step.note, _flat_at_any_depth(step.info or ""))
            add("\n".join(filter(None, beside)), answering, _OUTPUT)
    # The outcome mostly repeats a step, which is then the better place to open.
    entry, number = len(episode.steps), 0
    outcome = [(episode.answer, _AGENT, _TEXT), (episode.reason, _GRADER, _TEXT)]
    outcome += [(_error_text(episode.error), _ENVIRONMENT, _ERROR)] if episode.error else []
    for text, role, part in outcome:
        if text and not any(text in earlier for earlier in reversed(texts)):
            add(text, role, part)
    return texts, places


def _outcome_of(call: Step) -> object:
    return call.result, call.error and (call.error.type, call.error.message), call.media


def _repeats(call: Step, earlier: Step) -> bool:
    try:
        if (call.tool, call.args) != (earlier.tool, earlier.args) or _outcome_of(call) != _outcome_of(earlier):
            return False
        # To Python, 1 and true are equal.
        if repr((call.args, call.result)) == repr((earlier.args, earlier.result)):
            return True
        first, second = (json.dumps([one.args, one.result], sort_keys=True, default=str) for one in (call, earlier))
    except (RecursionError, TypeError, ValueError):
        return False
    return first == second


def has_loop(calls: list[Step]) -> bool:
    """Whether one agent makes the same call and gets the same result three times in a row."""
    streaks: dict[str, tuple[Step, int]] = {}
    for call in calls:
        earlier, length = streaks.get(call.sub_agent, (call, 0))
        length = length + 1 if length and call.tool == earlier.tool and _repeats(call, earlier) else 1
        if length == LOOP_CALLS:
            return True
        streaks[call.sub_agent] = call, length
    return False


def marks_of(episode: Episode, calls: list[Step]) -> int:
    nothing = CALLS_UNKNOWN if episode.calls_gap or episode.call_count else HAS_NO_CALL
    return LOOPS * has_loop(calls) if calls else nothing


def tool_uses(calls: list[Step]) -> list[ToolUse]:
    uses: dict[str, ToolUse] = {}
    for call in calls:
        use = uses.get(call.tool) or uses.setdefault(call.tool, ToolUse(call.tool))
        use.calls += 1
        if call.error or call.rejected:
            use.errors += 1
        if (seconds := finite(call.seconds)) is not None:
            use.timed += 1
            use.seconds += seconds
    return list(uses.values())
