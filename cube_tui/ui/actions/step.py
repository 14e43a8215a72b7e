"""These actions work on a step of the open episode: they open its source, show its picture, or steer it."""

import base64
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from cube_tui.model.episode import Failure, Media, Step
from cube_tui.model.row import Row
from cube_tui.model.suite import SuiteRun
from cube_tui.processes.spawn import helper_command
from cube_tui.render.images import decode
from cube_tui.scoring.diagnosis import origin
from cube_tui.suites.investigation.console import ConsoleCall, ConsoleError
from cube_tui.text import suggestion
from cube_tui.ui.actions import files
from cube_tui.ui.actions.context import ActionContext, ViewAction
from cube_tui.ui.dialogs.prompt import Prompt


@dataclass
class StepActions:
    context: ActionContext
    row: Row
    step: Step | None
    error: Failure | None

    def actions(self) -> Iterator[ViewAction]:
        frame = origin(self.error) if self.error else None
        if frame:
            yield ViewAction("editor", partial(files.edit, self.context, frame[0], frame[1], self.row.host))
        pictures = [media for media in self.step.media if media.base64] if self.step else []
        if pictures:
            yield ViewAction("view_image", partial(self._with_picture, pictures[0], self._view))
            yield ViewAction("save_image", partial(self._with_picture, pictures[0], self._save))

    def _with_picture(self, media: Media, then: Callable[[bytes, str], None]) -> None:
        """Pass the picture's bytes and its file ending to `then`."""
        try:
            data = base64.b64decode(media.base64)
            ending = str(decode(media).format).lower()
        except ValueError as error:
            self.context.say(f"The picture cannot be shown: {error}.", "warning")
        else:
            then(data, ending)

    def _view(self, data: bytes, ending: str) -> None:
        import tempfile

        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, f"picture.{ending}")
            with open(path, "wb") as file:
                file.write(data)
            files.run_in_terminal(self.context, helper_command("cube_tui.render.images", path))

    def _save(self, data: bytes, ending: str) -> None:
        files.save_as(self.context, f"{self.row.id}.{ending}", data)


def _parse_action(text: str) -> tuple[str, Any]:
    name, _, arguments = text.strip().partition(" ")
    try:
        return name, json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        return name, None


@dataclass
class PausedActions:
    """These actions steer an episode that is paused."""

    context: ActionContext
    suite: SuiteRun
    row: Row
    is_running: Callable[[], bool]  # The console asks again for each call, as it stays open.

    def actions(self) -> Iterator[ViewAction]:
        if self.is_running() and self.row.activity == "paused":
            yield ViewAction("advance", partial(self._order, "advance"))
            yield ViewAction("resume", partial(self._order, "continue"))
            yield ViewAction("console", self._open_console)
            yield ViewAction("override", self._override)

    def _order(self, do: str, **details: Any) -> None:
        self.context.workspace.suites.order(self.suite.folder, do, episode=self.row.id, **details)

    def _open_console(self) -> None:
        from cube_tui.ui.dialogs.console import Console

        def send(call: ConsoleCall) -> None:
            if not self.is_running():
                raise ConsoleError("the episode has ended")
            self._order("probe", **call._asdict())

        if pending := self.row.pending:
            self.context.show_dialog(Console(pending.tools, self.context.workspace.console_history, send))

    def _override(self) -> None:
        pending = self.row.pending
        if pending is None:
            return
        offered = [str(tool.get("name")) for tool in pending.tools or () if isinstance(tool, dict)]

        def send(text: str) -> str:
            name, arguments = _parse_action(text)
            if offered and name not in offered:
                return f"no action {name}{suggestion(name, offered) or '; one of ' + ', '.join(offered)}"
            if not (name and isinstance(arguments, dict)):
                return 'Write the name, then a JSON object: click {"id": 3}'
            self._order("override", name=name, arguments=arguments)
            return ""

        proposed = next(iter(pending.proposal), {"name": "", "arguments": {}})
        text = f"{proposed['name']} {json.dumps(proposed['arguments'])}"
        self.context.show_dialog(Prompt("send instead: ", text, send))
