"""`cube-tui doctor`: advice on this machine. It changes nothing and always exits 0."""

import argparse
import os
import shutil
import sys
from collections.abc import Iterator

from cube_tui import __version__
from cube_tui.cli.output import print_lines
from cube_tui.documents import DocumentError
from cube_tui.formats import registry
from cube_tui.render.lines import heading, line
from cube_tui.settings import folders
from cube_tui.settings.config import config_path, load_settings
from cube_tui.settings.themes import user_themes
from cube_tui.suites.discovery.cubes import list_cubes
from cube_tui.suites.history.runs import recorded_runs
from cube_tui.text import count

Finding = tuple[str, str]  # what is so, and advice if that is a problem
_LOW_DISK = 2**28


def _terminal() -> Iterator[Finding]:
    term, size = os.environ.get("TERM", ""), shutil.get_terminal_size()
    if sys.stdout.isatty():
        yield (
            f"{size.columns}x{size.lines}",
            "the dashboard is laid out for 80x24 or more" if size.columns < 80 or size.lines < 24 else "",
        )
    else:
        yield "output is not a terminal", "the dashboard needs one (ssh -t); test and score do not"
    colours = (
        "no colour"
        if os.environ.get("NO_COLOR")
        else "true colour"
        if os.environ.get("COLORTERM") in ("truecolor", "24bit")
        else "256 colours"
        if "256" in term
        else "16 colours"
    )
    yield f"TERM={term}, {colours}", "set TERM, for example to xterm-256color" if term in ("", "dumb") else ""
    yield (
        f"encoding {sys.stdout.encoding}",
        "" if "utf" in sys.stdout.encoding.lower() else "drawing with ASCII; set LANG=C.UTF-8 for more",
    )
    if os.environ.get("TMUX"):
        yield "inside tmux: copying needs `set -g set-clipboard on`", ""


def _cubes(python: str) -> Iterator[Finding]:
    yield f"cube-tui {__version__} on Python {sys.version.split()[0]} ({sys.executable})", ""
    found = list_cubes(python)
    if found.error:
        yield "the cubes' interpreter", found.error
        return
    if found.python_version:
        old = tuple(map(int, found.python_version.split(".")[:2])) < (3, 12)
        yield (
            f"cubes run on Python {found.python_version} ({found.python})",
            "cube-standard needs 3.12; name one with --python" if old else "",
        )
    else:
        yield f"cubes run on {found.python}", "no environment lies around it, and it is only started to run a cube"
    version = found.packages.get("cube-standard")
    yield (
        f"cube-standard {version or 'is not installed there'}",
        "" if version else "pip install 'cube-standard>=0.1.0rc10'",
    )
    for cube in found.cubes:
        yield cube.name, cube.error or ""
    if not found.cubes:
        yield "no cubes", found.where_it_looked


def _watching() -> Iterator[Finding]:
    for name, least in (("max_user_watches", 16384), ("max_user_instances", 16)):
        if os.path.exists(path := f"/proc/sys/fs/inotify/{name}"):
            with open(path, encoding="ascii") as file:
                limit = int(file.read())
            yield (
                f"fs.inotify.{name} = {limit:,}",
                "past it, watching falls back to polling; sysctl raises it" if limit < least else "",
            )
    for folder in (os.getcwd(), *folders.usual_result_folders()):
        kind = folders.network_file_system(folder)
        yield f"{folder}: {f'polled, as it is on {kind}' if kind else 'file events'}", ""
    yield from (("format plug-in", failure) for failure in registry.installed()[1])


def _folders() -> Iterator[Finding]:
    for name, folder in (
        (count(len(recorded_runs()), "run"), folders.runs_folder()),
        ("index", folders.cache_folder()),
    ):
        existing = folder
        while not os.path.exists(existing):
            existing = os.path.dirname(existing)
        free = shutil.disk_usage(existing).free
        writable = os.path.isdir(existing) and os.access(existing, os.W_OK)
        advice = (
            "cannot be written; set CUBE_TUI_HOME"
            if not writable
            else "little room; try cube-tui runs --prune"
            if free < _LOW_DISK
            else ""
        )
        yield f"{name} in {folder} ({free / 2**30:.1f} GiB free)", advice
    yield from (("theme", error) for error in user_themes()[1])


def command_doctor(args: argparse.Namespace) -> int:
    try:
        settings, broken = load_settings(), ""
    except DocumentError as error:
        settings, broken = {}, str(error)
    config = f"configuration {config_path()}{'' if os.path.exists(config_path()) else ' (none yet)'}", broken
    sections = {
        "Terminal": _terminal(),
        "Interpreters and cubes": _cubes(getattr(args, "python", settings.get("python", ""))),
        "Watching": _watching(),
        "Folders": iter([*_folders(), config]),
    }
    for title, findings in sections.items():
        rows = [
            line(
                ("  ! ", "warning") if advice else ("  ✓ ", "good"), fact, (f": {advice}" if advice else "", "warning")
            )
            for fact, advice in findings
        ]
        print_lines([heading(title), *rows], args)
    return 0
