"""Installs cube-tui into an environment beside the checkout, then opens the demo or runs the tests."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Not `.venv`, which cube-tui would take for a cube's environment.
ENVIRONMENT = ROOT / ".venv-cube-tui"
COMMANDS = {
    "demo": ("", ["cube-tui", "demo"]),
    "test": ("[test]", ["pytest", "-n", "4"]),
    "lint": ("[test,lint]", ["bash", str(ROOT / "scripts" / "lint.sh")]),
}


def install(extras: str) -> None:
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + f"{ROOT}{extras}".encode()).hexdigest()
    done = ENVIRONMENT / f"installed-{wanted[:12]}"
    if not done.exists():
        print(f"Installing into {ENVIRONMENT.name}/ ...", flush=True)
        if not (ENVIRONMENT / "bin" / "pip").exists():
            venv.create(ENVIRONMENT, with_pip=True, symlinks=True)
        subprocess.run(
            [ENVIRONMENT / "bin" / "python", "-m", "pip", "install", "-q", "-e", f"{ROOT}{extras}"], check=True
        )
        done.touch()


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("cube-tui needs Python 3.11 or later")
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(f"usage: python3 scripts/bootstrap.py {'|'.join(COMMANDS)} [arguments]")
    extras, command = COMMANDS[sys.argv[1]]
    install(extras)
    os.chdir(ROOT)
    os.environ["PATH"] = f"{ENVIRONMENT / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}"
    os.execvp(command[0], [*command, *sys.argv[2:]])


if __name__ == "__main__":
    main()
