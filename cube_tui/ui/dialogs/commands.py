"""The command palette: it finds commands, runs and episodes."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec import structs
from textual.message import Message

from cube_tui.protocol.answers import Window
from cube_tui.protocol.requests import ListEpisodes
from cube_tui.render.marks import episode_name
from cube_tui.render.overview import Entry
from cube_tui.ui.dialogs.picker import Option, Picker
from cube_tui.ui.navigation import ShowEpisode, ShowView
from cube_tui.ui.state.workspace import Workspace

_MOST_RUNS, _MOST_EPISODES = 1000, 12


def command_palette(workspace: Workspace, commands: Sequence[Option], post: Callable[[Message], object]) -> Picker:
    everything = workspace.everything

    def open_run(entry: Entry) -> None:
        post(ShowView("episodes", workspace.listing_of(entry)))

    async def episodes(text: str) -> list[Option]:
        words = " ".join(f'"{word}"' for word in text.replace('"', " ").split())
        query = structs.replace(everything.query, filters=(words,))
        answer = await workspace.session.answer(ListEpisodes(query, count=_MOST_EPISODES)) if len(text) > 1 else None
        rows = answer.rows if isinstance(answer, Window) else []
        return [Option(episode_name(row), row.run_name, partial(post, ShowEpisode(row, everything))) for row in rows]

    runs = [Option(entry.name, "run", partial(open_run, entry)) for entry in workspace.board.listed[:_MOST_RUNS]]
    runs += [
        Option(f"Show all runs of {entry.name}", "", partial(open_run, entry))
        for entry in workspace.board.entries
        if entry.history
    ]
    everywhere = Option("Show all episodes", "", partial(post, ShowView("episodes", everything)))
    return Picker("Find a command, a run or an episode", [*commands, everywhere, *runs], episodes)
