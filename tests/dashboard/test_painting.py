"""Textual holds paints back while it builds a footer or changes the view. None may be lost."""

import asyncio

from textual.screen import Screen
from textual.widgets import Static

from cube_tui.ui.terminal import TerminalApp
from waiting import TIMEOUT_SECONDS


class Page(Screen):
    def compose(self):
        yield Static("text")


class TwoViews(TerminalApp):
    DEFAULT_MODE = "first"

    def __init__(self):
        super().__init__()
        self.painted = {"first": asyncio.Event(), "second": asyncio.Event()}
        for name in self.painted:
            self.add_mode(name, Page)

    def _display(self, screen, renderable):
        if renderable is not None and not self._batch_count:
            self.painted[self.current_mode].set()


def test_a_view_that_is_chosen_while_paints_are_held_back_is_painted_afterwards():
    async def change_view():
        app = TwoViews()
        async with app.run_test() as pilot, asyncio.timeout(TIMEOUT_SECONDS):
            await app.painted["first"].wait()
            with app.batch_update():
                await app.switch_mode("second")
                while app._batch_count > 1:
                    await pilot.pause()
                await pilot.pause()
                assert not app.painted["second"].is_set()
            await app.painted["second"].wait()

    asyncio.run(change_view())
