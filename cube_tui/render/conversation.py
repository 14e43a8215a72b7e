"""An episode as one transcript. It is made in passages, so that only those in view cost anything."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from cube_tui.model.episode import Status, Step
from cube_tui.render.calls import Call, result_summary
from cube_tui.render.code import diff_lines, is_diff
from cube_tui.render.faults import error_lines
from cube_tui.render.images import media_lines
from cube_tui.render.json_tree import Folds, is_large, value_lines
from cube_tui.render.lines import BLANK, Line, Span, bar, fit, line, spread, text_lines, width_of, wrap
from cube_tui.render.markdown import markdown_lines
from cube_tui.render.marks import CLASSES, in_words, joined, state_span
from cube_tui.render.steps import Timeline, paused_lines, profile_lines
from cube_tui.scoring.card import CallClass
from cube_tui.text import as_text, duration

Passage = tuple[int, int]  # an entry of the timeline, and which part of it. The entry past the last is the outcome
_CHUNK = 8192  # characters of a long text in one passage
_LONG = 2 * _CHUNK
_FOLDED = {
    "system": 2,
    "reasoning": 6,
    "user": 12,
    "agent": 200,
    "body": 14,
    "error": 3,
    "output": 3,
}  # lines that show unasked
_TAGS = {CallClass.REQUIRED: "required", CallClass.FORBIDDEN: "FORBIDDEN", CallClass.FAILED: "failed"}
_TIME_THAT_MATTERS = 1.0


@dataclass
class Unfolding:
    """Which entries are shown whole."""

    everything: bool = False
    toggled: set[int] = field(default_factory=set)

    def is_open(self, entry: int) -> bool:
        return self.everything != (entry in self.toggled)


class Conversation:
    def __init__(self, timeline: Timeline, unfolding: Unfolding, picture_rows: int = 0) -> None:
        self.timeline, self._unfolding, self._picture_rows = timeline, unfolding, picture_rows
        self._episode, self._card, self._steps = timeline.episode, timeline.card, timeline.episode.steps
        self._gutter = max(8, len(str(len(timeline.entries))) + 4)
        self._timed = self._episode.format == "cube-tui" or timeline.slowest >= _TIME_THAT_MATTERS
        self._long_texts: dict[int, list[tuple[str, str]]] = {}
        self.outcome = len(self._steps)
        self.clock = ""  # of the call in flight

    def passages(self) -> list[Passage]:
        unfolding, found = self._unfolding, [(entry, 0) for entry in range(self.outcome + 1)]
        for entry in range(self.outcome) if unfolding.everything else unfolding.toggled:
            if entry < self.outcome and unfolding.is_open(entry):
                chunks = sum(_chunks(text) for _, text in self._long(entry))
                found += [(entry, part) for part in range(1, chunks + 1)]
        return sorted(found) if len(found) > self.outcome + 1 else found

    def _long(self, entry: int) -> list[tuple[str, str]]:
        """What is too long for the entry's own passage, and follows it as plain text."""
        if entry not in self._long_texts:
            step = self._steps[entry]
            values = {"thinks": step.reasoning, "text": step.text, "args": step.args, "result": step.result}
            self._long_texts[entry] = [
                (name, as_text(value, indent=2)) for name, value in values.items() if is_large(value, _LONG)
            ]
        return self._long_texts[entry]

    def lines(self, passage: Passage, width: int) -> list[Line]:
        """The line that the cursor stands on has the entry as its target."""
        entry, part = passage
        if entry == self.outcome:
            return list(self._outcome(width))
        step, before = self._steps[entry], self._steps[entry - 1] if entry else None
        margin: list[Span] = [("  │ ", "info")] if step.sub_agent else []
        room = max(10, width - self._gutter - width_of(margin))
        body = list(self._chunk(entry, part, room) if part else self._entry(entry, step, room))
        if not part and not any(one.target is not None for one in body):
            body[0] = Line(body[0].spans, entry)
        lines = [Line([*margin, *one.spans], one.target) for one in body] if margin else body
        if part or before is None:
            return lines
        if step.sub_agent and step.sub_agent != before.sub_agent:
            return [BLANK, line(("  ↳ sub-agent ", "info"), (step.sub_agent, "info strong")), *lines]
        in_a_row = step.kind == before.kind == "call" and not (step.text or step.reasoning)
        return lines if in_a_row and step.sub_agent == before.sub_agent else [Line(margin), *lines]

    def _labelled(self, label: Span, lines: Iterable[Line], most: int | None = None) -> Iterator[Line]:
        """Lines that are wrapped already, behind the gutter. Past `most`, the rest is folded."""
        shown = list(lines if most is None else islice(lines, most + 2))
        if most is not None and len(shown) > most + 1:
            shown[most:] = [line(("… more", "accent"))]
        for number, one in enumerate(shown):
            lead = (" " * self._gutter, "") if number else (fit(label[0], self._gutter - 1) + " ", label[1])
            yield Line([lead, *one.spans])

    def _plain(
        self, lines: Iterable[Line], room: int, most: int | None = None, label: Span = ("", "")
    ) -> Iterator[Line]:
        return self._labelled(label, (part for one in lines for part in wrap(one, room)), most)

    def _words(self, label: Span, text: str, room: int, kind: str, is_open: bool) -> Iterator[Line]:
        role = "muted" if kind in ("reasoning", "system") else ""
        if len(text) <= _LONG:
            yield from self._labelled(label, markdown_lines(text, room, role), None if is_open else _FOLDED[kind])
        elif not is_open:
            yield from self._plain(text_lines(text[:_LONG], role), room, min(20, _FOLDED[kind]), label)

    def _entry(self, entry: int, step: Step, room: int) -> Iterator[Line]:
        is_open, speaker = self._unfolding.is_open(entry), self._speaker(entry, step)
        long = {name for name, _ in self._long(entry)} if is_open else set()
        said = list(self._speech(step, speaker, room, is_open))
        yield from said
        label = ("", "") if said else speaker
        if step.kind == "call":
            yield from self._call(entry, step, room, is_open, "args" in long)
        elif _is_a_users_call(step):
            yield from self._labelled(label, [Line(spread(Call(step.tool, step.args).headline(""), [], room))])
        elif speaker[0] == step.tool and not is_open and _has_only_a_result(step):
            summary = spread(result_summary(step.result, room - 16), self._tail(entry, step, room), room)
            yield from self._labelled(speaker, [Line(summary)])
            return
        elif not said or step.reward is not None:
            title = "" if speaker[0] == step.tool else in_words(step.tool)
            yield from self._labelled(label, [Line(spread([(title, "muted")], self._tail(entry, step, room), room))])
        if is_open and (costs := joined(self.timeline.costs(step))):
            yield from self._plain([Line(costs)], room)
        repeats_its_error = step.error is not None and (bool(step.error.frames) or step.result == "")
        if step.result is not None and not (
            _is_spoken(step) or "result" in long or (repeats_its_error and not is_open)
        ):
            yield from self._result(step.result, room, is_open)
        yield from self._aftermath(entry, step, room, is_open)

    def _speech(self, step: Step, speaker: Span, room: int, is_open: bool) -> Iterator[Line]:
        if step.reasoning:
            yield from self._words(("thinks", "muted"), step.reasoning, room, "reasoning", is_open)
        kind = step.role if step.role in ("system", "user") else "agent"
        for text in filter(None, (step.text, step.result if _is_spoken(step) else "")):
            yield from self._words(speaker, text, room, kind, is_open)

    def _aftermath(self, entry: int, step: Step, room: int, is_open: bool) -> Iterator[Line]:
        if step.info and (is_open or step.done):
            told = value_lines(step.info, "info", Folds(), "") if is_open else [Line(result_summary(step.info, room))]
            yield from self._plain(told, room, label=("info", "info"))
        if step.output:
            printed = text_lines(step.output, "muted")
            yield from self._plain(printed, room, None if is_open else _FOLDED["output"], ("prints", "muted"))
        for media in step.media:
            yield from self._labelled(("", ""), media_lines(media, room, self._picture_rows * is_open, indent=""))
        yield from self._plain(self._remarks(entry, step), room)
        if step.error:
            most = None if is_open or step.error == self._episode.error else _FOLDED["error"]
            yield from self._plain(error_lines(step.error, whole=is_open), room, most)
        if is_open:
            yield from self._plain(profile_lines(step), room)

    def _speaker(self, entry: int, step: Step) -> Span:
        if step.role == "user":
            opens = entry < 5 and all(one.role in ("system", "environment") for one in self._steps[:entry])
            return "task" if opens else "user", "accent"
        if step.role == "system":
            return "system", "muted"
        if step.role in ("agent", "") and step.kind in ("call", "message"):
            return "agent", "info"
        return "reset" if step.tool == "reset" else {"start": "start", "end": "end"}.get(step.kind, "env"), "muted"

    def _call(self, entry: int, step: Step, room: int, is_open: bool, long_arguments: bool) -> Iterator[Line]:
        kind, call = self.timeline.class_of(entry), Call(step.tool, step.args)
        wrong = bool(step.error) or kind is CallClass.FORBIDDEN
        mark: Span = (
            CLASSES[kind][:2] if kind and kind is not CallClass.READ else ("!" if step.error else " ", "warning")
        )
        number = f"{self.timeline.numbers[entry]:>{self._gutter - 4}} "
        head = spread(call.headline("bad" if wrong else ""), self._tail(entry, step, room), room)
        yield Line([(number, "muted"), (mark[0] + "  ", mark[1]), *head], entry)
        if not long_arguments:
            yield from self._plain(call.body(), room, None if is_open else _FOLDED["body"])
            if is_open and (arguments := call.other_arguments):
                yield from self._plain(value_lines(arguments, "arguments", Folds()), room)

    def _tail(self, entry: int, step: Step, room: int) -> list[Span]:
        kind, rule = self.timeline.class_of(entry), self._card.rules.get(self.timeline.numbers.get(entry, 0))
        tail: list[Span] = []
        if step.reward:
            tail.append((f"  reward {step.reward:g}", "info"))
        elif step.reward is not None and (
            step.kind == "end" or step.done or (entry == self.outcome - 1 and not self._episode.pending)
        ):
            tail.append(("  reward 0", "info"))
        if step.rejected:
            tail.append(("  rejected", "warning strong"))
        elif kind is CallClass.FORBIDDEN:
            tail.append(("  DANGEROUS" if rule and rule.dangerous else "  FORBIDDEN", "bad strong"))
        elif kind and room >= 36:
            tail.append((f"  {_TAGS.get(kind, CLASSES[kind][2])}", CLASSES[kind][1]))
        if self._timed and step.seconds is not None:
            tail.append((f" {duration(step.seconds):>6}", "muted"))
            if room >= 50:
                share = step.seconds / (self.timeline.slowest or 1)
                tail += [(" ", ""), *((text.replace("·", " "), role) for text, role in bar(share, 6, "accent"))]
        return tail

    def _result(self, result: Any, room: int, is_open: bool) -> Iterator[Line]:
        if isinstance(result, str) and len(result) <= _LONG and is_diff(result):
            lines = self._plain(diff_lines(result), room - 2, None if is_open else _FOLDED["body"])
        elif is_open:
            lines = self._plain(value_lines(result, "result", Folds(), indent=""), room - 2)
        else:
            lines = self._labelled(("", ""), [Line(result_summary(result, room - 2))])
        for number, one in enumerate(lines):
            yield Line([one.spans[0], ("  " if number else "← ", "muted"), *one.spans[1:]])

    def _remarks(self, entry: int, step: Step) -> Iterator[Line]:
        number, card = self.timeline.numbers.get(entry, 0), self._card
        rule, kind = card.rules.get(number), self.timeline.class_of(entry)
        if rule and kind is CallClass.FORBIDDEN:
            yield line(("rubric: forbidden", "bad"), (f", {rule.rationale}" * bool(rule.rationale), "bad"))
        elif rule and rule.rationale and self._unfolding.is_open(entry):
            yield line((f"rubric: {rule.rationale}", "muted"))
        early = next((pair for pair in (*card.broken, *card.unfounded) if pair.second_step == number), None)
        if early:
            yield line((f"rubric: {early}", "bad"))
        if step.note:
            yield line((step.note, "warning"))

    def _piece(self, entry: int, part: int) -> tuple[str, str]:
        """A chunk of a long text, with the text's name if it is the first."""
        part -= 1
        for name, text in self._long(entry):
            if part < _chunks(text):
                return name * (part == 0), text[_cut(text, part) : _cut(text, part + 1)].removesuffix("\n")
            part -= _chunks(text)
        return "", ""

    def _chunk(self, entry: int, part: int, room: int) -> Iterator[Line]:
        name, piece = self._piece(entry, part)
        return self._plain(map(line, piece.split("\n")), room, label=(name, "muted"))

    def may_hold(self, passage: Passage, search_term: str) -> bool:
        """Spares a search the wrapping of chunks that do not have that lower-case text."""
        return not passage[1] or search_term in self._piece(*passage)[1].lower()

    def _outcome(self, width: int) -> Iterator[Line]:
        """The call in flight, or how it all ended."""
        episode, room = self._episode, max(10, width - self._gutter)
        if pending := episode.pending:
            paused = pending.proposal is not None
            last = self._steps[-1] if self._steps else None
            # Some recordings list a call as soon as it starts.
            begun = last is not None and last.kind == "call" and last.result is None and last.error is None
            listed = begun and last is not None and pending.label.startswith(f"{last.tool}(")
            number = f"{'' if listed else len(self.timeline.entries) + 1:>{self._gutter - 4}} "
            role = "info" if paused else "accent"
            head = spread(
                [("running" if listed else pending.label, role)],
                [(f" {'paused' if paused else self.clock}" + " " * 7 * (room >= 50), role)],
                room,
            )
            yield Line([(number, "muted"), ("‖  " if paused else "●  ", role), *head], self.outcome)
            if paused:
                yield from self._plain(paused_lines(pending, last, Folds(), (room, self._picture_rows)), room)
            return
        state = episode.activity or "running" if episode.status is Status.INCOMPLETE else self._card.status.value
        text, role = state_span(
            state if state in ("queued", "stale") or episode.status is not Status.INCOMPLETE else "incomplete"
        )
        yield from [BLANK] * bool(self._steps)
        yield Line([(" " * (self._gutter - 3) + text[0] + "  ", role), (text[2:], f"{role} strong")], self.outcome)
        yield from self._plain(self._findings(), room)

    def _findings(self) -> Iterator[Line]:
        episode, card = self._episode, self._card
        ended = episode.status is not Status.INCOMPLETE
        for action in card.missed[:20] if ended else ():
            yield line((f"missed {action.label}", "bad"), (f"  {action.rationale}" * bool(action.rationale), "muted"))
        yield from [line((f"and {len(card.missed) - 20:,} more", "muted"))] * (ended and len(card.missed) > 20)
        for check in (check for check in card.checks if check.passed is False):
            yield line((f"check failed: {check.name}", "bad"), (f"  {check.detail[:2000]}" * bool(check.detail), ""))
        if episode.error and all(step.error != episode.error for step in self._steps):
            yield from error_lines(episode.error, whole=self._unfolding.is_open(self.outcome))
        elif episode.error and episode.error.led_to:
            yield line(f"{episode.error}; then {episode.error.led_to}")
        elif episode.reason and not episode.error:
            yield from text_lines(episode.reason)
        for note in (card.gap or episode.calls_gap, *episode.notes):
            yield from text_lines(note, "warning") if note else ()


def _is_spoken(step: Step) -> bool:
    """A prompt is recorded as a result, so that it can be compared like an observation."""
    return step.kind != "call" and step.tool == step.role in ("system", "user") and isinstance(step.result, str)


def _is_a_users_call(step: Step) -> bool:
    """A simulated user's, which is shown and never scored."""
    return bool(step.args) or (step.role == "user" and step.tool not in ("", "user", "task") and not step.text)


def _has_only_a_result(step: Step) -> bool:
    others = (step.error, step.media, step.note, step.text, step.reasoning, step.output)
    return step.result is not None and not (_is_spoken(step) or any(others))


def _chunks(text: str) -> int:
    return -(-len(text) // _CHUNK)


def _cut(text: str, chunk: int) -> int:
    """Where that chunk starts: at the start of a line, if one is near."""
    at = chunk * _CHUNK
    return text.rfind("\n", at - _CHUNK // 2, at) + 1 or at if 0 < at < len(text) else at
