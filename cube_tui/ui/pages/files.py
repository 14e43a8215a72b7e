"""Saving, copying and editing, as several pages offer them."""

import os
import re
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING

from cube_tui.render.marks import short_path
from cube_tui.settings.folders import exports_folder
from cube_tui.text import clean_lines, count
from cube_tui.ui.prompt import Prompt

if TYPE_CHECKING:
    from cube_tui.ui.shell import Shell

_MOST_CLIPBOARD_BYTES = 70_000  # what terminals commonly accept in one OSC 52


def save_as(shell: "Shell", name: str, content: str | bytes, then: Callable[[str], None] | None = None) -> None:
    """Asks where. Never overwrites, and never writes into a watched folder."""
    folder = exports_folder() if shell.session.is_watched(os.path.realpath(os.getcwd())) else os.getcwd()
    stem, ending = os.path.splitext(re.sub(r"[^\w.-]+", "-", name).lstrip(".-")[-100:])
    names = (os.path.join(folder, f"{stem}{f'-{number}' if number > 1 else ''}{ending}") for number in range(1, 10_000))

    def write(answer: str) -> None:
        path = os.path.realpath(os.path.expanduser(answer.strip()))
        if shell.session.is_watched(path):
            shell.say(f"{short_path(path)} is in a watched folder, where nothing is written.", "bad")
            return
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "xb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
        shell.say(f"Saved {short_path(path)}", "good")
        if then:
            then(path)

    shell.prompt = Prompt("save as: ", short_path(next(path for path in names if not os.path.lexists(path))), write)


def copy(shell: "Shell", name: str, text: str, to_file: bool) -> None:
    text = clean_lines(text)
    if to_file or len(text.encode()) > _MOST_CLIPBOARD_BYTES:
        save_as(shell, f"{name}.txt", text + "\n")
        return
    shell.terminal.copy_to_clipboard(text)
    shell.say(
        f"Sent {count(len(text), 'character')} to the clipboard. "
        f"If none arrive, {shell.keymap.label('save')} saves to a file."
    )


def edit(shell: "Shell", path: str, line: int = 1) -> None:
    """The path comes from a recording, so it is made absolute and passed as one argument, with no shell."""
    path = os.path.abspath(path)
    try:
        editor = shlex.split(os.environ.get("EDITOR") or os.environ.get("VISUAL") or "vi") or ["vi"]
    except ValueError as error:
        shell.say(f"$EDITOR cannot be read: {error}", "bad")
        return
    if not os.path.isfile(path):
        shell.say(f"{path} is not on this machine.", "warning")
    elif os.path.basename(editor[0]) in ("code", "codium", "cursor"):
        shell.terminal.hand_over([*editor, "--goto", f"{path}:{line}"])
    else:
        shell.terminal.hand_over([*editor, f"+{line}", path])
