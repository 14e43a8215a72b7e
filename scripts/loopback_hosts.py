"""Start a real sshd on 127.0.0.1 with throwaway keys, behind relays that can be cut, silenced or slowed."""

import contextlib
import os
import queue
import shlex
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Mapping
from pathlib import Path

LOOPBACK = "127.0.0.1"


def find_sshd() -> str | None:
    found = shutil.which("sshd", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/usr/local/sbin")
    return os.path.abspath(found) if found and shutil.which("ssh") and shutil.which("ssh-keygen") else None


def lacking() -> str:
    """Return what must be done before an sshd can be started, or "" if nothing."""
    if not find_sshd():
        return "install OpenSSH's server and client"
    if os.geteuid() == 0 and not any(map(os.path.isdir, ("/run/sshd", "/var/empty"))):
        return "mkdir /run/sshd, which sshd needs when root runs it"
    return ""


def make_key(path: Path, passphrase: str = "") -> str:
    """Write a private key, and return its public half."""
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


class Sshd:
    """This starts an sshd for each connection, as inetd does, so that none of them listens anywhere."""

    PASSPHRASE = "open sesame"

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.host_key = make_key(folder / "host_key")
        keys = make_key(folder / "key") + make_key(folder / "locked_key", self.PASSPHRASE)
        (folder / "authorized_keys").write_text(keys)
        (folder / "banner").write_text("Authorised use only.\n")
        (folder / "sshd_config").write_text(
            f"""
            ListenAddress {LOOPBACK}
            HostKey "{folder}/host_key"
            AuthorizedKeysFile "{folder}/authorized_keys"
            Banner "{folder}/banner"
            StrictModes no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            PermitRootLogin prohibit-password
            PermitUserRC no
            PermitOpen {LOOPBACK}:*
            UsePAM no
            """
        )

    def take(self, connection: socket.socket, variables: Mapping[str, object]) -> "subprocess.Popen[bytes]":
        command = [find_sshd(), "-i", "-f", self.folder / "sshd_config", "-E", self.folder / "log"]
        command += ["-o", "SetEnv " + " ".join(f'"{name}={value}"' for name, value in variables.items())]
        return subprocess.Popen(command, stdin=connection, stdout=connection, stderr=subprocess.DEVNULL)


class Relay:
    """A relay is a host's port, and passes each connection to an sshd. Its `delay` applies in each direction."""

    def __init__(self, sshd: Sshd, variables: Mapping[str, object], delay: float = 0.0) -> None:
        self._sshd = sshd
        self._variables = variables
        self._delay = delay
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port = self._listener.getsockname()[1]
        self.sent = 0  # This counts the bytes from the host.
        self.received = 0  # This counts the bytes to the host.
        self.connections = 0
        self.down = False
        self.silent = False
        self._open: list[socket.socket] = []
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            try:
                near, _ = self._listener.accept()
            except OSError:
                return
            self.connections += 1
            if self.down:
                near.close()
                continue
            near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            far, theirs = socket.socketpair()
            self._open += [near, far]
            with theirs:
                threading.Thread(target=self._sshd.take(theirs, self._variables).wait, daemon=True).start()
            for ends in ((far, near, "sent"), (near, far, "received")):
                threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket, counter: str) -> None:
        under_way: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        threading.Thread(target=self._deliver, args=(under_way, sink), daemon=True).start()
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                setattr(self, counter, getattr(self, counter) + len(data))
                if not self.silent:
                    under_way.put((time.monotonic() + self._delay, data))
        under_way.put((time.monotonic() + self._delay, b""))

    def _deliver(self, under_way: "queue.SimpleQueue[tuple[float, bytes]]", sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                due, data = under_way.get()
                time.sleep(max(0.0, due - time.monotonic()))
                if not data:
                    sink.shutdown(socket.SHUT_RDWR)
                    return
                sink.sendall(data)

    def cut(self) -> None:
        """Close every connection, and refuse new ones."""
        self.down = True
        while self._open:
            with contextlib.suppress(OSError), self._open.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.cut()
        with contextlib.suppress(OSError), self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)


class Boxes:
    """These hosts are aliases in an ssh configuration of their own. `far` is the home folder on the other side."""

    def __init__(self, sshd: Sshd, folder: Path, command: str, **environment: str) -> None:
        self._sshd = sshd
        self._config = folder / "ssh_config"
        self.known_hosts = folder / "known_hosts"
        self.far = folder / "far"
        self.relays: dict[str, Relay] = {}
        self.far.mkdir(parents=True, exist_ok=True)
        self._config.write_text("Host *\nProxyCommand false\n")  # Any other name fails, and is never looked up.
        self.known_hosts.write_text(f"box {sshd.host_key}")
        # A login on one of the hosts has these variables.
        self.variables = {"HOME": self.far, "CUBE_TUI_HOME": self.far / ".cube-tui", **environment}
        self.environment = {
            "CUBE_TUI_SSH": shlex.join(["ssh", "-F", str(self._config)]),
            "CUBE_TUI_REMOTE": f"cd && {shlex.quote(command)}",
        }

    def add(self, name: str, *settings: str, delay: float = 0.0, key: str = "key") -> Relay:
        relay = Relay(self._sshd, self.variables, delay)
        self.relays[name] = relay
        if not any(line.startswith("ProxyJump") for line in settings):
            settings += ("ProxyCommand none",)
        lines = [
            f"Host {name}",
            *settings,
            f"HostName {LOOPBACK}",
            f"Port {relay.port}",
            "HostKeyAlias box",
            f'IdentityFile "{self._sshd.folder / key}"',
            "IdentitiesOnly yes",
            "IdentityAgent none",
            f'UserKnownHostsFile "{self.known_hosts}"',
            "GlobalKnownHostsFile /dev/null",
            "UpdateHostKeys no",
            "KexAlgorithms curve25519-sha256",
        ]
        self._config.write_text("\n".join([*lines, self._config.read_text()]))
        return relay

    def close(self) -> None:
        for relay in self.relays.values():
            relay.close()
