"""The command palette finds commands, runs and episodes."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec import structs
from textual.screen import Screen

from cube_tui.protocol.answers import Window
from cube_tui.protocol.requests import ListEpisodes
from cube_tui.render.marks import episode_name
from cube_tui.render.overview import OverviewEntry
from cube_tui.ui.dialogs.picker import Option, Picker
from cube_tui.ui.keys import ACTIONS
from cube_tui.ui.navigation import ShowEpisode, ShowView
from cube_tui.ui.state.workspace import Workspace

_MAX_RUNS = 1000
_MAX_EPISODES = 12


def command_palette(
    screen: Screen[None], workspace: Workspace, titles: Mapping[str, str], tabs: Sequence[str]
) -> Picker:
    """Make the palette of a screen. `titles` has the title of each action that applies, by the action's name."""
    everything, overview = workspace.everything, workspace.overview

    def command(name: str, title: str) -> Option:
        return Option(title, workspace.keymap.label(name), partial(screen.run_action, f"act({name!r})"), alias=name)

    def open_run(entry: OverviewEntry) -> None:
        screen.post_message(ShowView("episodes", workspace.listing_of(entry)))

    async def episodes(text: str) -> list[Option]:
        if len(text) < 2:
            return []
        words = " ".join(f'"{word}"' for word in text.replace('"', " ").split())
        query = structs.replace(everything.query, filters=(words,))
        answer = await workspace.session.answer(ListEpisodes(query, count=_MAX_EPISODES))
        rows = answer.rows if isinstance(answer, Window) else []
        return [
            Option(episode_name(row), row.run_name, partial(screen.post_message, ShowEpisode(row, everything)))
            for row in rows
        ]

    options = []
    for name, title in titles.items():
        if name.startswith("tab_"):
            options.append(command(name, f"Show tab: {tabs[int(name.removeprefix('tab_')) - 1]}"))
        elif name != "palette":
            options.append(command(name, title))
    options.append(Option("Show all episodes", "", partial(screen.post_message, ShowView("episodes", everything))))
    options += [Option(entry.name, "run", partial(open_run, entry)) for entry in overview.listed[:_MAX_RUNS]]
    options += [
        Option(f"Show all runs of {entry.name}", "", partial(open_run, entry))
        for entry in overview.entries
        if entry.history
    ]
    # The name of a command that cannot act leads to the reason, and not to some other command with those letters.
    options += [
        command(name, spec.title)._replace(remark="cannot act here", hidden=True)
        for name, spec in ACTIONS.items()
        if name not in titles
    ]
    return Picker("Find a command, a run or an episode", options, episodes)
