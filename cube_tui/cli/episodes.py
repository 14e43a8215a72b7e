"""`show`, `diff` and `draft`: the commands that take single episodes."""

import argparse
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from cube_tui.cli.errors import CommandError
from cube_tui.cli.output import complain, print_lines
from cube_tui.cli.reading import open_unscored, troubles_of
from cube_tui.client import Client
from cube_tui.export import file_kinds
from cube_tui.export.bug_report import markdown_report, reproduce_command
from cube_tui.export.drafts import shareable_draft
from cube_tui.export.files import OutputFile
from cube_tui.export.json_text import SCHEMA, strict_json
from cube_tui.model.episode import Episode, Status
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.model.suite import SuiteRun
from cube_tui.protocol.answers import Opened
from cube_tui.protocol.requests import Match, OpenEpisode, Query
from cube_tui.render.annotations import annotation_spans
from cube_tui.render.conversation import Conversation, Unfolding
from cube_tui.render.diff import Diff
from cube_tui.render.json_tree import Folds
from cube_tui.render.lines import BLANK, Line, heading, line
from cube_tui.render.marks import episode_name, joined, label_text, short_path, state_span
from cube_tui.render.scorecard import card_lines
from cube_tui.render.steps import Timeline
from cube_tui.scoring.card import ScoreCard
from cube_tui.scoring.diagnosis import culprit, explain
from cube_tui.text import score_text, suggestion


class Picked(NamedTuple):
    row: Row
    episode: Episode
    card: ScoreCard
    suite: SuiteRun | None
    scorer: str


def _choose(rows: list[Row], path: str, wanted: str | None) -> Row:
    if wanted is not None:
        fitting = [row for row in rows if row.id == wanted] or [
            row for row in rows if wanted in (episode_name(row), row.task, row.scenario)
        ]
        if not fitting:
            raise CommandError(f"{path} holds no episode {wanted}{suggestion(wanted, (row.id for row in rows))}")
        rows = fitting
    rows = [row for row in rows if not row.superseded] or rows
    if len(rows) > 1:
        listed = "\n".join(f"  {short_path(row.path)} --episode {row.id}" for row in rows[:20])
        raise CommandError(f"{len(rows)} episodes fit; name one:\n{listed}{chr(10) + '  …' if rows[20:] else ''}")
    return rows[0]


def pick_row(client: Client, path: str, wanted: str | None) -> Row:
    def listed(*matches: Match) -> list[Row]:
        queries = Query(matches=matches), Query(filters=("is:superseded",), matches=matches)
        return [row for query in queries for row in client.rows(query) if row.format != UNREADABLE]

    rows = (listed(Match("id", (wanted,))) if wanted else []) or listed()
    if not rows:
        raise CommandError("{}: {}".format(*[*troubles_of(client).errors, (path, "no episode found")][0]))
    return _choose(rows, path, wanted)


def _pick(args: argparse.Namespace, path: str, wanted: str | None) -> Picked:
    with open_unscored(args, [path]) as client:
        for file, cause in client.scoring_errors.items():
            raise CommandError(f"{file}: {cause}")
        row = client.scored(pick_row(client, path, wanted))
        opened = client.ask(OpenEpisode(row.key), Opened)
        return Picked(row, opened.episode, opened.card, opened.suite, client.scoring_config.scorer)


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
    row, episode, card, run, scorer = _pick(args, args.path, args.episode)
    if args.markdown:
        command = reproduce_command(episode, run, getattr(args, "rubric", ()), getattr(args, "layout", ()))
        print(markdown_report(episode, card, command, row, scorer), end="")
        return 0
    timeline = Timeline(episode, card)
    if args.step and args.step > len(timeline.entries):
        raise CommandError(f"{row.id} has {len(timeline.entries)} steps, so there is no step {args.step}")

    def lines() -> Iterator[Line]:
        yield _title(row)
        if annotated := annotation_spans(row):
            yield Line(annotated)
        reason = row.reason if scorer else explain(episode, card)[0]
        yield from (line(text) for text in (reason, *episode.notes) if text)
        yield BLANK
        if args.full:
            conversation = Conversation(timeline, Unfolding(everything=True))
            yield from (one for passage in conversation.passages() for one in conversation.lines(passage, _width()))
        else:
            yield from (timeline.line(entry, _width()) for entry in range(len(episode.steps)))
        if args.step or (row.failing and episode.steps and not args.full):
            entry = timeline.entries[args.step - 1] if args.step else culprit(episode, card)
            yield BLANK
            yield heading(
                f"step {timeline.numbers[entry]}: " if entry in timeline.numbers else "", timeline.title(entry)
            )
            yield from timeline.step_lines(entry, Folds())
        yield BLANK
        yield from card_lines(episode, card, row, scorer)

    print_lines(lines(), args)
    return 0


def command_diff(args: argparse.Namespace) -> int:
    if len(args.episode) > 2:
        raise CommandError("give --episode once for both paths, or twice for one each")
    wanted = (args.episode * 2 or [None, None])[:2]
    (row_a, a, *_), (row_b, b, *_) = (_pick(args, path, name) for path, name in zip(args.paths, wanted, strict=True))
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
    detail = () if diff.first is None else diff.detail_lines(diff.first)
    print_lines(
        [_title(row_a, "A  "), _title(row_b, "B  "), BLANK, *table, BLANK, diff.summary(), *diff.caveats(), *detail],
        args,
    )
    return 0


def command_draft(args: argparse.Namespace) -> int:
    args.rubric, args.scorer = (), ""  # not those of the configuration: the draft is to replace them
    output = OutputFile(args.output or "-", file_kinds.RUBRIC, args.force)
    row, episode, *_ = _pick(args, args.path, args.episode)
    text = shareable_draft(episode)
    if row.status is not Status.PASSED:
        complain(f"warning: {row.id} is {row.status.value}, so it may be a poor example")
    if output.is_standard_output:
        print(text, end="")
    else:
        output.write(text)
    return 0
