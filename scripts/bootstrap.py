"""Installs cube-tui into an environment beside the checkout, then opens the demo or runs the tests."""

import compileall
import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Not `.venv`, which cube-tui would take for a cube's environment.
ENVIRONMENT = ROOT / ".venv-cube-tui"
CUBES = ENVIRONMENT / "cubes"
CUBE_PACKAGES = ["cube-standard>=0.1.0rc10", "arithmetic-cube"]
COMMANDS = {
    "demo": ("", ["cube-tui", "demo"]),
    "test": ("[test]", ["pytest", "-n", "4"]),
    "lint": ("[test,lint]", ["bash", str(ROOT / "scripts" / "lint.sh")]),
}
# The groups of tests that need more than cube-tui.
NEEDS = {
    "CUBE_TUI_TEST_PYTHON": "real cubes, which need Python 3.12 or later with cube-standard",
    "CUBE_TUI_TOOLS_PYTHON": "the real Inspect, Harbor and pytest plug-ins (tests/tools/requirements-*.txt)",
    "CUBE_TUI_SAMPLES": "sample recordings, which are kept outside the repository",
}


def receipt(environment: Path, wanted: str) -> Path:
    return environment / f"installed-{hashlib.sha256(wanted.encode()).hexdigest()[:12]}"


def pip_install(environment: Path, *requirements: str) -> None:
    subprocess.run([environment / "bin" / "python", "-m", "pip", "install", "-q", *requirements], check=True)


def install(extras: str) -> None:
    done = receipt(ENVIRONMENT, f"{(ROOT / 'pyproject.toml').read_text('utf-8')}{ROOT}{extras}")
    if not done.exists():
        print(f"Installing into {ENVIRONMENT.name}/ ...", flush=True)
        if not (ENVIRONMENT / "bin" / "pip").exists():
            venv.create(ENVIRONMENT, with_pip=True, symlinks=True)
        pip_install(ENVIRONMENT, "-e", f"{ROOT}{extras}")
        done.touch()


def pythons_for_cubes() -> list[str]:
    """Each is run, as a name on the PATH may be a shim for a version that is not active."""
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    named = [shutil.which(name) for name in (*(f"python3.{minor}" for minor in range(12, 20)), "python3")]
    found = [sys.executable, *filter(None, named), *sorted(map(str, pyenv.glob("versions/3.1[2-9]*/bin/python")))]
    check = "import ensurepip, sys; sys.exit(sys.version_info < (3, 12))"
    return [path for path in found if subprocess.run([path, "-c", check], capture_output=True).returncode == 0]


def install_cubes() -> Path | None:
    """Returns an interpreter that has real cubes, if one can be had."""
    done = receipt(CUBES, f"{CUBE_PACKAGES}{ROOT}")
    if not done.exists():
        if not (pythons := pythons_for_cubes()):
            return None
        print(f"Installing cube-standard into {CUBES.relative_to(ROOT)}/ ...", flush=True)
        try:
            subprocess.run([pythons[0], "-m", "venv", "--clear", CUBES], check=True)
            pip_install(CUBES, *CUBE_PACKAGES)
        except subprocess.CalledProcessError:
            print(f"It could not be installed with {pythons[0]}.", flush=True)
            return None
        done.touch()
    return CUBES / "bin" / "python"


def prepare_tests() -> None:
    import loopback_hosts  # only now that the version of Python is checked

    compileall.compile_dir(ROOT / "cube_tui", quiet=1)  # once, where each process would not keep its bytecode
    if not os.environ.get("CUBE_TUI_TEST_PYTHON") and (python := install_cubes()):
        os.environ["CUBE_TUI_TEST_PYTHON"] = str(python)
    for variable, what in NEEDS.items():
        if not os.environ.get(variable):
            print(f"Skipping the tests with {what}. Set {variable} to run them.", flush=True)
    if not (ENVIRONMENT / "bin" / "dask").exists():
        advice = f"{ENVIRONMENT.name}/bin/pip install -e '.[cluster]'"
        print(f"Skipping the tests with a Dask cluster. To run them: {advice}", flush=True)
    if advice := loopback_hosts.lacking():
        print(f"Skipping the tests with hosts over ssh. To run them: {advice}", flush=True)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("cube-tui needs Python 3.11 or later")
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(f"usage: python3 scripts/bootstrap.py {'|'.join(COMMANDS)} [arguments]")
    extras, command = COMMANDS[sys.argv[1]]
    install(extras)
    if sys.argv[1] == "test":
        prepare_tests()
    os.chdir(ROOT)
    os.environ["PATH"] = f"{ENVIRONMENT / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}"
    os.execvp(command[0], [*command, *sys.argv[2:]])


if __name__ == "__main__":
    main()
