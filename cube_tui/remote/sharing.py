"""The ssh processes that we start must not become the user's ControlMaster, which would end when we quit.

ssh passes none of its options on to the ssh that it starts for a jump host. So that command is spelled out here, in
the way that ssh itself would, with the one option added.
"""

import os
import re
import shlex
import subprocess

NOT_MASTER = "ControlMaster=no"
_PROGRAM = re.compile(r"^\s*([\w./~-]*/)?ssh(?=\s|$)")
_CONFIG_FILE = re.compile(r"""\s-F\s*(?:'[^']*'|"[^"]*"|[^\s'"])+""")
_HOP = re.compile(r"(?:(?P<user>.*)@)?\[?(?P<host>[^\]]*?)\]?(?::(?P<port>\d+))?")
_MAX_HOPS = 8
_TIMEOUT_SECONDS = 10


def with_first_option(command: str, option: str) -> str:
    """Put the option ahead of all others in a shell command that starts with ssh, as ssh takes the first value."""
    return _PROGRAM.sub(rf"\g<0> -o {option}", command)


def jump_options(ssh: str, destination: str, depth: int = 0) -> list[str]:
    """Return the options that keep the destination's jump hosts from becoming masters. `ssh` is a shell command."""
    if not _PROGRAM.match(ssh) or depth > _MAX_HOPS:
        return []
    settings = _settings(ssh, destination)
    if hops := settings.get("proxyjump"):
        return _proxy_option(ssh, hops.split(","), depth)
    proxy = settings.get("proxycommand", "")
    if _PROGRAM.match(proxy):
        return ["-o", f"ProxyCommand={with_first_option(proxy, NOT_MASTER)}"]
    return []


def _settings(ssh: str, destination: str) -> dict[str, str]:
    """Ask ssh how it would connect, which opens no connection."""
    command = ["/bin/sh", "-c", f'{ssh} "$@"', "ssh", "-G", "--", destination]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        return {}
    return dict(re.findall(r"(?m)^(\w+) (.*)$", os.fsdecode(done.stdout)))


def _proxy_option(ssh: str, hops: list[str], depth: int) -> list[str]:
    """Return the option that reaches the destination through these jump hosts."""
    program = _PROGRAM.match(ssh)
    hop = _HOP.fullmatch(hops[-1].removeprefix("ssh://"))
    if not (program and hop):
        return []
    jump_ssh = program[0] + "".join(_CONFIG_FILE.findall(ssh))
    earlier = _proxy_option(ssh, hops[:-1], depth) if hops[:-1] else jump_options(jump_ssh, hop["host"], depth + 1)
    arguments = ["-o", NOT_MASTER, *(word.replace("%", "%%") for word in earlier)]
    if hop["user"]:
        arguments += ["-l", hop["user"]]
    if hop["port"]:
        arguments += ["-p", hop["port"]]
    return ["-o", f"ProxyCommand={jump_ssh} {shlex.join([*arguments, '-W', '[%h]:%p', '--', hop['host']])}"]
