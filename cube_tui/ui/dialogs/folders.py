"""This dialog asks for a folder to watch."""

import contextlib
import os
from itertools import islice
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList

from cube_tui.model.natural_order import natural_key
from cube_tui.model.paths import host_named
from cube_tui.text import clean
from cube_tui.ui.dialogs.dialog import Dialog
from cube_tui.ui.dialogs.prompt import PlainInput, common_start

_MAX_ENTRIES = 5000
_MAX_LISTED = 200


def _folders_starting(text: str) -> list[str]:
    parent, start = os.path.split(text)
    found = []
    with contextlib.suppress(OSError, ValueError), os.scandir(os.path.expanduser(parent) or ".") as entries:
        for entry in islice(entries, _MAX_ENTRIES):
            if entry.name.startswith(start) and (start or entry.name[0] != ".") and entry.is_dir():
                found.append(os.path.join(parent, entry.name, ""))
    return sorted(found, key=natural_key)[:_MAX_LISTED]


class FolderPicker(Dialog[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)"),
        Binding("up", "move(-1)"),
        Binding("tab", "enter_folder"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._input = PlainInput(placeholder="Type a path, or choose below")
        self._list = OptionList(compact=True)
        self._list.can_focus = False
        self._frame = Vertical(self._input, self._list)
        self._folders: list[str] = []

    def compose(self) -> ComposeResult:
        self._frame.border_title = Content("Watch a folder")
        yield self._frame

    def on_input_changed(self) -> None:
        self._frame.border_subtitle = Content("tab goes in · enter watches · esc closes")
        self._folders = _folders_starting(self._input.value)
        self._list.set_options(Content(clean(folder)) for folder in self._folders)

    def on_mount(self) -> None:
        self.on_input_changed()

    def action_move(self, by: int) -> None:
        if by > 0:
            self._list.action_cursor_down()
        else:
            self._list.action_cursor_up()

    @property
    def _highlighted(self) -> str | None:
        return None if self._list.highlighted is None else self._folders[self._list.highlighted]

    def action_enter_folder(self) -> None:
        common = common_start(self._folders)
        first = common if len(common) > len(self._input.value) else next(iter(self._folders), self._input.value)
        self._input.value = self._highlighted or first
        self._input.action_end()

    def on_option_list_option_selected(self) -> None:
        self.action_enter_folder()

    def on_input_submitted(self) -> None:
        path = self._highlighted or self._input.value.strip() or "."
        if host_named(path) or os.path.exists(os.path.expanduser(path)):
            self.dismiss(path)
        else:
            self._frame.border_subtitle = Content("There is no such file or folder")
