"""Install cube-tui into an environment beside the checkout, then open the demo, or run the tests or the linters."""

import compileall
import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# This is not named `.venv`, which cube-tui would take for a cube's environment.
ENVIRONMENT = ROOT / ".venv-cube-tui"
CUBES = ENVIRONMENT / "cubes"
CUBE_PACKAGES = ["cube-standard>=0.1.0rc10", "arithmetic-cube"]
# Each command has the extras that it needs, and the program that it runs.
COMMANDS = {
    "demo": ("", ["cube-tui", "demo"]),
    "quick": ("[test]", ["pytest", "-n", "4", "--quick"]),
    "test": ("[test]", ["pytest", "-n", "4"]),
    "lint": ("[test,lint]", ["bash", str(ROOT / "scripts" / "lint.sh")]),
}
# Tests that need more than cube-tui are skipped unless these variables are set.
TEST_VARIABLES = {
    "CUBE_TUI_TEST_PYTHON": "real cubes, which need Python 3.12 or later with cube-standard",
    "CUBE_TUI_TOOLS_PYTHON": "the real Inspect, Harbor and pytest plug-ins (tests/tools/requirements-*.txt)",
    "CUBE_TUI_TOOLS_APART": "verifiers, the OpenHands SDK and swebench (an environment each: tests/tools/apart/*.txt)",
    "CUBE_TUI_SAMPLES": "sample recordings, which are kept outside the repository",
}


def installed_marker(environment: Path, wanted: str) -> Path:
    """Return the path of a file that exists once the environment holds what `wanted` describes."""
    return environment / f"installed-{hashlib.sha256(wanted.encode()).hexdigest()[:12]}"


def pip_install(environment: Path, *requirements: str) -> None:
    subprocess.run([environment / "bin" / "python", "-m", "pip", "install", "-q", *requirements], check=True)


def install(extras: str) -> None:
    done = installed_marker(ENVIRONMENT, f"{(ROOT / 'pyproject.toml').read_text('utf-8')}{ROOT}{extras}")
    if not done.exists():
        print(f"Installing into {ENVIRONMENT.name}/ ...", flush=True)
        if not (ENVIRONMENT / "bin" / "pip").exists():
            venv.create(ENVIRONMENT, with_pip=True, symlinks=True)
        pip_install(ENVIRONMENT, "-e", f"{ROOT}{extras}")
        done.touch()


def pythons_for_cubes() -> list[str]:
    """Find Python 3.12 or later. Each candidate is run, as a name on the PATH may be a shim for an inactive version."""
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    named = [shutil.which(name) for name in (*(f"python3.{minor}" for minor in range(12, 20)), "python3")]
    found = [sys.executable, *filter(None, named), *sorted(map(str, pyenv.glob("versions/3.1[2-9]*/bin/python")))]
    check = "import ensurepip, sys; sys.exit(sys.version_info < (3, 12))"
    return [path for path in found if subprocess.run([path, "-c", check], capture_output=True).returncode == 0]


def install_cubes() -> Path | None:
    """Return an interpreter that has real cubes, if one can be had."""
    done = installed_marker(CUBES, f"{CUBE_PACKAGES}{ROOT}")
    if not done.exists():
        pythons = pythons_for_cubes()
        if not pythons:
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
    import loopback_hosts  # It is imported only after the version of Python has been checked.

    # Where writing bytecode is turned off, each process would otherwise compile the package again.
    compileall.compile_dir(ROOT / "cube_tui", quiet=1)
    if not os.environ.get("CUBE_TUI_TEST_PYTHON"):
        os.environ["CUBE_TUI_TEST_PYTHON"] = str(install_cubes() or "")
    for variable, what in TEST_VARIABLES.items():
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
    if command[0] == "pytest":
        prepare_tests()
    os.chdir(ROOT)
    os.environ["PATH"] = f"{ENVIRONMENT / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}"
    os.execvp(command[0], [*command, *sys.argv[2:]])


if __name__ == "__main__":
    main()
