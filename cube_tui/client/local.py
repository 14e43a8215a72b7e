"""A client that reads the files once, in this process: for the commands and the API."""

from collections.abc import Callable, Iterable

from cube_tui.client import Client
from cube_tui.index.packing import pack_segment
from cube_tui.index.queries import Queries
from cube_tui.index.segment import Segment
from cube_tui.index.table import Table
from cube_tui.ingest.rows import checked_row
from cube_tui.ingest.scheme import Scheme
from cube_tui.ingest.service import Service
from cube_tui.model.episode import Episode
from cube_tui.model.reading import Reading
from cube_tui.model.totals import Group
from cube_tui.protocol.answers import AnyAnswer, SchemeSummary, Selected
from cube_tui.protocol.requests import AnyRequest, GroupEpisodes, Query, Sources
from cube_tui.scoring.rows import make_row


class LocalClient(Client):
    """Its answers are whole: it reads as much more as a query turns out to need."""

    def __init__(
        self, sources: Sources, progress: Callable[[int, int], None] | None = None, *, workers: bool = True
    ) -> None:
        self._service, self._progress, self._workers = Service(sources), progress, workers
        self._has_read = False

    @property
    def scheme(self) -> SchemeSummary:
        return self._service.pipeline.scheme.summary

    @property
    def scheme_errors(self) -> dict[str, str]:
        return self._service.scheme_files.errors

    def answer(self, request: AnyRequest) -> AnyAnswer:
        while True:
            if not self._has_read:
                self._service.read_all(self._progress, self._workers)
            answer = self._service.prepare(request)
            self._has_read = not (isinstance(answer, Selected) and answer.undecided and self._service.pipeline.waiting)
            if self._has_read:
                return answer() if callable(answer) else answer

    def close(self) -> None:
        self._service.close()


def group_episodes(episodes: Iterable[Episode], scheme: Scheme, include_errors: bool) -> list[Group]:
    """For episodes that are in memory, and need be in no file."""
    table = Table()
    if rows := [checked_row(make_row(episode, scheme.card(episode))) for episode in episodes]:
        table.add(Segment(pack_segment([Reading("/", 0, rows)])))
    return Queries(table).group_episodes(GroupEpisodes(Query(include_errors=include_errors))).groups
