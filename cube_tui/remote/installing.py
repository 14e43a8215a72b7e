"""This module installs this very cube-tui on a host, so that both sides are of one version wherever it came from."""

import base64
import hashlib
import importlib.metadata
import io
import shlex
import subprocess
import zipfile
from collections.abc import Iterator
from pathlib import Path

from cube_tui import __version__
from cube_tui.model.hosts import Host
from cube_tui.remote.ssh import LinkError, ssh_command
from cube_tui.settings.themes import built_in_files
from cube_tui.text import clean, shorten

ENVIRONMENT = "~/.local/lib/cube-tui"
COMMAND = "~/.local/bin/cube-tui"
_NAME = f"cube_tui-{__version__}"
_PYTHONS = " ".join(("python3", *(f"python3.{minor}" for minor in range(14, 10, -1))))
_IS_RECENT = '-c "import ensurepip, sys; sys.exit(sys.version_info < (3, 11))" 2>/dev/null'
_PIP = f"{ENVIRONMENT}/bin/python -m pip install --quiet --disable-pip-version-check"
_STEPS = (
    "set -e",
    "folder=$(mktemp -d)",
    'trap "rm -rf \\"$folder\\"" EXIT',
    f'wheel="$folder/{_NAME}-py3-none-any.whl"',
    'cat >"$wheel"',
    f"for python in {_PYTHONS} none; do $python {_IS_RECENT} && break; done",
    'test $python = none && echo "it has no Python 3.11 or later with venv on its PATH" && exit 1',
    f"$python -m venv {ENVIRONMENT}",
    f'{_PIP} --force-reinstall --no-deps "$wheel"',
    f'{_PIP} "$wheel"',
    "mkdir -p ~/.local/bin",
    f"ln -sf {ENVIRONMENT}/bin/cube-tui {COMMAND}",
)


def _files() -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of each file of the wheel."""
    package = Path(__file__).parent.parent
    installed = importlib.metadata.distribution("cube-tui")
    paths = {f"cube_tui/{path.relative_to(package)}": path for path in sorted(package.rglob("*")) if path.is_file()}
    paths |= {f"cube_tui/themes/{name}.toml": Path(path) for name, path in built_in_files().items()}
    yield from ((name, path.read_bytes()) for name, path in paths.items() if path.suffix != ".pyc")
    requirements = "".join(f"Requires-Dist: {one}\n" for one in installed.requires or ())
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: cube-tui\nVersion: {__version__}\n{requirements}",
        "WHEEL": "Wheel-Version: 1.0\nGenerator: cube-tui\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": installed.read_text("entry_points.txt") or "",
    }
    yield from ((f"{_NAME}.dist-info/{name}", text.encode()) for name, text in about.items())


def _wheel() -> bytes:
    data = io.BytesIO()
    record = ""
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in _files():
            wheel.writestr(name, content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            record += f"{name},sha256={digest},{len(content)}\n"
        wheel.writestr(f"{_NAME}.dist-info/RECORD", f"{record}{_NAME}.dist-info/RECORD,,\n")
    return data.getvalue()


def install(host: Host) -> None:
    """Install cube-tui on the host, whose own pip fetches the dependencies. ssh asks its questions on the terminal."""
    command = ssh_command(host, (), f"sh -c {shlex.quote('; '.join(_STEPS))}")
    done = subprocess.run(command, input=_wheel(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    if done.returncode:
        last = done.stdout.decode(errors="replace").strip().rpartition("\n")[2]
        raise LinkError(shorten(clean(last).strip(), 300) or f"exit status {done.returncode}")
