"""The index's totals for episodes that a caller holds."""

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
from cube_tui.store.packing import pack_segment
from cube_tui.store.segment import Segment
from cube_tui.store.store import Store
from cube_tui.store.table import Table


def group_episodes(episodes: Iterable[Episode], scoring_config: ScoringConfig, include_errors: bool) -> list[Group]:
    table = Table()
    rows = []
    for episode in map(copy.copy, episodes):
        apply_measure(episode, scoring_config.measure)
        rows.append(checked_row(make_row(episode, scoring_config.card(episode))))
    if rows:
        table.add(Segment(pack_segment([FileResult("/", 0, rows)])))
    return Queries(Store(table)).group_episodes(GroupEpisodes(Query(include_errors=include_errors))).groups
