"""This module totals episodes that a caller holds in memory, in the same way as those that are read from files."""

import copy
from collections.abc import Iterable

from cube_tui.ingest.rows import checked_row
from cube_tui.ingest.scoring_config import ScoringConfig
from cube_tui.model.episode import Episode
from cube_tui.model.file_result import FileResult
from cube_tui.model.totals import Group
from cube_tui.protocol.requests import GroupEpisodes, Query
from cube_tui.query.queries import Queries
from cube_tui.scoring.passing import apply_measure
from cube_tui.scoring.rows import make_row
from cube_tui.store.results import pack_results
from cube_tui.store.store import Store


def group_episodes(episodes: Iterable[Episode], scoring_config: ScoringConfig, include_errors: bool) -> list[Group]:
    rows = []
    for episode in map(copy.copy, episodes):
        apply_measure(episode, scoring_config.measure)
        rows.append(checked_row(make_row(episode, scoring_config.card(episode))))
    store = Store()
    if rows:
        store.local.add(pack_results([FileResult("/", 0, rows)]))
    return Queries(store).group_episodes(GroupEpisodes(Query(include_errors=include_errors))).groups
