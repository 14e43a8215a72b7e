"""A user's own scoring function: which it is, and how it is to be run. `scorers` runs it."""

import contextlib
import os
import re
import zlib
from hashlib import blake2b

from msgspec import Struct

from cube_tui.model.episode import ScoringError
from cube_tui.protocol.requests import Sources
from cube_tui.settings.folders import kept_scores_folder
from cube_tui.text import suggestion

MOST_WORKERS = 256


class Scorer(Struct, frozen=True):
    """Holds the code itself, so that the last good version outlives a broken save."""

    path: str
    function: str
    code: bytes
    seconds: float
    python: str = ""  # none: our own
    workers: int = 0  # none: one for each process that reads
    kept_in: str = ""  # the folder for its results, if they are kept
    imported: str = ""  # a digest of the modules beside it that it imports
    attempt: int = 0  # rises when a scorer that could not be run is tried again

    @property
    def fingerprint(self) -> str:
        return f"{zlib.crc32(self.function.encode() + self.code):08x}"

    @property
    def source_key(self) -> str:
        """Says which kept scores are its own."""
        return blake2b(f"{self.function} {self.imported} ".encode() + self.code, digest_size=16).hexdigest()


def scorer_file(name: str) -> str:
    return os.path.abspath(name.rpartition(":")[0] or name)


def load_scorer(sources: Sources) -> Scorer:
    """Checks `FILE.py:FUNCTION` without running any of it."""
    path, function = scorer_file(sources.scorer), sources.scorer.rpartition(":")[2]
    if ":" not in sources.scorer or not function.isidentifier():
        raise ScoringError("a scorer is named as FILE.py:FUNCTION")
    if not os.path.isfile(path):
        raise ScoringError("no such file")
    if sources.scorer_workers > MOST_WORKERS:
        raise ScoringError(f"--scorer-workers is at most {MOST_WORKERS}, as each is a process")
    python = _interpreter(sources.scorer_python) if sources.scorer_python else ""
    try:
        with open(path, "rb") as file:
            code = file.read()
        _check(code, path, function)
    except SyntaxError as error:
        if not python:  # another may know more syntax than ours, and will say so itself if not
            raise ScoringError(f"line {error.lineno}: SyntaxError: {error.msg}") from None
    except (OSError, ValueError) as error:
        raise ScoringError(str(error)) from None
    imported = _digest_of_imports(path, code) if sources.keep_scores else ""
    kept_in = kept_scores_folder() if sources.keep_scores else ""
    return Scorer(path, function, code, sources.scorer_seconds, python, sources.scorer_workers, kept_in, imported)


def _check(code: bytes, path: str, function: str) -> None:
    import symtable

    compile(code, path, "exec")
    names = symtable.symtable(code.decode("utf-8-sig", errors="replace"), path, "exec").get_identifiers()
    if function not in names:
        raise ScoringError(f"defines no {function}{suggestion(function, names)}")


def _interpreter(name: str) -> str:
    """From a path, a command or an environment's folder. To follow a link would be to leave the environment."""
    import shutil

    path = os.path.expanduser(name)
    if found := shutil.which(os.path.join(path, "bin", "python")) or shutil.which(path):
        return os.path.abspath(found)
    raise ScoringError(f"--scorer-python {name}: no such interpreter")


def _imported_names(code: bytes) -> set[str]:
    """By the look of its lines, since it may be written for a later Python than ours."""
    lines = re.findall(r"(?m)^\s*(?:from\s+([\w.]+)\s+import\b|import\s+([\w., ]+))", code.decode(errors="replace"))
    return {part.split()[0].split(".")[0] for line in lines for part in "".join(line).split(",") if part.strip()}


def _digest_of_imports(path: str, code: bytes) -> str:
    """A change to a module or package beside the scorer is a change to the scorer."""
    import glob

    folder, found = os.path.dirname(path), dict[str, bytes]()
    names, seen = _imported_names(code), {""}
    while names := names - seen:
        seen.add(name := names.pop())
        is_package = os.path.isfile(os.path.join(folder, name, "__init__.py"))
        for file in glob.glob(f"{name}/**/*.py" if is_package else f"{name}.py", root_dir=folder, recursive=True):
            with contextlib.suppress(OSError), open(os.path.join(folder, file), "rb") as module:
                found[file] = module.read()
                names |= _imported_names(found[file])
    return blake2b(repr(sorted(found.items())).encode(), digest_size=16).hexdigest() if found else ""
