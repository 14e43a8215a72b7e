"""Adds the messages that a solver rewrote to a timeline, which has them as the model saw or wrote them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from cube_tui.formats.inspect.messages import content_of, resolve
from cube_tui.formats.io.values import to_str
from cube_tui.model.episode import Role, Step

_ROLES: dict[str, Role] = {"assistant": "agent", "system": "system", "user": "user"}


def add_rewrites(
    steps: list[Step], messages: Iterable[dict[str, Any]], origins: dict[str, Step], attachments: dict[str, Any]
) -> None:
    """Add each of these messages whose words no step has. `origins` has the step of each message's id.

    A message goes after the turn of the one with its id, or else after the last turn.
    """
    replies = {step.text.strip() for step in steps} | {""}
    others = {step.result.strip() for step in steps if isinstance(step.result, str)} | {""}
    last_call = next((step for step in reversed(steps) if step.kind == "call"), None)
    last_turn = max((step.turn for step in steps), default=0)
    by_turn: dict[int, list[Step]] = defaultdict(list)
    for message in messages:
        text = content_of(resolve(message.get("content"), attachments)).text
        origin = origins.get(to_str(message.get("id")))
        role = to_str(message.get("role"))
        shown = replies if role == "assistant" and message.get("source") != "input" else others
        if text.strip() in shown or _only_adds_the_answer(text, origin or last_call, shown):
            continue
        shown.add(text.strip())
        step = Step(role, kind="message", role=_ROLES.get(role, "environment"), note="as the solver rewrote it")
        step.turn, step.sub_agent = (origin.turn, origin.sub_agent) if origin else (last_turn, "")
        step.raw = resolve(message, attachments)
        if step.role == "agent":
            step.text = text
        else:
            step.result = text
        by_turn[step.turn].append(step)
    if by_turn:
        steps[:] = _merged(steps, by_turn)


def _only_adds_the_answer(text: str, call: Step | None, shown: set[str]) -> bool:
    """`react()` moves the answer from its submit call to the end of the message, which says nothing new."""
    answers = (call.result, *call.args.values()) if call else ()
    return any(isinstance(answer, str) and text.removesuffix(answer).strip() in shown for answer in answers)


def _merged(steps: list[Step], by_turn: dict[int, list[Step]]) -> list[Step]:
    ends = {step.turn: step for step in steps if step.role != "grader"}
    merged = []
    for step in steps:
        merged.append(step)
        if ends.get(step.turn) is step:
            merged += by_turn.pop(step.turn, [])
    return merged + [step for left_over in by_turn.values() for step in left_over]
