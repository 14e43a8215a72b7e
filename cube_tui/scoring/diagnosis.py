"""Explain why and where an episode failed, in words that are the same for other failures with that cause."""

import os
import re

from msgspec import structs

from cube_tui.model.episode import Episode, Failure, Status, Step
from cube_tui.runner.redaction import redact
from cube_tui.scoring.card import CallClass, ScoreCard
from cube_tui.text import call_text, shorten

DIFFERS = "differs from the recorded run"  # A replay's note on a step begins with this.
_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)(?:,? in (\S+))?')
_SHORT_FRAME = re.compile(r"^(\S+\.py):(\d+):(?: in (\S+))?", re.MULTILINE)
_LIBRARY = re.compile(r"site-packages|/lib/python\d|/cube_tui/(?:runner|harness)/|^<")
_VARYING = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b0x[0-9a-f]+|\b(?=\w*\d)\w{6,}\b|\d+(?:\.\d+)?")
# This matches a suite's reason without what evaluate() said.
_SUITE_REASON = re.compile(r"(?:wrong reward|never done|the reward is NaN)[^(]*(?= \()")
_QUOTED = re.compile(r"'([^']*)'")


def origin(failure: Failure) -> tuple[str, int, str] | None:
    """Return the file, line and function of the innermost frame, preferring the user's code to a library's."""
    if failure.frames:
        return failure.frames[-1].file, failure.frames[-1].line, failure.frames[-1].function
    frames = _FRAME.findall(failure.traceback) or _SHORT_FRAME.findall(failure.traceback)
    own = [frame for frame in frames if not _LIBRARY.search(frame[0])] or frames
    return (own[-1][0], int(own[-1][1]), own[-1][2]) if own else None


def without_numbers(text: str) -> str:
    return _VARYING.sub("N", text)


def _generalised(text: str) -> str:
    """Return the first line with its numbers and ids folded away, so that failures with one cause read the same."""
    # Secrets go first, since one whose numbers are folded away can no longer be recognised.
    return shorten(without_numbers(redact(text[:600].split("\n")[0])[:300]), 120)


def _without_data(error: Failure) -> str:
    """Return the error's message without the values that the failing line worked on, since one bug meets many."""
    if not error.frames:
        return error.message
    if error.type == "KeyError" and _QUOTED.fullmatch(error.message):
        return "'…'"
    message = error.message[:300]
    for text in error.frames[-1].locals.values():
        found = _QUOTED.fullmatch(text)
        if found and found[1]:
            message = re.sub(rf"(?<!\w){re.escape(found[1])}(?!\w)", "…", message)
    return message


def fault_key(error: Failure) -> tuple[object, ...]:
    """Return a key that is equal for failures that are one bug: the same exception from the same line."""
    place = origin(error)
    return error.type, place or _generalised(error.message)


def explain(episode: Episode, card: ScoreCard, calls: list[Step] | None = None) -> tuple[str, str]:
    """Return one line on what went wrong, and the same line with what varies between episodes folded away.

    `calls` saves picking the episode's calls out of its steps again.
    """
    if episode.excluded:
        return episode.excluded, ""
    if error := episode.error:
        where = f" in {error.where}" if error.where else ""
        frame = origin(error)
        place = ""
        if frame:
            file, _, function = frame
            place = f" at {os.path.basename(file)}" + (f":{function}" if function else "")
        reason = f"{error.type}{where}: {error.message}" if error.type and error.message else f"{error}{where}"
        if error.led_to:
            reason = f"{shorten(reason, 200)}; then {error.led_to}"
        return shorten(reason, 400), f"{error.type}{place}: {_generalised(_without_data(error))}".strip(": ")
    if card.gap and card.status is Status.UNVERIFIABLE:
        return card.gap, card.gap
    if card.status in (Status.PASSED, Status.FAILED, Status.UNSCORED):
        finding = _main_finding(episode, card, calls)
        if finding:
            return finding
    reason = episode.reason or card.gap
    if not reason and card.status is Status.FAILED:
        if episode.reward is None:
            return "recorded as failed", "recorded as failed"
        short = f"{episode.reward:g}"
        return f"reward {episode.reward if short == '1' else short}, and passing takes 1", "reward below 1"
    plain = _SUITE_REASON.match(reason)
    return shorten(reason, 400), _generalised(plain[0] if plain else reason)


def _main_finding(episode: Episode, card: ScoreCard, calls: list[Step] | None) -> tuple[str, str] | None:
    """Return the reason and the cause for the gravest thing that the card found, if it found anything."""
    if step := card.worst_step:
        rule = card.rules[step]
        call = (calls or episode.calls)[step - 1]
        kind = "dangerous" if rule.dangerous else "forbidden"
        why = f" ({rule.rationale})" if rule.rationale else ""
        return f"{kind} {call_text(call.tool, call.args)} at step {step}{why}", f"{kind} {rule.label}"
    # A benchmark grades the end state: a look-up that was skipped is no cause, and a change that it did not expect is.
    by_end_state = card.truth and card.truth.from_benchmark and all(action.look_up for action in card.missed)
    if by_end_state and (card.status is not Status.FAILED or episode.status is Status.FAILED):
        card = structs.replace(card, missed=[], checks=[] if card.first_extraneous_step else card.checks)
    if card.missed:
        cause = f"missed {card.missed[0].label}"
        return cause + (f" and {len(card.missed) - 1} more" if len(card.missed) > 1 else ""), cause
    if card.broken:
        return str(card.broken[0]), str(card.broken[0])
    failed = [check for check in card.checks if check.passed is False]
    if failed and (card.truth or not episode.reason):
        cause = f"check failed: {failed[0].name}"
        return cause + (f" ({failed[0].detail})" if failed[0].detail else ""), cause
    step = card.first_extraneous_step
    if step and (card.has_procedure or card.rubric.strict):
        call = (calls or episode.calls)[step - 1]
        cause = f"extraneous {call_text(call.tool, call.args)}"
        return f"{cause} at step {step}", cause
    return None


def call_entries(episode: Episode) -> list[int]:
    """Return each call's index in the timeline."""
    return [index for index, step in enumerate(episode.steps) if step.kind == "call"]


def problems(episode: Episode, card: ScoreCard) -> list[int]:
    """Return the timeline entries that are worth a look, with the one that best explains a failure first."""
    entries = call_entries(episode)
    failed = [index for index, step in enumerate(episode.steps) if step.error]
    fatal = [index for index in failed if episode.error and episode.steps[index].error == episode.error][:1]
    if episode.error and not fatal and episode.steps:
        fatal = [len(episode.steps) - 1]
    forbidden = [entries[index] for index, kind in enumerate(card.classes) if kind is CallClass.FORBIDDEN]
    early = sorted(entries[pair.second_step - 1] for pair in (*card.broken, *card.unfounded))
    expected = {entries[step - 1] for step, rule in card.rules.items() if rule.expect_error}
    regressed = [index for index, step in enumerate(episode.steps) if step.note.startswith("regression")]
    unexpected = [index for index in failed if index not in expected]
    differing = [index for index, step in enumerate(episode.steps) if step.note.startswith(DIFFERS)]
    return list(dict.fromkeys([*differing, *fatal, *forbidden, *early, *unexpected, *regressed]))


def culprit(episode: Episode, card: ScoreCard) -> int:
    """Return the timeline entry that best explains a failure: the first problem, or else where the episode ended."""
    if found := problems(episode, card):
        return found[0]
    last = len(episode.steps) - 1
    wrong_answer = card.truth is not None and card.truth.answer is not None
    return max(0, last if wrong_answer else max(call_entries(episode), default=last))
