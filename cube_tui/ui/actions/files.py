"""Saving, copying and editing."""

import os
import re
import shlex
from collections.abc import Callable
from typing import cast

from cube_tui.export.files import FileKind, OutputError, OutputFile
from cube_tui.render.marks import short_path
from cube_tui.settings.folders import exports_folder
from cube_tui.text import clean_lines, count
from cube_tui.ui.terminal import TerminalApp
from cube_tui.ui.view import View

_MOST_CLIPBOARD_BYTES = 70_000  # what terminals commonly accept in one OSC 52


def save_as(
    view: View,
    name: str,
    content: str | bytes,
    then: Callable[[str], None] | None = None,
    *,
    kind: FileKind | None = None,
    check: Callable[[OutputFile], None] | None = None,
) -> None:
    """Ask where, and save there. It replaces only an earlier file of this kind, and never one in a watched folder."""
    session = view.session
    folder = exports_folder() if session.is_watched(os.path.realpath(os.getcwd())) else os.getcwd()
    stem, ending = os.path.splitext(re.sub(r"[^\w.-]+", "-", name).lstrip(".-")[-100:])
    names = (os.path.join(folder, f"{stem}{f'-{number}' if number > 1 else ''}{ending}") for number in range(1, 10_000))

    def write(answer: str) -> str:
        """Returns why it could not."""
        path = os.path.realpath(os.path.expanduser(answer.strip()))
        if session.is_watched(path):
            return f"{short_path(path)} is in a watched folder, where nothing is written."
        output = OutputFile(path, kind or FileKind(f"{ending} file"))
        if answer.strip() == "-" or output.is_stream:  # The terminal is in use, and a pipe could block the screen.
            return "Name a file."
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if check:
                output.check()
                check(output)
            output.write(content)
        except OutputError as error:
            return str(error).replace(path, short_path(path)) + "."
        except OSError as error:
            return f"{short_path(path)}: {error.strerror}"
        then(path) if then else view.say(f"Saved {short_path(path)}")
        return ""

    from cube_tui.ui.dialogs.prompt import Prompt

    view.app.push_screen(
        Prompt("save as: ", short_path(next(path for path in names if not os.path.lexists(path))), write)
    )


def copy(view: View, name: str, text: str, to_file: bool) -> None:
    text = clean_lines(text)
    if to_file or len(text.encode()) > _MOST_CLIPBOARD_BYTES:
        save_as(view, f"{name}.txt", text + "\n")
        return
    view.app.copy_to_clipboard(text)
    save = view.workspace.keymap.label("save")
    view.say(f"Sent {count(len(text), 'character')} to the clipboard. If none arrive, {save} saves to a file.")


def hand_over(view: View, command: list[str], folder: str = "") -> None:
    cast(TerminalApp, view.app).hand_over(command, folder)


def edit(view: View, path: str, line: int = 1, host: str | None = None) -> None:
    """The path comes from a recording, so it is made absolute and passed as one argument, with no shell."""
    if host:  # whatever lies at that path here is another file
        view.say(f"It is on {host}: {path}:{line}", "warning")
        return
    path = os.path.abspath(path)
    try:
        editor = shlex.split(os.environ.get("EDITOR") or os.environ.get("VISUAL") or "vi") or ["vi"]
    except ValueError as error:
        view.say(f"$EDITOR cannot be read: {error}", "bad")
        return
    if not os.path.isfile(path):
        view.say(f"{path} is not on this machine.", "warning")
    elif os.path.basename(editor[0]) in ("code", "codium", "cursor"):
        hand_over(view, [*editor, "--goto", f"{path}:{line}"])
    else:
        hand_over(view, [*editor, f"+{line}", path])
