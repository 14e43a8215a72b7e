"""The gate of `score --fail-under`."""

import argparse

from cube_tui.cli.output import complain
from cube_tui.client.local import LocalClient
from cube_tui.model.episode import ERRORS
from cube_tui.protocol.answers import Window
from cube_tui.protocol.requests import ListEpisodes, Query
from cube_tui.text import count


def fail_under(client: LocalClient, query: Query, args: argparse.Namespace) -> int:
    if args.fail_under is None:
        return 0
    totals = client.ask(ListEpisodes(query, count=0), Window).totals
    # A failure with no score, such as a NaN reward, is not in the mean, but must not help to clear the bar.
    mean = totals.mean
    if mean and totals.scoreless_failures:
        mean = min(mean, mean * totals.n_scored / (totals.n_scored + totals.scoreless_failures))
    if mean is None or mean < args.fail_under:
        figure = "nothing has a score" if mean is None else f"the mean is {mean:g}"
        if mean != totals.mean:
            figure += f", counting {count(totals.scoreless_failures, 'failure')} with no score as 0"
        complain(f"{figure}; --fail-under is {args.fail_under:g}")
        return 1
    if totals.partial and not args.allow_partial:
        complain(f"a run is partial ({totals.partial}), so --fail-under fails; --allow-partial accepts that")
        return 1
    if not query.include_errors and (errors := totals.count(*ERRORS)):
        complain(f"--fail-under leaves out {count(errors, 'error')}; with --include-errors, an error counts as 0")
    return 0
