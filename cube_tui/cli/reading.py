"""What the commands that read recordings have in common."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from cube_tui.cli.options import sources_from
from cube_tui.cli.output import complain
from cube_tui.client import Client
from cube_tui.client.local import LocalClient, with_each_path
from cube_tui.model.filters import parse_filter
from cube_tui.protocol.answers import Notices
from cube_tui.protocol.requests import ListNotices, Query
from cube_tui.text import count

_MOST_ALIKE = 3


def _show_progress(done: int, of: int) -> None:
    print(f"\r\x1b[K{f'scoring {done:,} of {of:,}' if done < of else ''}", end="", file=sys.stderr, flush=True)


def open_unscored(args: argparse.Namespace, paths: Sequence[str], **more: object) -> LocalClient:
    """Open a client that asks no scorer until it is told which episodes are needed."""
    progress = _show_progress if sys.stderr.isatty() else None
    return LocalClient(sources_from(args, paths, **more), progress, score_later=True)


def open_client(args: argparse.Namespace, paths: Sequence[str], **more: object) -> LocalClient:
    """Open a client that asks the scorer about the episodes that `--where` could select."""
    client = open_unscored(args, paths, **more)
    query = Query(filters=tuple(getattr(args, "where", ())))
    compares_paths = args.command in ("compare", "report") and not getattr(args, "across", "")
    # A report counts the tasks that both pass and fail, which takes all of their trials.
    client.score_for(with_each_path(query, paths if compares_paths else ()), trials=args.command == "report")
    return client


def query_from(args: argparse.Namespace) -> Query:
    filters = tuple(getattr(args, "where", ()))
    for text in filters:  # a slip is reported before any file is read
        parse_filter(text)
    sort = getattr(args, "sort", "path")
    return Query(
        filters=filters,
        sort=sort.removesuffix(":desc").removesuffix(":asc"),
        descending=sort.endswith(":desc"),
        include_errors=getattr(args, "include_errors", False),
    )


@dataclass
class Troubles:
    errors: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    suite_faults: list[tuple[str, str]] = field(default_factory=list)
    passed_over: dict[str, int] = field(default_factory=dict)

    def tell(self, with_warnings: bool) -> None:
        sys.stdout.flush()
        for warning in self.warnings if with_warnings else ():
            complain(f"warning: {warning}")
        times: Counter[str] = Counter()
        for path, message in self.errors:
            fault = message.partition(": scorer ")[2]  # one slip in a scorer can fail every episode
            times[fault] += 1
            if not fault or times[fault] <= _MOST_ALIKE:
                complain(f"error: {path}: {message}")
        for fault, number in times.items():
            if fault and number > _MOST_ALIKE:
                complain(f"error: {count(number - _MOST_ALIKE, 'more episode')}: scorer {fault}")


def troubles_of(client: Client) -> Troubles:
    notices = client.ask(ListNotices(most_passed_over=0), Notices)
    troubles = Troubles(passed_over=notices.passed_over_counts)
    for notice in notices.notices:
        if notice.kind == "error":
            troubles.errors.append((notice.path, notice.message))
        else:
            troubles.warnings.append(f"{notice.path}: {notice.message}" if notice.path else notice.message)
        if notice.kind == "suite fault":
            troubles.suite_faults.append((notice.path, notice.message))
    return troubles
