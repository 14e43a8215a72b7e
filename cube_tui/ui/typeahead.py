"""Keeps keys in step with the screens, so that one typed ahead acts on what the one before it opened.

Textual hands a key to whatever has the focus at that instant. Over a slow link several keys arrive at once, and
`/ foo Enter` would then be run as four commands.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

_LONGEST_WAIT, _LONGEST_SETTLING = 20.0, 5.0
_POLL_SECONDS = 0.003
Typed = events.Key | events.Paste | events.MouseEvent


class TypeAhead:
    def __init__(
        self, app: App[Any], deliver: Callable[[Typed], Awaitable[None]], must_wait: Callable[[Typed], bool]
    ) -> None:
        """`must_wait` says whether an answer that the key would act on is still to come."""
        self._app, self._deliver, self._must_wait = app, deliver, must_wait
        self._typed: asyncio.Queue[Typed] = asyncio.Queue()
        self._hurried: Typed | None = None

    def put(self, event: Typed, in_a_hurry: bool) -> None:
        """Nothing that was typed before a key that is in a hurry waits any longer."""
        self._typed.put_nowait(event)
        self._hurried = event if in_a_hurry else self._hurried

    async def run(self) -> None:
        event: Typed | None = None
        while True:
            before, event = event, await self._typed.get()
            deadline = time.monotonic() + _LONGEST_WAIT
            if not (isinstance(event, events.MouseMove) and isinstance(before, events.MouseMove)):
                await self._settle()
            while self._hurried is None and self._must_wait(event) and time.monotonic() < deadline:
                await asyncio.sleep(_POLL_SECONDS)
                await self._settle()
            self._hurried = None if self._hurried is event else self._hurried
            await self._deliver(event)

    def _path(self) -> list[MessagePump]:
        """The way that a key takes, up to the app. In a dialog it may lead through any widget."""
        app = self._app
        if not app.screen_stack:
            return []
        aside = app.screen.walk_children(reverse=True) if app.screen.is_modal else []
        return [*(app.focused or app.screen).ancestors_with_self[:1], *aside, *(app.focused or app.screen).ancestors]

    async def _settle(self) -> None:
        """Until every message on that path is handled, and the focus has stopped moving."""
        path: list[MessagePump] = []
        deadline = time.monotonic() + _LONGEST_SETTLING
        while (path != self._path() or any(node.message_queue_size for node in path)) and time.monotonic() < deadline:
            path = self._path()
            for node in path:
                await _drained(node, deadline)


async def _drained(node: MessagePump, deadline: float) -> None:
    done = asyncio.Event()
    if node.call_later(done.set):
        while not done.is_set() and time.monotonic() < deadline and node.is_attached:  # a closing screen never answers
            try:
                async with asyncio.timeout(0.02):
                    await done.wait()
            except TimeoutError:
                continue
