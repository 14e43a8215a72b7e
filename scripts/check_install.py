"""Run an installed cube-tui's demo from an empty folder, which needs the runner, the themes and every dependency."""

import sys
import tempfile

from terminal import Terminal

with (
    tempfile.TemporaryDirectory() as folder,
    Terminal([sys.argv[1], "demo", "--theme", "light"], env={"CUBE_TUI_HOME": folder}, cwd=folder) as terminal,
):
    terminal.wait_for(r"careful(?s:.*)5/5 +60%")
    if terminal.screen.buffer[10][0].bg != "fcfcfa":
        sys.exit("the light theme is not in the wheel")
    terminal.type("f", "enter", "g")
    terminal.wait_for("Conversation(?s:.*)task ")
    terminal.type("q")
    sys.exit(terminal.wait_for_exit())
