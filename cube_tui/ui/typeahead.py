"""Keep keys in step with the screens, so that one typed ahead acts on what the one before it opened.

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

_LONGEST_WAIT = 20.0
_LONGEST_SETTLING = 5.0
_POLL_SECONDS = 0.003
UserInput = events.Key | events.Paste | events.MouseEvent


class TypeAhead:
    def __init__(
        self, app: App[Any], deliver: Callable[[UserInput], Awaitable[None]], must_wait: Callable[[UserInput], bool]
    ) -> None:
        """`must_wait` says whether an answer that the key would act on is still to come."""
        self._app = app
        self._deliver = deliver
        self._must_wait = must_wait
        self._typed: asyncio.Queue[UserInput] = asyncio.Queue()
        self._urgent_key: UserInput | None = None

    def put(self, event: UserInput, urgent: bool) -> None:
        """Queue an event. Nothing that was typed before an urgent key waits any longer."""
        self._typed.put_nowait(event)
        if urgent:
            self._urgent_key = event

    async def run(self) -> None:
        event: UserInput | None = None
        while True:
            before, event = event, await self._typed.get()
            deadline = time.monotonic() + _LONGEST_WAIT
            if not (isinstance(event, events.MouseMove) and isinstance(before, events.MouseMove)):
                await self._settle()
            while self._urgent_key is None and self._must_wait(event) and time.monotonic() < deadline:
                await asyncio.sleep(_POLL_SECONDS)
                await self._settle()
            if self._urgent_key is event:
                self._urgent_key = None
            await self._deliver(event)

    def _path(self) -> list[MessagePump]:
        """Return the way that a key takes, up to the app. In a dialog it may lead through any widget."""
        app = self._app
        if not app.screen_stack:
            return []
        aside = app.screen.walk_children(reverse=True) if app.screen.is_modal else []
        return [*(app.focused or app.screen).ancestors_with_self[:1], *aside, *(app.focused or app.screen).ancestors]

    async def _settle(self) -> None:
        """Wait until every message on that path is handled, and the focus has stopped moving."""
        path: list[MessagePump] = []
        deadline = time.monotonic() + _LONGEST_SETTLING
        while (path != self._path() or any(node.message_queue_size for node in path)) and time.monotonic() < deadline:
            path = self._path()
            for node in path:
                await _drained(node, deadline)


async def _drained(node: MessagePump, deadline: float) -> None:
    done = asyncio.Event()
    if node.call_later(done.set):
        # A closing screen never answers.
        while not done.is_set() and time.monotonic() < deadline and node.is_attached:
            try:
                async with asyncio.timeout(0.02):
                    await done.wait()
            except TimeoutError:
                continue
