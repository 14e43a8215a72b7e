"""The index's totals for episodes that a caller holds."""

from collections.abc import Iterable

from cube_tui.index.packing import pack_segment
from cube_tui.index.queries import Queries
from cube_tui.index.segment import Segment
from cube_tui.index.table import Table
from cube_tui.ingest.rows import checked_row
from cube_tui.ingest.scheme import Scheme
from cube_tui.model.episode import Episode
from cube_tui.model.reading import Reading
from cube_tui.model.totals import Group
from cube_tui.protocol.requests import GroupEpisodes, Query
from cube_tui.scoring.rows import make_row


def group_episodes(episodes: Iterable[Episode], scheme: Scheme, include_errors: bool) -> list[Group]:
    table = Table()
    if rows := [checked_row(make_row(episode, scheme.card(episode))) for episode in episodes]:
        table.add(Segment(pack_segment([Reading("/", 0, rows)])))
    return Queries(table).group_episodes(GroupEpisodes(Query(include_errors=include_errors))).groups
