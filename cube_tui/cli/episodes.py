"""`show`, `diff` and `draft`: the commands that take single episodes."""

import argparse
import os
import shutil
from collections.abc import Iterator

from cube_tui.cli.errors import CommandError
from cube_tui.cli.options import grading_files
from cube_tui.cli.output import complain, print_lines, write_file
from cube_tui.export.bug_report import markdown_report, reproduce_command
from cube_tui.export.scores import SCHEMA, strict_json
from cube_tui.formats.journal.reader import JournalReader, read_run
from cube_tui.formats.registry import load_episode
from cube_tui.live.grading import Grading
from cube_tui.live.scan import scan
from cube_tui.model.episode import Episode, Status
from cube_tui.model.row import Row
from cube_tui.render.diff import Diff
from cube_tui.render.json_tree import Folds
from cube_tui.render.lines import BLANK, Line, heading, line
from cube_tui.render.marks import episode_name, joined, label_text, short_path, state_span
from cube_tui.render.scorecard import card_lines
from cube_tui.render.steps import Timeline
from cube_tui.scoring.diagnosis import culprit, explain
from cube_tui.scoring.draft import draft_rubric
from cube_tui.text import score_text, suggestion


def _pick(path: str, wanted: str | None, grading: Grading) -> tuple[Row, Episode]:
    found = scan([path], grading)
    rows = found.rows
    if not rows:
        raise CommandError("{}: {}".format(*found.errors[0]))
    if wanted is not None:
        rows = [row for row in rows if row.id == wanted] or [
            row for row in rows if wanted in (episode_name(row), row.task, row.scenario)
        ]
        if not rows:
            raise CommandError(f"{path} holds no episode {wanted}{suggestion(wanted, (row.id for row in found.rows))}")
    if len(rows) > 1:
        listed = "\n".join(f"  {short_path(row.path)} --episode {row.id}  ({row.status.value})" for row in rows[:20])
        raise CommandError(f"{len(rows)} episodes fit; name one:\n{listed}{chr(10) + '  …' if rows[20:] else ''}")
    return rows[0], load_episode(rows[0].path, rows[0].id)


def _title(row: Row, side: str = "") -> Line:
    facts = [
        state_span(row.status.value),
        (f"score {score_text(row.score)}", ""),
        (row.model, "muted"),
        (label_text(row), "info"),
    ]
    return heading(side + episode_name(row), "  ", *joined(facts))


def _width() -> int:
    return max(60, shutil.get_terminal_size((120, 24)).columns)


def command_show(args: argparse.Namespace) -> int:
    grading = grading_files(args).load_whole()
    row, episode = _pick(args.path, args.episode, grading)
    card = grading.card(episode)
    if args.markdown:
        run = read_run(row.path)[0] if row.format == JournalReader.name and os.path.isdir(row.path) else None
        print(markdown_report(episode, card, reproduce_command(episode, run, getattr(args, "rubric", ()))), end="")
        return 0
    timeline = Timeline(episode, card)
    if args.step and args.step > len(timeline.entries):
        raise CommandError(f"{row.id} has {len(timeline.entries)} steps, so there is no step {args.step}")

    def lines() -> Iterator[Line]:
        yield _title(row)
        yield from (line(text) for text in (explain(episode, card)[0], *episode.notes) if text)
        yield BLANK
        yield from (timeline.line(entry, _width()) for entry in range(len(episode.steps)))
        if args.step or (row.failing and episode.steps):
            entry = timeline.entries[args.step - 1] if args.step else culprit(episode, card)
            yield BLANK
            yield heading(
                f"step {timeline.numbers[entry]}: " if entry in timeline.numbers else "", timeline.title(entry)
            )
            yield from timeline.step_lines(entry, Folds())
        yield BLANK
        yield from card_lines(episode, card, row, grading.scorer_name)

    print_lines(lines(), args)
    return 0


def command_diff(args: argparse.Namespace) -> int:
    if len(args.episode) > 2:
        raise CommandError("give --episode once for both paths, or twice for one each")
    grading, wanted = grading_files(args).load_whole(), (args.episode * 2 or [None, None])[:2]
    (row_a, a), (row_b, b) = (_pick(path, name, grading) for path, name in zip(args.paths, wanted, strict=True))
    for episode in (a, b):
        if episode.calls_gap and not episode.calls:
            raise CommandError(f"{episode.id} has no calls to compare: {episode.calls_gap}")
    diff = Diff(a, b)
    if args.json:
        sides = {
            name: {"path": row.path, "id": row.id, "status": row.status.value, "score": row.score}
            for name, row in (("a", row_a), ("b", row_b))
        }
        parted = None if diff.divergence is None else {"a": diff.divergence, "b": diff.divergence}
        aligned = [{"a": pair.a, "b": pair.b, "same": pair.same} for pair in diff.pairs]
        print(strict_json({"schema": SCHEMA, "first_divergence": parted, **sides, "alignment": aligned}))
        return 0
    table = (diff.line(index, _width()) for index in range(len(diff.pairs)))
    detail = diff.detail_lines(diff.divergence - 1) if diff.divergence else ()
    print_lines(
        [_title(row_a, "A  "), _title(row_b, "B  "), BLANK, *table, BLANK, diff.summary(), *diff.caveats(), *detail],
        args,
    )
    return 0


def command_draft(args: argparse.Namespace) -> int:
    row, episode = _pick(args.path, args.episode, Grading())
    text = draft_rubric(episode)
    if row.status is not Status.PASSED:
        complain(f"warning: {row.id} is {row.status.value}, so it may be a poor example")
    if args.output:
        write_file(args.output, text, "x")
    else:
        print(text, end="")
    return 0
