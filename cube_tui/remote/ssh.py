"""The ssh command, and what its failures mean."""

import os
import re
import shlex
from collections.abc import Sequence

from cube_tui import __version__
from cube_tui.model.hosts import Host
from cube_tui.text import clean, shorten

_CONNECT_SECONDS = 10
# No terminal, no port, and none of the user's keys or display within the other side's reach.
_PLAIN = ("-T", "-a", "-x", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none")
_QUESTION = re.compile(r"Permission denied \(.*(password|keyboard-interactive|publickey)|Host key verification failed")
_SSH_FAILED, _NOT_FOUND = 255, (126, 127)


class LinkError(Exception):
    def __init__(self, why: str, advice: str = "", needs_answer: bool = False) -> None:
        super().__init__(why)
        self.why, self.advice, self.needs_answer = why, advice, needs_answer


def _ssh(host: Host) -> str:
    return host.ssh or os.environ.get("CUBE_TUI_SSH") or "ssh"


def _remote(host: Host) -> str:
    return host.remote or os.environ.get("CUBE_TUI_REMOTE") or "cube-tui"


def _destination(host: Host) -> str:
    return host.name.replace("[", "").replace("]", "")


def ssh_command(host: Host, options: Sequence[str], there: str) -> list[str]:
    """The user's own command goes through a shell, as git's does. No path is ever on a command line."""
    ours = (*_PLAIN, "-o", f"ConnectTimeout={_CONNECT_SECONDS}", "-o", "ServerAliveInterval=30", *options)
    return ["/bin/sh", "-c", f'{_ssh(host)} "$@"', "ssh", *ours, "--", _destination(host), there]


def serving_command(host: Host, socket: str) -> list[str]:
    shared = ("-S", socket, "-o", "ControlMaster=no") if socket else ()
    return ssh_command(host, ("-o", "BatchMode=yes", *shared), f"{_remote(host)} serve")


def how_to_install(host: Host) -> str:
    install = shlex.quote(f"python3 -m pip install --user --upgrade cube-tui=={__version__}")
    return (
        f"Install it with: {_ssh(host)} {_destination(host)} {install} (or name its source in place of the version), "
        "or set CUBE_TUI_REMOTE to where it is there, such as ~/.local/bin/cube-tui"
    )


def failure(host: Host, status: int | None, printed: str, greeted: bool) -> LinkError:
    """Why ssh has ended. `printed` is the end of its standard error."""
    lines = [clean(line).strip() for line in printed.splitlines() if line.strip()]
    last = shorten(lines[-1], 200) if lines else ""
    if greeted:
        return LinkError("the connection was lost" if status in (_SSH_FAILED, None) else "cube-tui has ended there")
    if status == _SSH_FAILED:
        question = next(filter(_QUESTION.search, lines), "")
        why = "its host key has changed" if "IDENTIFICATION HAS CHANGED" in printed else shorten(question, 200) or last
        advice = f"Check that `ssh {_destination(host)}` works; its questions are put only as cube-tui starts"
        return LinkError(why or "ssh failed", advice if question else "", needs_answer=bool(question))
    if status in _NOT_FOUND and re.match(r"ssh: (line )?\d+: ", last):  # from the shell on this side
        return LinkError(f"{_ssh(host)} cannot be run here", "Install OpenSSH, or set CUBE_TUI_SSH")
    if status in _NOT_FOUND or "Command not found" in last:
        return LinkError(f"{_remote(host)} was not found there", how_to_install(host))
    if "invalid choice: 'serve'" in printed:
        return LinkError("its cube-tui is too old", how_to_install(host))
    return LinkError(f"{_remote(host)} did not start there: {last or f'exit status {status}'}", how_to_install(host))
