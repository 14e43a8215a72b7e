"""This module builds the ssh command, and explains its failures."""

import os
import re
import shlex
from collections.abc import Sequence

from cube_tui.model.hosts import Host
from cube_tui.remote.sharing import NOT_MASTER, jump_options, with_first_option
from cube_tui.text import clean, shorten

_CONNECT_SECONDS = 10
# These options put no terminal, no port, and none of the user's keys or display within the host's reach.
_PLAIN = ("-T", "-a", "-x", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none")
_QUESTION = re.compile(r"Permission denied \(.*(password|keyboard-interactive|publickey)|Host key verification failed")
# Only a login shell has ~/.local/bin on its PATH. The user's shell may be any, so sh sets it.
_USUAL_SERVING = "sh -c 'PATH=~/.local/bin:$PATH exec cube-tui serve'"
_SSH_FAILED = 255
_NOT_FOUND = (126, 127)


class LinkError(Exception):
    def __init__(self, why: str, advice: str = "", needs_answer: bool = False) -> None:
        super().__init__(why)
        self.why = why
        self.advice = advice
        self.needs_answer = needs_answer  # ssh has a question for the user, such as a password.


def _ssh(host: Host) -> str:
    return host.ssh or os.environ.get("CUBE_TUI_SSH") or "ssh"


def named_remote(host: Host) -> str:
    """Return the command that runs cube-tui on the host, if the user has named one."""
    return host.remote or os.environ.get("CUBE_TUI_REMOTE", "")


def _destination(host: Host) -> str:
    return host.name.replace("[", "").replace("]", "")


def ssh_command(host: Host, options: Sequence[str], there: str, master: bool = False) -> list[str]:
    """Return the command that runs `there` on the host. The user's ssh command goes through a shell, as git's does.

    It may use a shared connection that exists, but it opens one only as `master`, which needs a socket of our own in
    `options`. Otherwise the user's other sessions could come to depend on it, and would end when we quit.
    """
    sharing = "ControlMaster=yes" if master else NOT_MASTER
    ssh = with_first_option(_ssh(host), sharing)
    destination = _destination(host)
    ours = [*_PLAIN, "-o", f"ConnectTimeout={_CONNECT_SECONDS}", "-o", "ServerAliveInterval=30"]
    ours += ["-o", sharing, *jump_options(_ssh(host), destination), *options]
    return ["/bin/sh", "-c", f'{ssh} "$@"', "ssh", *ours, "--", destination, there]


def serving_command(host: Host, socket: str) -> list[str]:
    shared = ("-S", socket) if socket else ()
    remote = named_remote(host)
    there = f"{remote} serve" if remote else _USUAL_SERVING
    return ssh_command(host, ("-o", "BatchMode=yes", *shared), there)


def how_to_install(host: Host) -> str:
    setting = f"`remote` in [hosts.{host.name}]" if host.remote else "CUBE_TUI_REMOTE"
    command = f"`cube-tui install {shlex.quote(host.name)}`"
    if named_remote(host):
        return f"Correct {setting}, or drop it and run {command} to pip install this version there"
    return f"Run {command} to pip install this version there, or set {setting} to its path"


def failure(host: Host, status: int | None, printed: str, greeted: bool) -> LinkError:
    """Return the error that says why ssh has ended. `printed` is the end of its standard error."""
    lines = [clean(line).strip() for line in printed.splitlines() if line.strip()]
    last = shorten(lines[-1], 200) if lines else ""
    remote = named_remote(host) or "cube-tui"
    if greeted:
        return LinkError("the connection was lost" if status in (_SSH_FAILED, None) else "cube-tui has ended there")
    if status == _SSH_FAILED:
        question = next(filter(_QUESTION.search, lines), "")
        why = "its host key has changed" if "IDENTIFICATION HAS CHANGED" in printed else shorten(question, 200) or last
        why = why.removeprefix("ssh: ")
        advice = f"Check that `ssh {_destination(host)}` works. Its questions need a terminal"
        return LinkError(why or "ssh failed", advice if question else "", needs_answer=bool(question))
    if status in _NOT_FOUND and re.match(r"ssh: (line )?\d+: ", last):  # The shell on this side printed that.
        return LinkError(f"{_ssh(host)} cannot be run here", "Install OpenSSH, or set CUBE_TUI_SSH")
    if status in _NOT_FOUND or "Command not found" in last:
        return LinkError(f"{remote} was not found there", how_to_install(host))
    if "invalid choice: 'serve'" in printed:
        return LinkError("its cube-tui is too old", how_to_install(host))
    return LinkError(f"{remote} did not start there: {last or f'exit status {status}'}", how_to_install(host))
