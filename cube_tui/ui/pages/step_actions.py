"""What can be done at a step: open its source, look at its picture, and steer it if it is paused."""

import base64
import json
import os
import tempfile

from cube_tui.model.episode import Failure, Media, Step
from cube_tui.render.images import decode
from cube_tui.scoring.diagnosis import origin
from cube_tui.spawn import helper_command
from cube_tui.text import suggestion
from cube_tui.ui.pages import files
from cube_tui.ui.pages.suite_actions import SuiteActions
from cube_tui.ui.prompt import Prompt


class StepActions(SuiteActions):
    @property
    def step(self) -> Step | None:
        raise NotImplementedError

    @property
    def error(self) -> Failure | None:
        raise NotImplementedError

    @property
    def paused(self) -> bool:
        return self.row is not None and self.row.activity == "paused"

    def do_editor(self) -> None:
        """Open the traceback's line in $EDITOR"""
        if frame := self.error and origin(self.error):
            files.edit(self.shell, frame[0], frame[1])
        else:
            self.shell.say("There is no traceback here.")

    def _picture(self) -> tuple[Media, str] | None:
        """The step's first picture, and its file ending."""
        for media in self.step.media if self.step else ():
            if media.base64:
                try:
                    return media, str(decode(media).format).lower()
                except ValueError as error:
                    self.shell.say(f"The picture cannot be shown: {error}.", "warning")
                    return None
        self.shell.say("This step has no picture.")
        return None

    def do_view_image(self) -> None:
        """Show the picture on the whole terminal"""
        if picture := self._picture():
            with tempfile.TemporaryDirectory() as folder:
                with open(path := os.path.join(folder, f"picture.{picture[1]}"), "wb") as file:
                    file.write(base64.b64decode(picture[0].base64))
                self.shell.terminal.hand_over(helper_command("cube_tui.render.images", path))

    def do_save_image(self) -> None:
        """Save the picture"""
        if (picture := self._picture()) and self.row:
            files.save_as(self.shell, f"{self.row.id}.{picture[1]}", base64.b64decode(picture[0].base64))

    def steer(self, do: str, **details: object) -> None:
        if self.paused:
            self.order(do, **details)
        else:
            self.shell.say(
                f"It is not paused. {self.shell.keymap.label('step_task')} in the list starts a task paused."
            )

    def do_advance(self) -> None:
        """Paused: send the agent's action, and pause again"""
        self.steer("advance")

    def do_resume(self) -> None:
        """Paused: continue to the end"""
        self.steer("continue")

    def do_override(self) -> None:
        """Paused: send another action; the episode can then not pass"""
        if not (self.paused and self.row and self.row.pending):
            self.steer("override")
            return

        def send(text: str) -> None:
            name, _, rest = text.strip().partition(" ")
            try:
                arguments = json.loads(rest or "{}")
            except ValueError:
                arguments = None
            if offered and name not in offered:
                prompt.remark = (
                    f"no action {name}{suggestion(name, offered) or '; one of ' + ', '.join(offered)}",
                    "warning",
                )
                self.shell.prompt = prompt
            elif name and isinstance(arguments, dict):
                self.steer("override", name=name, arguments=arguments)
            else:
                prompt.remark = ('Write the name, then a JSON object: click {"id": 3}', "warning")
                self.shell.prompt = prompt

        offered = [str(tool.get("name")) for tool in self.row.pending.tools or () if isinstance(tool, dict)]
        proposed = next(iter(self.row.pending.proposal), {"name": "", "arguments": {}})
        prompt = Prompt("send instead: ", f"{proposed['name']} {json.dumps(proposed['arguments'])}", send)
        self.shell.prompt = prompt
