"""What can be done at a step: open its source, look at its picture, and steer it if it is paused."""

import base64
import json
import os
from typing import Any, ClassVar

from textual.binding import BindingType

from cube_tui.model.episode import Failure, Media, Step
from cube_tui.processes.spawn import helper_command
from cube_tui.render.images import decode
from cube_tui.scoring.diagnosis import origin
from cube_tui.suites.investigation.console import Call, ConsoleError
from cube_tui.text import suggestion
from cube_tui.ui.actions import files
from cube_tui.ui.actions.investigate import Investigations
from cube_tui.ui.dialogs.prompt import Prompt
from cube_tui.ui.keys import bindings


def _action_from(text: str) -> tuple[str, Any]:
    name, _, rest = text.strip().partition(" ")
    try:
        return name, json.loads(rest or "{}")
    except (ValueError, RecursionError):
        return name, None


class StepActions(Investigations):
    BINDINGS: ClassVar[list[BindingType]] = bindings("editor view_image save_image advance resume console override")

    @property
    def step(self) -> Step | None:
        raise NotImplementedError

    @property
    def error(self) -> Failure | None:
        raise NotImplementedError

    @property
    def may_editor(self) -> bool:
        return bool(self.error and origin(self.error))

    def action_editor(self) -> None:
        if frame := self.error and origin(self.error):
            files.edit(self, *frame[:2], self.row.host if self.row else None)

    @property
    def _media(self) -> Media | None:
        return next((media for media in self.step.media if media.base64), None) if self.step else None

    @property
    def may_view_image(self) -> bool:
        return self._media is not None

    may_save_image = may_view_image

    def _picture(self) -> tuple[bytes, str] | None:
        """The step's first picture, and its file ending."""
        try:
            return (
                (base64.b64decode(media.base64), str(decode(media).format).lower()) if (media := self._media) else None
            )
        except ValueError as error:
            self.say(f"The picture cannot be shown: {error}.", "warning")
            return None

    def action_view_image(self) -> None:
        import tempfile

        if picture := self._picture():
            with tempfile.TemporaryDirectory() as folder:
                with open(path := os.path.join(folder, f"picture.{picture[1]}"), "wb") as file:
                    file.write(picture[0])
                files.hand_over(self, helper_command("cube_tui.render.images", path))

    def action_save_image(self) -> None:
        if (picture := self._picture()) and self.row:
            files.save_as(self, f"{self.row.id}.{picture[1]}", picture[0])

    @property
    def paused(self) -> bool:
        return self.may_cancel_episode and self.row is not None and self.row.activity == "paused"

    may_advance = may_resume = may_console = may_override = paused

    def action_advance(self) -> None:
        self.order("advance")

    def action_resume(self) -> None:
        self.order("continue")

    def action_console(self) -> None:
        from cube_tui.ui.dialogs.console import Console

        def send(call: Call) -> None:
            if not (self.may_cancel_episode and self.row and self.suite):
                raise ConsoleError("the episode has ended")
            self.workspace.suites.order(self.suite.folder, "probe", episode=self.row.id, **call._asdict())

        if self.row and self.row.pending:
            self.app.push_screen(Console(self.row.pending.tools, self.workspace.console_history, send))

    def action_override(self) -> None:
        pending = self.row.pending if self.row else None
        if pending is None:
            return
        offered = [str(tool.get("name")) for tool in pending.tools or () if isinstance(tool, dict)]

        def send(text: str) -> str:
            name, arguments = _action_from(text)
            if offered and name not in offered:
                return f"no action {name}{suggestion(name, offered) or '; one of ' + ', '.join(offered)}"
            if not (name and isinstance(arguments, dict)):
                return 'Write the name, then a JSON object: click {"id": 3}'
            self.order("override", name=name, arguments=arguments)
            return ""

        proposed = next(iter(pending.proposal), {"name": "", "arguments": {}})
        self.app.push_screen(Prompt("send instead: ", f"{proposed['name']} {json.dumps(proposed['arguments'])}", send))
